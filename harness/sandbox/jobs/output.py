"""A command's output, of which only the head and the tail are kept."""

import re
import time
from collections.abc import Callable

KEPT_BYTES = 100_000  # of each end
_SAMPLE_PERIOD = 1  # seconds


class Output:
    """`on_lines` gets the whole lines of the head as they come, and after that the latest one now and then."""

    def __init__(self, on_lines: Callable[[str], None] | None = None) -> None:
        self.size = 0
        self._head = bytearray()
        self._tail = bytearray()
        self._shown = 0
        self._next_sample = 0.0
        self._on_lines = on_lines

    @property
    def is_cut(self) -> bool:
        return self.size > 2 * KEPT_BYTES

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        room = KEPT_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[:-KEPT_BYTES]
        if room:
            self._show(self._head.rfind(b"\n") + 1)
        if self._tail and b"\n" in chunk:
            self._show_latest()

    def finish(self) -> str:
        if self.size <= KEPT_BYTES:
            self._show(self.size)
        if not self.is_cut:
            return _text(self._head + self._tail)
        # Cut at line ends, since half a secret would not be recognised.
        head = self._head[: self._head.rfind(b"\n") + 1 or None]
        tail = self._tail[self._tail.find(b"\n", 0, -1) + 1 :]
        cut = self.size - len(head) - len(tail)
        return _text(head).removesuffix("\n") + f"\n[... {cut} bytes cut]\n" + _text(tail)

    def _show(self, end: int) -> None:
        if self._on_lines and end > self._shown:
            self._on_lines(_text(self._head[self._shown : end]))
            self._shown = end

    def _show_latest(self) -> None:
        if self._on_lines and time.monotonic() >= self._next_sample:
            end = self._tail.rfind(b"\n") + 1
            # The tail's first line has lost its start.
            if start := self._tail.rfind(b"\n", 0, max(0, end - 1)) + 1:
                self._next_sample = time.monotonic() + _SAMPLE_PERIOD
                self._on_lines("[...]\n" + _text(self._tail[start:end]))


def _text(data: bytearray) -> str:
    """Without the colours that some programs force, which would only cost tokens."""
    return re.sub(r"\x1b\[[\d;]*[mK]", "", data.decode(errors="replace"))
