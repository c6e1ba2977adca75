"""A repo's file widens only as far as the user has accepted. The record is a copy of the text that they accepted."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path

from harness.config.layer import Layer, parse_layer, read_text
from harness.config.schema import Config, Rule
from harness.config.state import write_state
from harness.config.widening import Widening, widenings
from harness.dirs import state_dir
from harness.errors import ConfigError
from harness.workspace import Workspace

_MODE = ("agent", "mode")


def accept(workspace: Workspace, path: Path, text: str) -> None:
    """Takes the text that was shown, since the file may have changed while the user read."""
    write_state(_record(workspace, path), text)


def revoke(workspace: Workspace, path: Path) -> None:
    _record(workspace, path).unlink(missing_ok=True)


def trusted_part(workspace: Workspace, path: Path, layer: Layer, beneath: Config) -> tuple[Layer, tuple[str, ...]]:
    """What applies of `layer`, and in words what the user has yet to accept."""
    try:
        text = read_text(_record(workspace, path))
        if text == layer.text:
            return layer, ()
        accepted = parse_layer(text, layer.file)
    except ConfigError:
        accepted = Layer()
    changes = widenings(accepted, layer, beneath)
    subjects = {change.subject for change in changes}
    if _MODE in subjects and "mode" in accepted.agent:
        layer = replace(layer, agent=layer.agent | {"mode": accepted.agent["mode"]})
        subjects.remove(_MODE)
    everything = widenings(Layer(), layer, beneath)
    withheld = [change for change in everything if change.subject in subjects]
    words = [change.words for change in changes]
    # What was accepted beside a restriction was not accepted without it.
    dropped = [change.dropped for change in changes if change.dropped]
    if dropped and len(withheld) < len(everything):
        withheld = everything
        words.append("go on to allow what you accepted before this change")
    layer = _without(layer, withheld)
    return replace(layer, rules=(*layer.rules, *_still_binding(accepted, dropped))), tuple(words)


def _still_binding(accepted: Layer, dropped: list[Rule]) -> list[Rule]:
    """The dropped deny and ask rules with their exceptions, under a name that today's exceptions do not reach."""
    lists = {(rule.decision, rule.tool) for rule in dropped if not rule.negated}
    meanings = {rule.meaning for rule in dropped}
    return [
        replace(rule, file=f"{rule.file} (as last trusted)", lifts_built_in=False)
        for rule in accepted.rules
        if (rule.decision, rule.tool) in lists and (rule.negated or rule.meaning in meanings)
    ]


def _without(layer: Layer, withheld: list[Widening]) -> Layer:
    subjects = {change.subject for change in withheld}
    meanings = {subject.meaning for subject in subjects if isinstance(subject, Rule)}
    agent = {key: value for key, value in layer.agent.items() if ("agent", key) not in subjects}
    agent["tools"] = tuple(tool for tool in agent.get("tools", ()) if ("agent", "tools", tool) not in subjects)
    return replace(
        layer,
        model={key: value for key, value in layer.model.items() if ("model", key) not in subjects},
        agent=agent,
        rules=tuple(
            replace(rule, lifts_built_in=False) if rule.meaning in meanings else rule
            for rule in layer.rules
            if rule.negated or rule.meaning not in meanings
        ),
        grants=tuple(grant for grant in layer.grants if grant not in subjects),
        tools={name: tool for name, tool in layer.tools.items() if ("tools", name) not in subjects},
        mcp={name: server for name, server in layer.mcp.items() if ("mcp", name) not in subjects},
    )


def _record(workspace: Workspace, path: Path) -> Path:
    name = hashlib.sha256(os.fsencode(path.parent.resolve() / path.name)).hexdigest()[:16]
    return state_dir() / "trusted" / f"{workspace.key}-{name}.toml"
