"""The checks behind `harness doctor`."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from harness.cli.options import with_flags
from harness.cli.setup_offer import load_anywhere, project_root
from harness.config.schema import Config, ModelSettings
from harness.dirs import state_dir
from harness.errors import HarnessError
from harness.model.address import is_loopback
from harness.model.connect import connect
from harness.model.server import Server
from harness.model.setup.steps import weakness
from harness.model.setup.user import size_text
from harness.programs import find_program
from harness.sandbox.runner import probe
from harness.tools.extras import missing_extra

OLDEST_OLLAMA = (0, 12, 6)  # before it, a long prompt is cut in silence
LOW_DISK = 500 * 10**6
PROGRAM_CURES = {"git": "Install it with your package manager.", "rg": "Run `harness setup --only tools`."}


@dataclass(frozen=True)
class Finding:
    status: Literal["ok", "warn", "fail"]
    part: str
    text: str


def findings(workspace: Path | None, file: Path | None, trust: bool, **flags: Any) -> Iterator[Finding]:
    config = with_flags(Config(), **flags)
    try:
        config = load_anywhere(workspace=workspace, config=file, trust=trust, **flags)
        yield Finding("ok", "config", ", ".join(filter(os.path.exists, config.files)) or "built-in rules only")
    except HarnessError as error:
        yield Finding("fail", "config", str(error))
    if config.withheld:
        yield Finding("warn", "trust", "Part of the repo's agent.toml is not in force. `harness trust` shows it.")
    yield from (_program(name, workspace.resolve() if workspace else project_root()) for name in PROGRAM_CURES)
    yield _sandbox(config)
    yield _state()
    yield from _extras(config)
    yield from _server_and_models(config.model)


def _program(name: str, root: Path | None) -> Finding:
    path = find_program(name, root)
    if not path:
        return Finding("fail", name, f"{name} is not installed. {PROGRAM_CURES[name]}")
    try:
        version = subprocess.run([path, "--version"], capture_output=True, text=True, timeout=10, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return Finding("fail", name, f"{path} does not run. Remove it. {PROGRAM_CURES[name]}")
    return Finding("ok", name, version.partition("\n")[0])


def _sandbox(config: Config) -> Finding:
    if not config.sandbox.enabled:
        return Finding("warn", "sandbox", "Commands run unconfined. Remove sandbox.enabled from your agent.toml.")
    problem = probe()
    return Finding("fail", "sandbox", problem) if problem else Finding("ok", "sandbox", "passed its self-test")


def _state() -> Finding:
    existing = next(path for path in (state_dir(), *state_dir().parents) if os.path.exists(path))
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        return Finding("fail", "state", f"Cannot write in {existing}. Correct its owner, or set XDG_STATE_HOME.")
    free = shutil.disk_usage(existing).free
    if free < LOW_DISK:
        return Finding("warn", "state", f"Only {size_text(free)} is free for logs and undo in {existing}. Free some.")
    return Finding("ok", "state", f"{state_dir()}, {size_text(free)} free")


def _extras(config: Config) -> Iterator[Finding]:
    needed = {"mcp": config.mcp, "web": {"web_fetch", "web_search"} & {*config.agent.tools}}
    for extra in filter(needed.get, needed):
        if cure := missing_extra(extra):
            yield Finding("fail", extra, cure)


def _server_and_models(settings: ModelSettings) -> Iterator[Finding]:
    try:
        yield from _server(settings)
    except HarnessError as error:
        yield Finding("fail", "server", str(error))
        return
    yield _model("model", settings)
    if settings.planner:
        yield _model("planner", replace(settings, name=settings.planner))


def _server(settings: ModelSettings) -> Iterator[Finding]:
    server = Server(settings)
    if settings.api == "openai":
        server.look_up("/v1/models")
        yield Finding("ok", "server", f"OpenAI-compatible, at {server.url}")
    else:
        version = str(server.look_up("/api/version").get("version"))
        numbers = tuple(map(int, re.findall(r"\d+", version)[:3]))
        if any(numbers) and numbers < OLDEST_OLLAMA:  # a build from source says 0.0.0
            yield Finding(
                "fail", "server", f"Ollama {version} at {server.url} cuts long prompts in silence. Update it."
            )
        else:
            yield Finding("ok", "server", f"Ollama {version} at {server.url}")
    if not is_loopback(server.url):
        clear = "" if server.url.startswith("https") else " unencrypted"
        yield Finding("warn", "privacy", f"Code goes{clear} to {server.url}. To keep it here, name no host.")
    if settings.allow_cloud:
        yield Finding("warn", "privacy", "Cloud models are permitted. To refuse them, remove model.allow_cloud.")


def _model(part: str, settings: ModelSettings) -> Finding:
    try:
        model = connect(settings)
    except HarnessError as error:
        return Finding("fail", part, str(error))
    calls = "native tool calls" if model.native else "tool calls as text"
    facts = f"{model.name}, {model.window:,} tokens of context, {calls}"
    return Finding("warn" if model.small else "ok", part, f"{facts}\n{weakness(model)}".rstrip())
