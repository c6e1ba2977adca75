"""Set-up's side of the terminal: its words, questions and progress, all on standard error."""

import sys
import time
from typing import Self

from harness.cli.confirm import confirm
from harness.model.setup.user import Declined, size_text
from harness.text import printable

BAR_WIDTH = 20


class TerminalUser:
    def __init__(self, *, interactive: bool, yes: bool) -> None:
        self.present = interactive
        self.can_agree = interactive or yes
        self._yes = yes
        self._redraws = sys.stderr.isatty()
        self._shown: tuple[str, int, int] | None = None
        self._drawn_at = 0.0
        self._line_open = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end_line()

    def say(self, text: str) -> None:
        self.end_line()
        print(printable(text), file=sys.stderr)

    def end_line(self) -> None:
        if self._line_open:
            print(file=sys.stderr)
        self._line_open = False

    def progress(self, label: str, done: int, total: int) -> None:
        """A bar on a terminal, and a line for every fifth in a log."""
        fifths = 5 * done // max(total, 1)
        due = self._redraws and done < total and time.monotonic() - self._drawn_at > 0.2
        if self._shown == (label, total, fifths) and not due:
            return
        if self._shown and self._shown[:2] != (label, total):
            self.end_line()
        self._shown, self._drawn_at = (label, total, fifths), time.monotonic()
        amounts = f"{size_text(done)} of {size_text(total)}"
        if not self._redraws:
            self.say(f"{label}: {amounts}")
            return
        bar = "#" * (BAR_WIDTH * done // max(total, 1))
        print(f"\r{printable(label)[:34]} [{bar:{BAR_WIDTH}}] {amounts:20}", end="", file=sys.stderr, flush=True)
        self._line_open = True

    def ask(self, question: str) -> bool:
        self.end_line()
        return confirm(question, default=True)

    def agrees(self, question: str) -> bool:
        return self._yes or (self.present and self.ask(question))

    def confirm_download(self, what: str) -> None:
        if self.agrees(f"Download {what}?"):
            return
        if self.present:
            raise Declined(
                "Nothing was downloaded. `harness setup --model NAME` or `--import PATH` gets another model."
            )
        raise Declined(f"Set-up needs to download {what}. To agree, run `harness setup --yes`.")
