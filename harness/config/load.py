"""The layers of config, found and merged."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.config.dead import why_dead
from harness.config.layer import Layer, read_layer
from harness.config.rules import check_tool
from harness.config.saved import saved_path
from harness.config.schema import AgentSettings, Config, ModelSettings, SandboxSettings
from harness.config.trust import trusted_part
from harness.config.widening import never_from_a_repo, widenings
from harness.dirs import config_dir
from harness.errors import UsageError
from harness.workspace import Workspace

SYSTEM_FILE = Path("/etc/harness/agent.toml")
_MISNAMED = ("Agent.toml", "AGENT.toml", "AGENT.TOML", "agent.TOML", ".agent.toml", "agents.toml", "agent.toml.txt")


@dataclass(frozen=True)
class Layers:
    """Each is empty where there is no such file."""

    system: Layer
    user: Layer
    repo: Layer
    saved: Layer
    repo_path: Path

    def repo_alone(self, layer: Layer | None = None) -> Config:
        """The repo's file, or another version of it, as written: the same on every machine."""
        return _merge(_as_a_repo(layer or self.repo, Layer()))

    def dormant(self) -> list[str]:
        """In words, what the repo's file would widen but for the user's settings. Trusting it accepts that too."""
        active = widenings(Layer(), _as_a_repo(self.repo, self.user), _merge(self.system, self.user))
        subjects = {change.subject for change in active}
        return [change.words for change in widenings(Layer(), self.repo, Config()) if change.subject not in subjects]


def load_config(
    workspace: Workspace, *, file: Path | None = None, trust: bool = False, other_tools: Collection[str] = ()
) -> Config:
    """Rules may also name `other_tools`, which no file defines."""
    return merge_layers(workspace, read_layers(workspace, file, other_tools=other_tools), trust=trust)


def repo_file(workspace: Workspace, file: Path | None = None) -> Path:
    return Path(file).expanduser().absolute() if file else workspace.real_root / "agent.toml"


def read_layers(
    workspace: Workspace, file: Path | None = None, *, required: bool = False, other_tools: Collection[str] = ()
) -> Layers:
    path = repo_file(workspace, file)
    repo = read_layer(path, str(file)) if file else _if_present(path, "agent.toml")
    if required and not repo.file:
        raise UsageError(f"There is no {path}. `harness init` writes one.")
    system, user = _if_present(SYSTEM_FILE), _if_present(config_dir() / "agent.toml")
    # Saved answers may outlive the tool that they name, so only hand-written rules are checked.
    custom_tools = [*system.tools, *user.tools, *repo.tools, *other_tools]
    for rule in (*system.rules, *user.rules, *repo.rules):
        check_tool(rule, custom_tools)
    return Layers(system, user, repo, _if_present(saved_path(workspace)), path)


def merge_layers(workspace: Workspace, layers: Layers, *, trust: bool = False) -> Config:
    repo = _as_a_repo(layers.repo, layers.user)
    withheld: tuple[str, ...] = ()
    if repo.file and not trust:
        repo, withheld = trusted_part(workspace, layers.repo_path, repo, _merge(layers.system, layers.user))
    files = [layer.file for layer in (layers.system, layers.user, layers.saved) if layer.file]
    return replace(
        _merge(layers.system, layers.user, repo, layers.saved),
        files=(*files, str(layers.repo_path)) if repo.file else tuple(files),
        withheld=withheld,
        ignored=tuple(_ignored(workspace, layers)),
    )


def _ignored(workspace: Workspace, layers: Layers) -> Iterator[str]:
    for key, wanted in never_from_a_repo(layers.repo).items():
        yield f"{layers.repo.source(*key)}: a repo's file cannot {wanted}. Only {config_dir() / 'agent.toml'} can."
    root = workspace.real_root
    for rule in (*layers.system.rules, *layers.user.rules, *layers.repo.rules):
        if not rule.widens and (why := why_dead(rule, root)):
            yield f"{rule.source}: the {rule.decision} rule {rule.text} can never match: {why}."
    if layers.repo_path == root / "agent.toml":
        yield from _unread_files(workspace, layers)


def _unread_files(workspace: Workspace, layers: Layers) -> Iterator[str]:
    root = workspace.real_root
    for folder in (workspace.cwd, *workspace.cwd.parents):
        stray = folder / "agent.toml"
        is_near = folder != root and (folder.is_relative_to(root) or not layers.repo.file)
        if is_near and os.path.isfile(stray) and str(stray) not in (layers.user.file, layers.system.file):
            yield f"{stray} is not in force, since the workspace is {root}. To use it, pass --workspace {folder}."
    for name in () if layers.repo.file else _MISNAMED:
        if os.path.isfile(root / name):
            yield f"{root / name} is not in force. To use it, rename it to agent.toml."


def _if_present(path: Path, file: str | None = None) -> Layer:
    # A dangling link, or a file that cannot be read, is an error: its deny rules would be lost in silence.
    try:
        os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return Layer()
    return read_layer(path, file)


def _as_a_repo(layer: Layer, user: Layer) -> Layer:
    """`layer` without what no repo may set, and without the model settings that the user has made."""
    taken = {"allow_cloud", *user.model}
    if taken & {"host", "api"}:
        taken |= {"host", "api"}  # Together they name one server.
    model = {key: value for key, value in layer.model.items() if key not in taken}
    return replace(layer, model=model, sandbox_enabled=None)


def _merge(*layers: Layer) -> Config:
    agent: dict[str, Any] = {key: value for layer in layers for key, value in layer.agent.items()}
    agent["tools"] = tuple({tool: None for layer in layers for tool in layer.agent.get("tools", ())})
    enabled = [layer.sandbox_enabled for layer in layers if layer.sandbox_enabled is not None]
    return Config(
        model=ModelSettings(**{key: value for layer in layers for key, value in layer.model.items()}),
        agent=AgentSettings(**agent),
        rules=tuple(rule for layer in layers for rule in layer.rules),
        sandbox=SandboxSettings(enabled[-1] if enabled else True, tuple(g for layer in layers for g in layer.grants)),
        tools={name: tool for layer in layers for name, tool in layer.tools.items()},
        mcp={name: server for layer in layers for name, server in layer.mcp.items()},
    )
