"""The layers of config, found and merged."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.config.layer import Layer, read_layer
from harness.config.rules import check_tool
from harness.config.saved import saved_path
from harness.config.schema import AgentSettings, Config, ModelSettings, SandboxSettings
from harness.config.trust import trusted_part
from harness.config.widening import never_from_a_repo
from harness.dirs import config_dir
from harness.errors import UsageError
from harness.workspace import Workspace

SYSTEM_FILE = Path("/etc/harness/agent.toml")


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
    if repo.text and not trust:
        repo, withheld = trusted_part(workspace, layers.repo_path, repo, _merge(layers.system, layers.user))
    files = [layer.file for layer in (layers.system, layers.user, layers.saved) if layer.file]
    return replace(
        _merge(layers.system, layers.user, repo, layers.saved),
        files=(*files, str(layers.repo_path)) if repo.file else tuple(files),
        withheld=withheld,
        ignored=tuple(
            f"{layers.repo.source(*key)}: a repo's file cannot {wanted}. Only {config_dir() / 'agent.toml'} can."
            for key, wanted in never_from_a_repo(layers.repo).items()
        ),
    )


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
