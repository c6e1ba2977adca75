"""Hands each event to the view, which a person reads, and to the records, which always close with an end."""

from harness.events import Emit, End, Event, Start


class Relay:
    def __init__(self) -> None:
        self.view: Emit = lambda event: None
        self.records: list[Emit] = []
        self._end: End | None = None  # held back, since closing the session may still bring a notice

    def __call__(self, event: Event) -> None:
        if isinstance(event, Start):
            self.finish()
        if isinstance(event, End):
            self._end = event
        else:
            self._record(event)
        self.view(event)

    def finish(self, fallback: End | None = None) -> None:
        end, self._end = self._end or fallback, None
        if end:
            self._record(end)

    def _record(self, event: Event) -> None:
        for record in self.records:
            record(event)
