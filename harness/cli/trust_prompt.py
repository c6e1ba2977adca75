"""Shows what a repo's file would widen, and asks whether it may."""

import sys
from pathlib import Path
from typing import Any

from harness.cli.confirm import confirm
from harness.cli.options import load
from harness.config.load import Layers, merge_layers, read_layers
from harness.config.schema import Config
from harness.config.trust import accept
from harness.text import printable
from harness.workspace import Workspace

_ANNOUNCED = 3


def offer_trust(workspace: Workspace, config: Config, file: Path | None, interactive: bool) -> Config:
    """The config to go on with. It is loaded afresh if the user accepts, so apply flags afterwards."""
    if not (interactive and config.withheld):
        _announce(config, file)
        return config
    announce_ignored(config)
    layers = read_layers(workspace, file)
    _tell(describe_trust(layers, merge_layers(workspace, layers)))
    if not confirm("Trust it?"):
        _tell("Going on without these. Its deny and ask rules still apply.")
        return config
    accept(workspace, layers.repo_path, layers.repo.text)
    return merge_layers(workspace, layers)


def load_unasked(*, config: Path | None, **flags: Any) -> tuple[Workspace, Config]:
    """As `options.load`, for a command that says what is not in force and never asks."""
    workspace, merged = load(config=config, **flags)
    _announce(merged, config)
    return workspace, merged


def _announce(config: Config, file: Path | None) -> None:
    announce_ignored(config)
    if config.withheld:
        _tell(f"harness: {_untrusted_notice(config, file)}")


def announce_ignored(config: Config) -> None:
    for notice in config.ignored:
        _tell(f"harness: {_one_line(notice)}")


def _untrusted_notice(config: Config, file: Path | None) -> str:
    more = len(config.withheld) - _ANNOUNCED
    wishes = "; ".join(config.withheld[:_ANNOUNCED]) + (f"; and {more} more" if more > 0 else "")
    command = f"harness trust --config {file}" if file else "harness trust"
    return (
        f"{file or 'agent.toml'} is not trusted to: {_one_line(wishes)}. Its deny and ask rules apply. "
        f"Run `{command}` to review it, or pass --trust."
    )


def describe_trust(layers: Layers, config: Config) -> str:
    """All that trusting the repo's file accepts; empty if nothing."""
    wishes = [*config.withheld, *(f"{words}, should your own settings change" for words in layers.dormant())]
    listed = "".join(f"\n  + {_one_line(words)}" for words in wishes)
    return listed and f"Once you trust it, {layers.repo.file} will:{listed}"


def _one_line(text: str) -> str:
    # Blank lines in a rule could push the rest of the list off the screen.
    return text.replace("\n", "\\n")


def _tell(text: str) -> None:
    print(printable(text), file=sys.stderr)
