"""The views for a pipe or a file. Neither loads rich or prompt_toolkit."""

import json
import sys
from typing import Protocol

from harness.cli.running import words
from harness.events import Answered, Decided, End, Event, Notice, Output, Result, Text
from harness.text import printable


class View(Protocol):
    def __call__(self, event: Event) -> None: ...

    def say(self, text: str) -> None:
        """Show what the user asked the harness itself for."""

    def show_diff(self, diff: str) -> None: ...

    def forget_usage(self) -> None:
        """The context is no longer as full as the last reply said."""


class PlainView:
    """The answer on stdout, and progress on stderr. In a dry run, stdout holds the patch alone."""

    def __init__(self) -> None:
        self._prose: list[str] = []  # whether it is the answer shows only at the next event
        self._last_output = ""
        self._refused = False

    def __call__(self, event: Event) -> None:
        match event:
            case Text():
                self._prose.append(event.text)
            case Decided():
                _quote(self._take_prose())
                _progress(words.call_line(event))
                self._refused = event.decision == "deny"
            case Answered():
                _progress(f"  {words.answer_words(event)}")
                self._refused = not event.approved
            case Output():
                _quote("\n".join(words.output_lines(event.text)) + "\n")
                self._last_output = words.output_lines(event.text.rstrip())[-1] or self._last_output
            case Result():
                self._result(event)
            case Notice():
                _quote(self._take_prose())  # a reply that broke off is no part of the next
                _progress(f"harness: {printable(event.text)}")
            case End():
                self._end(event)

    def say(self, text: str) -> None:
        print(printable(text).rstrip("\n"), flush=True)

    show_diff = say

    def forget_usage(self) -> None:
        pass

    def _result(self, result: Result) -> None:
        if self._last_output:
            _quote("\n".join(words.after_output(result.text, self._last_output)))
        elif not (result.ok or self._refused):
            _progress(f"  {words.one_line(result.tool, 30)} failed: {words.one_line(result.text, 400)}")
        self._last_output, self._refused = "", False

    def _take_prose(self) -> str:
        prose = "".join(self._prose).strip()
        self._prose.clear()
        return prose

    def _end(self, end: End) -> None:
        prose = self._take_prose()
        if end.patch is not None:
            # An answer ahead of the patch could pass `git apply` a hunk of its own.
            _quote(end.answer or prose)
            sys.stdout.buffer.write(end.patch.encode(errors="surrogateescape"))
            sys.stdout.flush()
        elif end.answer:
            self.say(end.answer)
        else:
            _quote(prose)
        _progress(words.headline(end))
        for label, items in words.facts(end):
            for item in items:
                _progress(f"  {label:8} {item}")
        if end.patch is not None:
            _progress(words.dry_run_note(end.patch))


class JsonView:
    """What a /command says becomes a notice. The session's events are written by `write_json`."""

    def __call__(self, event: Event) -> None:
        write_json(event)

    def say(self, text: str) -> None:
        write_json(Notice(text))

    show_diff = say

    def forget_usage(self) -> None:
        pass


def write_json(event: Event) -> None:
    fields = event.to_json()
    if isinstance(event, End) and event.patch is None:
        del fields["patch"]
    # One write, so that a signal cannot come between an event and its line end.
    sys.stdout.write(json.dumps(fields) + "\n")
    sys.stdout.flush()


def _progress(line: str) -> None:
    sys.stderr.write(line + "\n")


def _quote(text: str) -> None:
    """The margin keeps others' text from passing for a line of ours, or for a CI runner's `::command`."""
    if text:
        _progress("\n".join(f"  | {line}" for line in printable(text).removesuffix("\n").split("\n")))
