"""A task's events as Markdown for a chat interface."""

from harness.events import Answered, Decided, End, Event, Notice, Text, Usage
from harness.serve.markdown import code_span, without_images
from harness.text import clip, printable

_STOPPED = {"limit": "Stopped at a limit.", "loop": "Stopped: the model went in circles.", "interrupted": "Stopped."}


def code(text: str) -> str:
    """`text` as a code span, from which nothing in it can break out."""
    return code_span(printable(clip(text, 500)).replace("\n", "\\n"))


def summary(end: End) -> str:
    """What really happened, whatever the model said."""
    lists = {"Changed": end.changed, "Failed": end.failed, "Refused": end.refused}
    lines = [f"{label}: {_some(items)}" for label, items in lists.items() if items]
    lines += [_STOPPED[end.status]] if end.status in _STOPPED else []
    return "".join(f"\n\n{line}" for line in lines)


def _some(items: tuple[str, ...]) -> str:
    return ", ".join(map(code, items[:20])) + (f" and {len(items) - 20} more" if len(items) > 20 else "")


class Narrator:
    """Turns each event into the next piece of the reply."""

    def __init__(self) -> None:
        self.text: list[str] = []
        self.prompt_tokens = self.output_tokens = 0
        self._prose: list[str] = []  # since the last call
        self._thought = ""

    def tell(self, event: Event) -> str:
        piece = self._piece(event)
        piece = without_images(piece, self.text[-1]) if self.text else without_images(piece.lstrip())
        if piece:
            self.text.append(piece)
        return piece

    def think(self, text: str) -> str:
        self._thought = without_images(text, self._thought)
        return self._thought

    def _piece(self, event: Event) -> str:
        match event:
            case Text():
                self._prose.append(event.text)
                return event.text
            case Decided():
                self._prose.clear()
                outcome = {"allow": "", "ask": " needs approval", "deny": " is denied"}[event.decision]
                rule = f" by {code(event.rule)}" if event.rule and outcome else ""
                return f"\n\n> {code(f'{event.tool} {event.input}')}{outcome}{rule}\n\n"
            case Answered():
                nobody = ": start the server with --approver, or add an allow rule" if event.by == "nobody" else ""
                return "> Approved.\n\n" if event.approved else f"> Refused{nobody}.\n\n"
            case Notice():
                return f"\n\n> {code(event.text)}\n\n"
            case Usage():
                self.prompt_tokens += event.prompt_tokens
                self.output_tokens += event.output_tokens
            case End():
                return ("" if event.answer.strip() in "".join(self._prose) else f"\n\n{event.answer}") + summary(event)
        return ""
