"""The terminal: lines that scroll away for good, and below them a few rows that are redrawn."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate

from rich.cells import chop_cells
from rich.console import Console, RenderableType
from rich.text import Text

_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
# From the second column: erasing from the top left corner makes tmux copy the screen to its scrollback.
_ERASE_BELOW = "\r\x1b[K\x1b[C\x1b[J\r"
_HIDE_CURSOR, _SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"
_NO_WRAP, _WRAP = "\x1b[?7l", "\x1b[?7h"


class Screen:
    """The cursor rests at the top of the redrawn rows, so erasing them is right even after a resize rewraps them."""

    def __init__(self) -> None:
        self.console = Console(markup=False, emoji=False, highlight=False, force_terminal=True)
        self.animated = not self.console.is_dumb_terminal
        self.coloured = self.animated and not self.console.no_color
        self._lock = threading.RLock()
        self._rows: Callable[[], Sequence[Text]] = tuple
        self._label, self._since = "", 0.0
        self._drawn = False
        self._batch: list[RenderableType] = []
        self._depth = 0
        self._after_blank = True
        self._wanted = threading.Event()
        if self.animated:
            threading.Thread(target=self._animate, daemon=True).start()
            signal.signal(signal.SIGTSTP, self._suspend)

    @property
    def size(self) -> os.terminal_size:
        """Asked of the terminal each time: COLUMNS goes stale at a resize."""
        columns, lines = os.get_terminal_size()
        return os.terminal_size((max(columns or 80, 20), lines or 24))

    @property
    def width(self) -> int:
        return self.size.columns

    def print(self, *lines: RenderableType) -> None:
        if lines:
            with self.batch():
                self._batch += lines
                self._after_blank = isinstance(lines[-1], Text) and not lines[-1].plain

    def gap(self) -> None:
        """One empty line, however often it is asked for."""
        if not self._after_blank:
            self.print(Text())

    def render(self, lines: Sequence[RenderableType]) -> str:
        with self._lock:
            self.console.size = self.size
            with self.console.capture() as captured:
                for line in lines:
                    self.console.print(line, soft_wrap=isinstance(line, Text))
            return captured.get()

    def hang(self, lead: Text, text: Text, margin: Text | None = None) -> list[Text]:
        """`text` wrapped at words: after `lead` on its first row, and after `margin` or spaces on the others."""
        rows = text.wrap(self.console, max(self.width - lead.cell_len, 10), overflow="fold")
        margin = Text(" " * lead.cell_len) if margin is None else margin
        return [Text.assemble(margin if index else lead, row) for index, row in enumerate(rows)]

    def fold(self, margin: Text, line: Text) -> list[Text]:
        """`line` cut at the window's edge, with every space kept, and `margin` before each row."""
        line.expand_tabs(4)
        offsets = accumulate(map(len, chop_cells(line.plain, self.width - margin.cell_len)[:-1]))
        return [Text.assemble(margin, row) for row in line.divide(offsets)]

    @contextmanager
    def batch(self) -> Iterator[None]:
        """What is printed inside is drawn once, at the end, and the live rows are not read meanwhile."""
        with self._lock:
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1
                if self._batch and not self._depth:
                    lines, self._batch = self._batch, []
                    self._write(self.render(lines))

    def live(self, label: str = "", rows: Callable[[], Sequence[Text]] = tuple) -> None:
        """Keep showing `rows`, then a spinner if there is a `label`. `rows` is called on another thread."""
        with self._lock:
            if label != self._label:
                self._label, self._since = label, time.monotonic()
            self._rows = rows
            self._wanted.set()

    def rest(self) -> None:
        """Take the redrawn rows away, and give the cursor back."""
        with self._lock:
            self._wanted.clear()
            self._label, self._rows = "", tuple
            self._write("")

    def _suspend(self, *_: object) -> None:
        """Ctrl-Z must not leave the shell without a cursor."""
        with self._lock:
            if self._drawn:
                os.write(1, (_ERASE_BELOW + _SHOW_CURSOR).encode())
            signal.signal(signal.SIGTSTP, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTSTP)
            signal.signal(signal.SIGTSTP, self._suspend)

    def _animate(self) -> None:
        while self._wanted.wait():
            with self._lock:
                try:
                    if self._wanted.is_set():
                        self._write("")
                except OSError:
                    return  # the terminal has gone
            time.sleep(0.08)

    def _write(self, lasting: str) -> None:
        live = self._live_rows() if self.animated else ""
        erase = _ERASE_BELOW if self._drawn else ""
        cursor = _HIDE_CURSOR if live else _SHOW_CURSOR if self._drawn else ""
        self._drawn = bool(live)
        self.console.file.write(erase + lasting + cursor + live)
        self.console.file.flush()

    def _live_rows(self) -> str:
        rows = [row.copy() for row in self._rows()]
        if self._label:
            seconds = time.monotonic() - self._since
            note = f" · {seconds:.0f}s · ctrl-c stops" if seconds >= 2 else ""
            frame = _FRAMES[int(seconds * 12) % len(_FRAMES)]
            rows.append(Text.assemble((frame, "cyan"), " ", self._label, (note, "dim")))
        if not rows:
            return ""
        rows = rows[-max(self.size.lines - 1, 1) :]
        for row in rows:
            row.truncate(self.width, overflow="ellipsis")
        up = f"\x1b[{len(rows) - 1}A" if len(rows) > 1 else ""
        return _NO_WRAP + self.render(rows).removesuffix("\n") + _WRAP + "\r" + up
