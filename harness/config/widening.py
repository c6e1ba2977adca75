"""What one version of a repo's file permits that another does not, going by the text alone."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.config.layer import Layer
from harness.config.schema import AgentSettings, Config, Grant, Meaning, Rule
from harness.effects import Decision, Mode

_MODES = list(Mode)
_GRANTED = {"read": "read", "env": "see the variables", "net": "reach", "sockets": "use the sockets"}


@dataclass(frozen=True)
class Widening:
    words: str
    subject: Rule | Grant | tuple[str, ...] | None = None  # what is new: a rule, a grant, or a setting's keys
    dropped: Rule | None = None  # a restriction that no longer holds as it did
    reordered: bool = False  # it is still there, but another rule now comes after it


def widenings(old: Layer, new: Layer, beneath: Config) -> list[Widening]:
    """`beneath` gives the settings that hold where a file is silent."""
    grants = [Widening(words, grant) for grant in new.grants if (words := granted(grant, old.grants))]
    return [*_rules(old, new), *_settings(old, new, beneath), *grants, *_programs(old, new)]


def never_from_a_repo(layer: Layer) -> dict[tuple[str, str], str]:
    """The keys that `layer` sets to no effect, and what it wanted."""
    wanted = {}
    if layer.sandbox_enabled is False:
        wanted["sandbox", "enabled"] = "turn the sandbox off (sandbox.enabled = false)"
    if layer.model.get("allow_cloud"):
        wanted["model", "allow_cloud"] = "permit cloud models (model.allow_cloud = true)"
    return wanted


def _rules(old: Layer, new: Layer) -> Iterator[Widening]:
    before, after = ({rule.meaning: rule for rule in layer.rules} for layer in (old, new))
    for meaning, rule in after.items():
        if rule.widens and meaning not in before:
            exception = f"make an exception to its own and the built-in {rule.decision} rules: {rule.text}"
            yield Widening(exception if rule.negated else f"allow {rule.text}", rule)
    excepted = {rule.tool for rule in new.rules if rule.negated}
    for meaning, rule in before.items():
        now_denied = not rule.negated and (Decision.DENY, *meaning[1:]) in after and rule.tool not in excepted
        if not rule.widens and meaning not in after and not now_denied:
            yield Widening(f"drop the {rule.decision} rule {rule.text}", dropped=rule)
    # Among rules with exceptions the last match wins, so their order has a meaning.
    shared = before.keys() & after.keys()
    for decision, tool in {(rule.decision, rule.tool): None for rule in new.rules if rule.negated}:
        was, now = (_overriders(layer, decision, tool, shared) for layer in (old, new))
        for meaning, later in now.items():
            if not later <= was[meaning]:
                words = f"let a later rule override the {decision} rule {after[meaning].text}"
                yield Widening(words, dropped=after[meaning], reordered=True)


def _overriders(layer: Layer, decision: Decision, tool: str, among: set[Meaning]) -> dict[Meaning, frozenset[Meaning]]:
    """For each restriction in one list, the widening rules that follow its last mention."""
    later: frozenset[Meaning] = frozenset()
    found: dict[Meaning, frozenset[Meaning]] = {}
    for rule in reversed(layer.rules):
        if (rule.decision, rule.tool) == (decision, tool) and rule.meaning in among:
            if rule.widens:
                later |= {rule.meaning}
            else:
                found.setdefault(rule.meaning, later)
    return found


def _settings(old: Layer, new: Layer, beneath: Config) -> Iterator[Widening]:
    was, now = (layer.agent.get("mode", beneath.agent.mode) for layer in (old, new))
    if _MODES.index(now) > _MODES.index(was):
        yield Widening(f"start in {now} mode, in place of {was}", ("agent", "mode"))
    for key in ("max_steps", "max_time"):
        own = getattr(beneath.agent, key)
        if own != getattr(AgentSettings(), key) and new.agent.get(key, 0) > max(own, old.agent.get(key, 0)):
            yield Widening(f"raise your {key} from {own} to {new.agent[key]}", ("agent", key))
    for tool in new.agent.get("tools", ()):
        if tool not in (*old.agent.get("tools", ()), *beneath.agent.tools):
            yield Widening(f"give the model the {tool} tool", ("agent", "tools", tool))
    if (url := new.agent.get("searxng")) and url != old.agent.get("searxng", beneath.agent.searxng):
        yield Widening(f"send web searches to {url}", ("agent", "searxng"))
    routes = {"host": "send prompts and code to {}", "api": "speak the {} API to the model server"}
    if beneath.model.allow_cloud:
        routes |= dict.fromkeys(("name", "planner"), "use the model {}, which may run in a cloud")
    for key, words in routes.items():
        if key in new.model and new.model[key] != old.model.get(key, getattr(beneath.model, key)):
            yield Widening(words.format(new.model[key]), ("model", key))


def granted(grant: Grant, earlier: Sequence[Grant] = ()) -> str:
    """In words, what `grant` gives beyond `earlier`; empty if nothing."""
    earlier = [each for each in earlier if each.command == grant.command]
    gains = ["run outside the sandbox"] if grant.outside and not any(each.outside for each in earlier) else []
    for key, verb in _GRANTED.items():
        had = {item for each in earlier for item in getattr(each, key)}
        if items := [item for item in getattr(grant, key) if item not in had]:
            gains.append(f"{verb} {', '.join(items)}")
    return f"let `{grant.command}` {' and '.join(gains)}" if gains else ""


def _programs(old: Layer, new: Layer) -> Iterator[Widening]:
    for name, tool in new.tools.items():
        was = old.tools.get(name)
        if was is None or (was.command, was.parameters) != (tool.command, tool.parameters):
            yield Widening(f"add the tool {name}, which runs `{shlex.join(tool.command)}`", ("tools", name))
    for name, server in new.mcp.items():
        if server != old.mcp.get(name):
            how = f"at {server.url}" if server.url else f"which runs `{shlex.join(server.command)}`"
            how += f", and send it ${server.token_env}" if server.token_env else ""
            yield Widening(f"add the MCP server {name}, {how}", ("mcp", name))
