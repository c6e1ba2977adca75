"""Sorts a reply's text, as it streams, into thinking, prose to show, and what may turn out to be a call."""

import re
from collections.abc import Callable

from harness.model.calls import OPENING, loose_json

_THINK = r"\s*<think(?:ing)?>"
_THOUGHT = r"</think(?:ing)?>"
_ANSWER = r'\s*\{\s*"answer"\s*:\s*"'
# Of a JSON string: whole escapes only, and the two halves of a surrogate pair together.
_CHARACTERS = r'(?i)(?:[^"\\]|\\[^u]|\\ud[89ab]\w\w\\u\w{4}|\\u(?!d[89ab])\w{4})*'
# What the next piece could make into an opening, or into the end of a think block.
_UNFINISHED = r"(?m)(?:`{1,3}\w*\s*)?(?:\[\s*)?(?:\{\s*|<[\w|/=\". -]{0,40}|\[[A-Z_]*|^c(?:al?l?(?::\w*)?)?)?\Z"
_LOOK_BACK = 64  # characters


def without_thinking(text: str) -> tuple[str, str]:
    """A leading think block, and the rest. Some templates open the block themselves, so only its end shows."""
    opened = re.match(_THINK, text)
    closed = re.search(_THOUGHT if opened else rf"(?m)^{_THOUGHT}", text)
    if not opened and (not closed or "<think" in text[: closed.start()]):
        return "", text
    start = opened.end() if opened else 0
    return (text[start : closed.start()], text[closed.end() :]) if closed else (text[start:], "")


def unwrapped(text: str) -> str:
    """The words of `{"answer": "..."}`, the form that an answer takes under a schema."""
    value = loose_json(text) if re.match(_ANSWER, text) else None
    return value["answer"] if isinstance(value, dict) and value.keys() == {"answer"} else text


class Prose:
    """Only the end of the text is looked at, so a piece costs the same however long the reply is."""

    def __init__(self, show: Callable[[str], None], think: Callable[[str], None], wrapped: bool) -> None:
        self._show, self._think, self._wrapped = show, think, wrapped
        self._pieces: list[str] = []
        self._shown: list[str] = []
        self._sort: Callable[[], None] | None = self._beginning  # None once a call may have begun
        self._pending = ""  # not sorted yet
        self._recent = "\n"  # the prose before that
        self._blanks = ""  # shown only if more prose follows

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def add(self, piece: str) -> None:
        self._pieces.append(piece)
        if self._sort:
            self._go_on(self._sort, self._pending + piece)

    def finish(self, prose: str) -> None:
        """Show whatever of the reply's final prose has been held back."""
        shown = "".join(self._shown)
        if prose != shown and prose.startswith(shown):
            self._show(prose[len(shown) :])

    def _go_on(self, sort: Callable[[], None], pending: str) -> None:
        self._sort, self._pending = sort, pending
        sort()

    def _beginning(self) -> None:
        text = self._pending = self._pending.lstrip()
        may_be_answer = self._wrapped and text.startswith("{") and len(text) < _LOOK_BACK
        if opened := re.match(_THINK, text):
            self._go_on(self._thinking, text[opened.end() :])
        elif self._wrapped and (opened := re.match(_ANSWER, text)):
            self._go_on(self._answer, text[opened.end() :])
        elif not (may_be_answer or "<thinking>".startswith(text)):
            self._go_on(self._prose, text)

    def _thinking(self) -> None:
        closed = re.search(_THOUGHT, self._pending)
        if thought := self._take(closed.start() if closed else _settled(self._pending, 0)):
            self._think(thought)
        if closed:
            self._go_on(self._beginning, self._pending.removeprefix(closed[0]))

    def _answer(self) -> None:
        characters = re.match(_CHARACTERS, self._pending)
        assert characters
        self._write(str(loose_json(f'"{self._take(characters.end())}"') or ""))

    def _prose(self) -> None:
        text, start = self._recent + self._pending, len(self._recent)
        opening = re.compile(OPENING, re.MULTILINE).search(text, 1)
        prose = self._take(max(0, (opening.start() if opening else _settled(text, start)) - start))
        self._recent = (self._recent + prose)[-_LOOK_BACK:]
        self._sort = None if opening else self._prose
        self._write(prose)

    def _take(self, length: int) -> str:
        taken, self._pending = self._pending[:length], self._pending[length:]
        return taken

    def _write(self, text: str) -> None:
        if words := text.rstrip():
            self._shown.append(self._blanks + words if self._shown else words.lstrip())
            self._show(self._shown[-1])
            self._blanks = ""
        self._blanks += text[len(words) :]


def _settled(text: str, start: int) -> int:
    """How far `text` stays what it is, whatever follows."""
    unfinished = re.compile(_UNFINISHED).search(text, max(start, len(text) - _LOOK_BACK))
    assert unfinished
    return unfinished.start()
