"""A question of yes or no, on standard error."""

import sys
import termios

from harness.text import printable

_ANSWERS = {"y": True, "yes": True, "n": False, "no": False}


def confirm(question: str, *, default: bool = False) -> bool:
    """Enter gives the `default`. The end of input is a no."""
    if sys.stdin.isatty():
        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # What was typed before the question is no answer to it.
    while True:
        print(f"{printable(question)} [{'Y/n' if default else 'y/N'}] ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        if not line:
            return False
        if (answer := (_ANSWERS | {"": default}).get(line.strip().lower())) is not None:
            return answer
