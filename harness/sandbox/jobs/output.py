"""A command's output, of which only the head and the tail are kept."""

from collections.abc import Callable

KEPT_BYTES = 100_000  # of each end


class Output:
    def __init__(self, on_lines: Callable[[str], None] | None = None) -> None:
        self.size = 0
        self._head = bytearray()
        self._tail = bytearray()
        self._shown = 0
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


def _text(data: bytearray) -> str:
    return data.decode(errors="replace")
