"""Sorts a reply's text, as it streams, into thinking, prose to show, and what may turn out to be a call."""

import re
from collections.abc import Callable

from harness.model.calls import OPENING, loose_json

_THINK = r"\s*<think(?:ing)?>"
_THOUGHT = r"</think(?:ing)?>"
_ANSWER = r'\s*\{\s*"answer"\s*:\s*"((?:[^"\\]|\\u[0-9a-fA-F]{4}|\\[^u])*)'
# What the next piece could make into an opening, or into the end of a think block.
_UNFINISHED = r"(?m)(?:`{1,3}\w*\s*)?(?:\[\s*)?(?:\{\s*|<[\w|/=\". -]{0,40}|\[[A-Z_]*|^c(?:al?l?(?::\w*)?)?)?\Z"
_LOOK_BACK = 200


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
    def __init__(self, show: Callable[[str], None], think: Callable[[str], None], wrapped: bool) -> None:
        self.text = ""
        self._show, self._think, self._wrapped = show, think, wrapped
        self._shown = self._thought = ""
        self._holding = False

    def add(self, piece: str) -> None:
        self.text += piece
        thinking, text = without_thinking(self.text) if re.match(_THINK, self.text) else ("", self.text)
        if len(thinking := _settled(thinking) if not text else thinking) > len(self._thought):
            self._think(thinking[len(self._thought) :])
            self._thought = thinking
        if answer := self._wrapped and re.match(_ANSWER, text):
            return self._advance(_settled(str(loose_json(f'"{answer[1]}"') or "").lstrip()))
        if self._holding:
            return None
        text = text.lstrip()
        opening = re.compile(OPENING, re.MULTILINE).search(text, max(0, len(self._shown) - _LOOK_BACK))
        self._holding = bool(opening)
        return self._advance(text[: opening.start()].rstrip() if opening else _settled(text))

    def finish(self, prose: str) -> None:
        """Show whatever of the reply's final prose has been held back."""
        self._advance(prose)

    def _advance(self, text: str) -> None:
        if len(text) > len(self._shown) and text.startswith(self._shown):
            self._show(text[len(self._shown) :])
            self._shown = text


def _settled(text: str) -> str:
    unfinished = re.compile(_UNFINISHED).search(text, max(0, len(text) - _LOOK_BACK))
    assert unfinished
    return re.sub("[\ud800-\udbff]\\Z", "", text[: unfinished.start()]).rstrip()
