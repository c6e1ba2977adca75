"""Keeps the conversation inside the model's context window."""

from harness.agent.compaction import compacted
from harness.agent.history import History, size_of
from harness.errors import HarnessError
from harness.events import Notice
from harness.gate import Gate

FULL = 0.8  # of the window; the rest is for the reply
AFTER_COMPACTION = 0.35  # far below FULL, since each compaction makes the server read everything again
DENSE, SPARSE = 3, 5  # bytes a token, in code and in prose


class Window:
    """No server counts tokens in advance, so its last count is carried forward by the bytes added since."""

    def __init__(self, history: History, gate: Gate) -> None:
        self._history = history
        self._gate = gate
        self._counted_tokens = self._counted_size = 0

    def counted(self, tokens: int, prefix_size: int) -> None:
        if tokens:
            self._counted_tokens, self._counted_size = tokens, prefix_size + self._history.size

    def make_room(self, window: int, prefix_size: int) -> None:
        size = prefix_size + self._history.size
        # Some servers leave cached tokens out of their count.
        used = max(self._counted_tokens + (size - self._counted_size) / DENSE, size / SPARSE)
        if used > FULL * window:
            self.compact(int(AFTER_COMPACTION * window * size / used))

    def overflowed(self, window: int) -> None:
        """The server has refused the request."""
        if not self.compact(self._history.size // 2):
            raise HarnessError(
                f"The task does not fit in the model's context window of {window} tokens. "
                "Shorten it, attach less, or raise model.context."
            )

    def compact(self, room: int) -> bool:
        before, messages = self._history.size, compacted(self._history.messages, room)
        if sum(map(size_of, messages)) >= 0.95 * before:
            return False
        self._history.replace(messages)
        self._counted_tokens = self._counted_size = 0
        self._gate.forget_reads()
        self._gate.emit(Notice(f"Compacted the conversation to {self._history.size / before:.0%} of its size."))
        return True
