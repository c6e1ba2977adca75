import json
import os
import re
import time

import pexpect
import pyte
import pytest

from tests.conftest import HARNESS


def streamed(*pieces, field="content", then=None):
    """A reply that comes in pieces, and is left open until the event `then` is set."""

    def reply(handler):
        def send(message, **more):
            handler.wfile.write(json.dumps({"message": {"role": "assistant", **message}, **more}).encode() + b"\n")

        handler.close_connection = True
        handler.wfile.write(b"HTTP/1.1 200 -\r\nConnection: close\r\n\r\n")
        for piece in pieces:
            send({"content": "", field: piece}, done=False)
        while then and not then.wait(0.2):
            send({"content": ""}, done=False)
        send({"content": ""}, done=True, done_reason="stop", prompt_eval_count=100, eval_count=10)

    return reply


class Terminal:
    """A program on a real pseudo-terminal, and the screen that a user would see."""

    def __init__(self, argv, env, rows=40):
        self.screen = pyte.HistoryScreen(80, rows, history=10_000)
        self.raw = ""
        self._stream = pyte.Stream(self.screen)
        inherited = {name: value for name, value in os.environ.items() if name not in ("NO_COLOR", "COLUMNS", "LINES")}
        env = {**inherited, "TERM": "xterm-256color", **env}
        self.child = pexpect.spawn(argv[0], argv[1:], env=env, dimensions=(rows, 80), encoding="utf-8")
        self.send = self.child.send

    @property
    def lines(self):
        above = ["".join(row[x].data for x in range(self.screen.columns)) for row in self.screen.history.top]
        return [line.rstrip() for line in [*above, *self.screen.display]]

    @property
    def text(self):
        return "\n".join(self.lines).rstrip()

    def look(self, text):
        """How the first character of `text` is drawn."""
        row = next(number for number, line in enumerate(self.screen.display) if text in line)
        return self.screen.buffer[row][self.screen.display[row].index(text)]

    def until(self, condition):
        give_up = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < give_up, self.text
            assert self._read() or condition(), self.text

    def wait(self, text, times=1):
        self.until(lambda: self.text.count(text) >= times)

    def ready(self):
        """Wait for an empty prompt."""
        self.until(lambda: re.search(r"› /help .*\n+.* mode.*\Z", self.text))

    def say(self, message, reply):
        self.ready()
        before = self.text.count(reply)
        self.send(message + "\r")
        self.wait(reply, before + 1)

    def resize(self, columns):
        self.screen.resize(self.screen.lines, columns)
        self.child.setwinsize(self.screen.lines, columns)

    def finish(self):
        self.until(self.child.eof)
        self.child.wait()
        assert "\nTraceback" not in self.text, self.text
        assert not self.screen.cursor.hidden
        return self.child.exitstatus

    def _read(self):
        try:
            data = self.child.read_nonblocking(65536, 1)
        except pexpect.TIMEOUT:
            return True
        except pexpect.EOF:
            return False
        self.raw += data
        self._stream.feed(data)
        return True


@pytest.fixture
def terminal(repo, model):
    opened = []

    def start(*args, rows=40, **env):
        opened.append(Terminal([HARNESS, "run", *model.flags, *args], env, rows))
        return opened[-1]

    yield start
    for each in opened:
        each.child.close(force=True)
