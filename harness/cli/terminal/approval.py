"""The approval prompt: the whole call, which part of it asks and why, and one key to answer."""

from rich.text import Text

from harness.cli.running import words
from harness.cli.terminal.diffs import diff_lines
from harness.cli.terminal.keys import choose, read_line
from harness.cli.terminal.live import LiveView
from harness.effects import Decision, Part
from harness.events import Answer, Decided, Question
from harness.text import printable

_TITLES = {
    "bash": "Run this command?",
    "edit": "Make this edit?",
    "write": "Write this file?",
    "read": "Read this file?",
    "net": "Let the running command connect to this host?",
    "sandbox": "The sandbox may have stopped this command. Run it again with more access?",
}
_HAVE_MORE = ("bash", "edit", "write", "grep", "glob")  # other tools have all their arguments in the input
_YES = {"y": Answer("once"), "c": Answer("conversation"), "a": Answer("always")}
_TELL = "Tell the model: "
_BAR = Text("│ ", "yellow")
_QUOTE = Text("│   ", "yellow")


class ApprovalPrompt:
    def __init__(self, view: LiveView) -> None:
        self._view = view
        self._screen = view.screen

    def __call__(self, question: Question) -> Answer:
        screen = self._screen
        self._view.pause()
        screen.gap()
        self._view.shown_diff = question.diff
        choices = _choices(question)
        prompt = screen.render([Text.assemble(("╰ ", "yellow"), f"Press {', '.join(choices)}: ")]).removesuffix("\n")
        key = choose(screen.render(self._rows(question, choices)) + prompt, choices, cancel="n")
        message = self._read_message() if key == "t" else ""
        screen.print(Text())
        return _YES.get(key) or Answer("no", message)

    def _read_message(self) -> str:
        if not self._screen.animated:
            return read_line(_TELL)
        from harness.cli.terminal.prompt import read_answer

        return read_answer(_TELL)

    def _rows(self, question: Question, choices: dict[str, str]) -> list[Text]:
        screen = self._screen
        title = _TITLES.get(question.tool, f"Use {words.one_line(question.tool)}?")
        rows = screen.hang(Text("╭ ", "yellow"), Text(title, "bold"), _BAR)
        asking = [part for part in question.verdict.parts if part.decision == Decision.ASK]
        details = diff_lines(question.diff, headers=False) if question.diff else _arguments(question, self._view.call)
        for line in [*_marked(question.input, asking), *details]:
            rows += screen.fold(_QUOTE, line)
        rows.append(_BAR)
        for reason in _reasons(question, asking):
            rows += screen.hang(_BAR, reason, _BAR)
        rows.append(_BAR)
        for key, meaning in choices.items():
            rows += screen.hang(Text.assemble(_BAR, (key, "bold cyan"), "  "), Text(meaning), _QUOTE + Text(" "))
        if len(rows) >= screen.size.lines:
            rows += screen.hang(_BAR, Text("This is taller than the window: scroll up to read it all.", "yellow"), _BAR)
        return rows


def _choices(question: Question) -> dict[str, str]:
    choices = {"y": "yes, once"}
    if patterns := _exact(", ".join(question.patterns)):
        choices["c"] = f"yes, and for this conversation allow {patterns}"
        choices["a"] = f"yes, and always in this workspace allow {patterns}"
    choices["n"] = "no"
    if question.tool not in ("net", "sandbox"):  # the model is not waiting for these
        choices["t"] = "no, and tell the model what to do instead"
    return choices


def _exact(text: str) -> str:
    """To bash a carriage return is part of a word, even at the end of a line."""
    return printable(text.replace("\r", "\\r"))


def _marked(subject: str, asking: list[Part]) -> list[Text]:
    text = Text(_exact(subject))
    if pieces := [_exact(part.text) for part in asking if part.text]:
        text.highlight_words(pieces, "bold yellow underline")
    return list(text.split("\n", allow_blank=True))


def _arguments(question: Question, call: Decided | None) -> list[Text]:
    """Those that the input leaves out, such as a search's pattern, or an edit that has no preview."""
    arguments = call.arguments if call and call.tool == question.tool and call.tool in _HAVE_MORE else {}
    lines = "\n".join(f"{name}: {value}" for name, value in arguments.items() if value != question.input)
    return [Text(line) for line in _exact(lines).split("\n")] if lines else []


def _reasons(question: Question, asking: list[Part]) -> list[Text]:
    """Each part is named too, since its mark needs colour."""
    if not asking:
        return [Text(line) for line in printable(question.verdict.reason).split("\n")]
    reasons = {}
    for part in asking:
        reason, piece = words.one_line(part.reason, 600), words.one_line(part.text, 60)
        named = piece in reason or part.text.strip() == question.input.strip()
        line = Text(reason if named else f"`{piece}`: {reason}")
        if piece:
            line.highlight_words([piece], "yellow")
        if unsaid := [words.one_line(each) for each in (part.rule, part.source) if each and each not in part.reason]:
            line.append(f" ({', '.join(unsaid)})", "dim")
        reasons[line.plain] = line
    return list(reasons.values())
