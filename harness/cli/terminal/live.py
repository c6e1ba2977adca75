"""The view for a terminal: streaming Markdown, one line a call, live output, and a spinner."""

import time
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.text import Text

from harness import events
from harness.cli.running import words
from harness.cli.terminal.diffs import diff_lines
from harness.cli.terminal.screen import Screen
from harness.text import count, printable

if TYPE_CHECKING:
    from harness.cli.terminal.markdown import MarkdownStream

_PHASES = {"loading": "Loading the model", "reading": "Reading the prompt", "writing": "Writing"}
_ENDINGS = {"done": ("✓", "green"), "error": ("✗", "red")}
_FACT_STYLES = {"failed": "red", "refused": "yellow"}
_OUTPUT_ROWS, _FAILURE_ROWS, _DIFF_ROWS = 6, 14, 40
_MARGIN = Text("  │ ", "dim")


class LiveView:
    def __init__(self) -> None:
        self.screen = Screen()
        self.tokens: int | None = None  # in the context, at the last reply
        self.shown_diff = ""  # by the approval prompt, so not to be shown again
        self.call: events.Decided | None = None  # the one under way
        self._stream: MarkdownStream | None = None
        self._thinking = False  # what the stream holds
        self._reply_shown = False
        self._output: deque[str] = deque(maxlen=_OUTPUT_ROWS)
        self._unanswered = self._refused = False
        self._calls: list[str] = []
        self._started: float | None = None

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.Text | events.Thinking):
            self._stream_piece(event)
            return
        self._end_stream()
        match event:
            case events.Start():
                self._started, self._calls, self.call = time.monotonic(), [], None
                self.screen.live(_PHASES["reading"])
            case events.Waiting():
                self._reply_shown = False
                self.screen.live(_PHASES[event.phase])
            case events.Usage():
                self.tokens = event.prompt_tokens + event.output_tokens if event.prompt_tokens else None
            case events.Decided():
                self._decided(event)
            case events.Answered():
                self._answered(event)
            case events.Output():
                self._more_output(event.text)
            case events.Result():
                self._result(event)
            case events.Notice():
                self.screen.print(*self.screen.hang(Text("! ", "yellow"), Text(printable(event.text))))
            case events.End():
                self._end(event)

    def say(self, text: str) -> None:
        with self.screen.batch():
            for line in printable(text).expandtabs(4).removesuffix("\n").split("\n"):
                # A path that is wider than the window is left to the terminal, so that it can be copied whole.
                fits = all(len(word) <= self.screen.width for word in line.split())
                self.screen.print(*(self.screen.hang(Text(), Text(line)) if fits else [Text(line)]))

    def show_diff(self, diff: str) -> None:
        self.screen.print(*diff_lines(diff))

    def forget_usage(self) -> None:
        self.tokens = None

    def pause(self) -> None:
        """Stop the spinner, and leave a command's latest output where it can be read."""
        self.screen.rest()
        if self.screen.animated:
            self._quote([Text(line, "dim") for line in self._output])
        self._output.clear()

    def _stream_piece(self, piece: events.Text | events.Thinking) -> None:
        thinking = isinstance(piece, events.Thinking)
        if not self._stream or self._thinking != thinking:
            if not piece.text.strip():
                return
            from harness.cli.terminal.markdown import MarkdownStream

            self._end_stream()
            self.screen.gap()
            self._thinking, self._stream = thinking, MarkdownStream(self.screen, "dim italic" if thinking else "")
            self.screen.live("Thinking" if thinking else _PHASES["writing"], self._stream.unfinished)
        self._reply_shown |= not thinking
        with self.screen.batch():
            self._stream.feed(piece.text)

    def _end_stream(self) -> None:
        if self._stream:
            stream, self._stream = self._stream, None
            with self.screen.batch():
                stream.close()
                self.screen.gap()
                self.screen.live(_PHASES["writing"])

    def _decided(self, call: events.Decided) -> None:
        self.call, self._unanswered = call, call.decision == "ask"
        self._refused = call.decision == "deny" and call.tool != "net"
        self._calls.append(words.call_line(call))
        why = words.grounds(call)
        if call.decision == "ask":
            self.screen.live("Waiting for approval")
        elif call.decision == "allow":
            wordy = not call.rule and len(why) > self.screen.width // 2
            self._print_call(call, True, f"{call.mode} mode" if wordy else why)
        else:
            self._print_call(call, False, f"denied: {why}")

    def _answered(self, answer: events.Answered) -> None:
        if call := self.call:
            self._unanswered, self._refused = False, not answer.approved and call.tool != "net"
            self._print_call(call, answer.approved, words.answer_words(answer))

    def _print_call(self, call: events.Decided, allowed: bool, why: str) -> None:
        """On one row if the subject can be shortened to fit. The grounds never are."""
        lead = Text.assemble(("● ", "green") if allowed else ("✗ ", "red"), (words.one_line(call.tool), "bold"), " ")
        note = Text(why, "dim" if allowed else "red")
        room = self.screen.width - lead.cell_len
        beside = room - note.cell_len - 3
        subject = Text(words.one_line(words.subject(call), max(beside if beside >= 30 else room, 10)))
        self.screen.live("Running", self._output_rows)
        if subject.cell_len <= beside:
            self.screen.print(Text.assemble(lead, subject, (" · ", "dim"), note))
        else:
            self.screen.print(Text.assemble(lead, subject), *self.screen.hang(Text("  "), note))

    def _more_output(self, text: str) -> None:
        lines = words.output_lines(text)
        with self.screen.batch():
            self._output.extend(lines)
            if not self.screen.animated:
                self._quote([Text(line) for line in lines])

    def _output_rows(self) -> Sequence[Text]:
        return [Text.assemble(_MARGIN, (line[: self.screen.width], "dim")) for line in self._output]

    def _result(self, result: events.Result) -> None:
        call, self.call = self.call, None
        with self.screen.batch():
            if call and call.call == result.call and not self._unanswered:
                self._print_outcome(result)
            elif not result.ok:  # it failed before it got a line
                about = f" {words.one_line(words.subject(call), 40)}" if call and call.call == result.call else ""
                line = Text.assemble((words.one_line(result.tool, 30), "bold"), about)
                line.append(f" · {words.one_line(result.text)}", "dim")
                self.screen.print(*self.screen.hang(Text("✗ ", "red"), line))
            self.shown_diff = ""
            self._output.clear()
            self.screen.live(_PHASES["reading"])

    def _print_outcome(self, result: events.Result) -> None:
        if self._output and not self.screen.animated:
            self._quote([Text(line) for line in words.after_output(result.text, self._output[-1])])
        elif self._output:
            self._quote_tail(words.output_lines(result.text), _OUTPUT_ROWS if result.ok else _FAILURE_ROWS)
        elif not result.ok and not self._refused:
            self.screen.print(*self.screen.hang(Text("  ✗ ", "red"), Text(words.one_line(result.text, 400))))
        if result.diff and result.diff != self.shown_diff:
            lines = diff_lines(result.diff, headers=False)
            more = f"… {count(len(lines) - _DIFF_ROWS, 'more line')}"
            self._quote(lines[:_DIFF_ROWS] + ([Text(more, "dim")] if len(lines) > _DIFF_ROWS else []))

    def _quote_tail(self, lines: Sequence[str], rows: int) -> None:
        if len(lines) > rows + 1:
            lines = ["… earlier lines are not shown", *lines[-rows:]]
        self._quote([Text(line, "dim") for line in lines])

    def _quote(self, lines: Sequence[Text]) -> None:
        for line in lines:
            line.truncate(self.screen.width * 5, overflow="ellipsis")
        self.screen.print(*(row for line in lines for row in self.screen.fold(_MARGIN, line)))

    def _end(self, end: events.End) -> None:
        self.pause()
        if end.answer.strip() and not self._reply_shown:
            self._stream_piece(events.Text(end.answer))
            self._end_stream()
            self.screen.rest()
        self.screen.gap()
        if end.patch is not None:
            self._dry_run_report(end.patch)
        mark, colour = _ENDINGS.get(end.status, ("■", "yellow"))
        took = f" {time.monotonic() - self._started:.1f}s" if self._started and not end.error else ""
        self.screen.print(
            *self.screen.hang(Text(f"{mark} ", colour), Text.assemble(words.headline(end), (took, "dim")))
        )
        for label, items in words.facts(end):
            for index, item in enumerate(items):
                lead = Text(f"  {'' if index else label:8} ", _FACT_STYLES.get(label, "dim"))
                self.screen.print(*self.screen.hang(lead, Text(item)))

    def _dry_run_report(self, patch: str) -> None:
        self.screen.print(Text(words.dry_run_note(patch), "bold"))
        for line in self._calls:
            self.screen.print(*self.screen.hang(Text("  "), Text(line), Text("    ")))
        self.screen.gap()
        if patch:
            self.show_diff(patch)
            self.screen.gap()
