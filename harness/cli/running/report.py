"""A task's report as Markdown, for a CI job's summary.

Whatever came from the model or the repository stands inside code, which no renderer interprets.
"""

from typing import TextIO

from harness.cli.running import words
from harness.events import Answered, Decided, End, Event, Result, Start
from harness.serve.markdown import code_block, code_span
from harness.text import clip, printable

# GitHub drops a summary that is over 1 MiB.
_BLOCK_LIMIT = 300_000
_CALL_LIMIT = 500


class MarkdownReport:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._start: Start | None = None
        self._calls: list[Decided] = []
        self._answers: dict[int, Answered] = {}
        self._outcomes: dict[int, str] = {}

    def __call__(self, event: Event) -> None:
        match event:
            case Start():
                self._start = event
            case Decided():
                self._calls.append(event)
            case Answered():
                self._answers[event.call] = event
            case Result():
                self._outcomes[event.call] = "ok" if event.ok else _code(event.text.rstrip().rpartition("\n")[2])
            case End():
                self._file.write("\n\n".join(self._sections(event)) + "\n\n")
                self._file.flush()
                self._start, self._calls = None, []

    def _sections(self, end: End) -> list[str]:
        sections = [f"## harness {'run' if end.patch is None else 'dry run'}", f"**{words.STATUS[end.status]}.**"]
        if end.error:
            sections.append(_block(end.error))
        if start := self._start:
            sandbox = "in the sandbox" if start.sandbox else "without a sandbox"
            sections += [f"Model {_code(start.model)}, mode {_code(start.mode)}, {sandbox}.", _block(start.prompt)]
        sections.append("\n".join(f"- {label}: {', '.join(map(_code, items))}" for label, items in words.facts(end)))
        if end.answer:
            sections += ["### The model's answer", _block(end.answer)]
        if self._calls:
            sections += ["### Calls", self._table()]
        if end.patch is not None:
            sections += ["### Patch", _block(end.patch, "diff") if end.patch else "The patch is empty."]
        return sections

    def _table(self) -> str:
        rows = ["| Tool | Input | Decision | Rule or reason | Outcome |", "|---|---|---|---|---|"]
        for call in self._calls[:_CALL_LIMIT]:
            answer = self._answers.get(call.call)
            decision = call.decision + ("" if answer is None else ", approved" if answer.approved else ", refused")
            refused = call.decision == "deny" or (answer and not answer.approved)
            outcome = "not run" if refused else self._outcomes.get(call.call, "unfinished")
            cells = _code(call.tool), _code(words.subject(call)), decision, _code(words.grounds(call)), outcome
            rows.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
        if len(self._calls) > _CALL_LIMIT:
            rows.append(f"\nAnd {len(self._calls) - _CALL_LIMIT:,} more; `--json` lists them all.")
        return "\n".join(rows)


def _code(text: str) -> str:
    # Renderers disagree on whether a backslash before an escaped bar ends the cell.
    return code_span(words.one_line(text, 400).replace("\\|", "\\ |"))


def _block(text: str, language: str = "text") -> str:
    return code_block(clip(printable(text), _BLOCK_LIMIT, "`--json` has all of it.").removesuffix("\n"), language)
