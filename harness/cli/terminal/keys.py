"""Single keys from the terminal, and keeping the user's typing off the screen while the agent works."""

import os
import select
import sys
import termios
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

_STDIN = 0
_LOCAL_MODES, _CONTROL_CHARACTERS = 3, 6
_PAUSE = 0.7  # seconds without a key, after which the user has stopped typing


@contextmanager
def _line_editing(on: bool) -> Iterator[None]:
    before, modes = termios.tcgetattr(_STDIN), termios.tcgetattr(_STDIN)
    editing = termios.ECHO | termios.ICANON
    modes[_LOCAL_MODES] = modes[_LOCAL_MODES] | editing if on else modes[_LOCAL_MODES] & ~editing
    modes[_CONTROL_CHARACTERS][termios.VMIN], modes[_CONTROL_CHARACTERS][termios.VTIME] = 1, 0
    termios.tcsetattr(_STDIN, termios.TCSANOW, modes)
    try:
        yield
    finally:
        with suppress(termios.error):  # the terminal may have gone
            termios.tcsetattr(_STDIN, termios.TCSANOW, before)


@contextmanager
def silent() -> Iterator[None]:
    """Keys are not echoed, and wait for the next prompt. Ctrl-C still interrupts."""
    with _line_editing(False):
        yield


def choose(question: str, keys: Collection[str], cancel: str) -> str:
    """Print `question`, and wait for one of `keys`, where "" is Enter. Escape and Ctrl-D mean `cancel`."""
    with silent():
        # Someone in the middle of a sentence must not answer a question that they have not seen.
        wait = 0.0
        while select.select([_STDIN], [], [], wait)[0] and os.read(_STDIN, 4096):
            wait = _PAUSE
        try:
            print(question, end="", flush=True)
            key = _read_key(keys, cancel)
            sys.stdout.write(key)
            return key
        finally:
            print(flush=True)


def _read_key(keys: Collection[str], cancel: str) -> str:
    while True:
        # An arrow key or a paste arrives as several bytes at once, and so matches nothing.
        typed = os.read(_STDIN, 4096)
        if typed in (b"", b"\x1b", b"\x04"):
            return cancel
        key = typed.decode(errors="replace").rstrip("\r\n").lower()
        if key in keys:
            return key


def read_line(question: str) -> str:
    with _line_editing(True):
        print(question, end="", flush=True)
        return os.read(_STDIN, 4096).decode(errors="replace").strip()
