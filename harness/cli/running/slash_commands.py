"""The /commands of a conversation."""

import difflib
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from harness.agent.history import calls_of
from harness.cli.running import permissions, words
from harness.cli.running.plain import View
from harness.effects import Mode
from harness.errors import HarnessError, UsageError
from harness.events import Json, Notice
from harness.model.base import compact_json
from harness.model.cloud import is_cloud
from harness.session import Session
from harness.store.memory import Memory

MODES = {  # from the narrowest to the widest
    Mode.PLAN: "reads only",
    Mode.DEFAULT: "asks before edits and commands",
    Mode.ACCEPT_EDITS: "edits freely, asks before commands",
    Mode.AUTO: "edits and runs freely, in the sandbox",
    Mode.YOLO: "never asks; deny rules still hold",
}
_KEYS = """\
enter sends · alt-enter, or \\ and enter, starts a new line
up and ctrl-r recall a message · tab completes /commands and @path
shift-tab changes the mode · ctrl-c stops the task · ctrl-d leaves"""


class Commands:
    def __init__(self, session: Session, view: View, *, typed: bool) -> None:
        """Unless they are `typed`, commands may come from anybody's text, and so can widen no right."""
        self._session = session
        self._view = view
        self._typed = typed
        self._first_mode = session.mode

    def run(self, name: str, argument: str) -> bool:
        """Returns whether the conversation goes on."""
        try:
            command = self._find(name, argument)
            if command.action is None:
                return False
            if said := command.action(self, *([argument] if command.arguments else [])):
                self._view.say(self._session.gate.redact(said))
        except (HarnessError, OSError) as error:
            self._view(Notice(self._session.gate.redact(str(error))))
        return True

    def _find(self, name: str, argument: str) -> "Command":
        if name not in COMMANDS:
            nearest = "".join(f"Did you mean {each}? " for each in difflib.get_close_matches(name, COMMANDS, 1))
            raise UsageError(f"There is no command {name}. {nearest}/help lists them.")
        if argument and not COMMANDS[name].arguments:
            raise UsageError(f"{name} takes nothing after it.")
        return COMMANDS[name]

    def _require_typed(self, what: str, instead: str) -> None:
        if not self._typed:
            raise UsageError(f"{what} has to be typed at a terminal. In a script, use {instead}.")

    def help(self) -> str:
        rows = [f"{f'{name} {each.arguments}':23} {each.summary}" for name, each in COMMANDS.items()]
        return "\n".join([*rows, "", _KEYS])

    def mode(self, name: str) -> str:
        if not name:
            now = self._session.mode
            return "\n".join(f"{'*' if mode == now else ' '} {mode:13} {what}" for mode, what in MODES.items())
        if name.lower() not in MODES:
            raise UsageError(f"There is no mode {name}. Choose from {', '.join(MODES)}.")
        mode, order = Mode(name.lower()), list(MODES)
        if order.index(mode) > order.index(self._first_mode):
            self._require_typed(f"/mode {mode}", "--mode")
        self._session.mode = mode
        return f"The mode is {mode}: it {MODES[mode]}."

    def model(self, name: str) -> str:
        if name:
            self._session.switch_model(name)
            self._session.warm()
        model = self._session.model
        now = f"The model is {model.name}, with a window of {model.window:,} tokens."
        if name or model.settings.api != "ollama":
            return now
        entries = model.server.look_up("/api/tags").get("models") or ()
        local = ", ".join(entry["name"] for entry in entries if not is_cloud(entry["name"], entry))
        return f"{now}\n/model NAME switches. Installed: {local}"

    def permissions(self, argument: str) -> str:
        verb, rest = _split(argument)
        if verb in ("allow", "remove"):
            self._require_typed(f"/permissions {verb}", "agent.toml")
        return permissions.run(self._session, verb, rest)

    def diff(self) -> str:
        if not (diff := self._session.checkpoints.diff(self._is_secret)):
            return "There are no changes to show."
        self._view.show_diff(self._session.gate.redact(diff))
        return ""

    def undo(self) -> str:
        return self._session.take_back()

    def redo(self) -> str:
        return self._session.take_back(redo=True)

    def _is_secret(self, path: str) -> bool:
        gate = self._session.gate
        return gate.policy.read_denied(str(gate.workspace.root / path)) is not None

    def compact(self) -> str:
        self._session.compact()
        self._view.forget_usage()
        self._session.warm()
        return ""

    def memory(self, argument: str) -> str:
        verb, rest = _split(argument)
        if verb in ("add", "delete"):
            self._require_typed(f"/memory {verb}", "`harness memory`")
        with closing(Memory(self._session.gate.workspace)) as memory:
            if verb == "add":
                if self._session.gate.redact(rest) != rest:
                    raise UsageError("That holds a secret value, so it was not stored.")
                memory.add(rest)
            elif verb == "delete" and rest.isdecimal():
                memory.delete(int(rest))
            elif verb:
                raise UsageError("Use /memory, /memory add FACT or /memory delete NUMBER.")
            lines = [f"{fact.id:3}  {fact.text}" for fact in memory.facts()] or ["Nothing is remembered here."]
        if "remember" not in self._session.config.agent.tools:
            lines.append('The model is given these only if agent.toml has [agent] tools = ["remember"].')
        return "\n".join(lines)

    def clear(self) -> str:
        self._session.clear()
        self._view.forget_usage()
        self._session.warm()
        return "A new conversation begins. The old one stays in `harness log`."

    def history(self) -> str:
        return "\n".join(filter(None, map(_history_entry, self._session.messages))) or "Nothing has been said yet."


def _split(argument: str) -> tuple[str, str]:
    verb, _, rest = argument.partition(" ")
    return verb.lower(), rest.strip()


def _history_entry(message: Json) -> str:
    content = str(message.get("task", message["content"])).strip()
    if message["role"] != "assistant" and "task" not in message:
        return f"         → {words.one_line(content, 55)}"
    calls = (f"{call.name} {compact_json(call.arguments)}" for call in calls_of(message))
    lines = [*content.splitlines(), *(words.one_line(call, 72) for call in calls)]
    speaker = "you" if message["role"] == "user" else "model"
    return "\n".join(f"{'' if index else speaker:6} {line}" for index, line in enumerate(lines))


@dataclass(frozen=True)
class Command:
    action: Callable[..., str] | None  # returns what to say; None leaves
    summary: str
    arguments: str = ""


COMMANDS = {
    "/help": Command(Commands.help, "List the commands and keys"),
    "/mode": Command(Commands.mode, "Show or set what may happen unasked", "[MODE]"),
    "/model": Command(Commands.model, "Show or switch the model", "[NAME]"),
    "/permissions": Command(Commands.permissions, "Show the rules; allow, ask, deny or remove RULE", "[...]"),
    "/diff": Command(Commands.diff, "Show what the last task changed"),
    "/undo": Command(Commands.undo, "Take back the last task's changes"),
    "/redo": Command(Commands.redo, "Take back an undo"),
    "/compact": Command(Commands.compact, "Shorten the conversation to free context"),
    "/memory": Command(Commands.memory, "Show remembered facts; add FACT or delete NUMBER", "[...]"),
    "/history": Command(Commands.history, "Show this conversation"),
    "/clear": Command(Commands.clear, "Start a new conversation"),
    "/quit": Command(None, "Leave"),
    "/exit": Command(None, "Leave"),
}
