"""The line editor: the status line, history, and the key that cycles the mode."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import ThreadedCompleter
from prompt_toolkit.filters import Condition, completion_is_selected, to_filter
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import FormattedTextControl, HSplit, Window
from prompt_toolkit.output import Output, create_output
from prompt_toolkit.styles import Style

from harness.cli.terminal.completion import Completions, is_completable
from harness.dirs import private, state_dir
from harness.effects import Mode
from harness.errors import UsageError
from harness.session import Session

# yolo is never one stray key away.
_CYCLE = (Mode.DEFAULT, Mode.ACCEPT_EDITS, Mode.AUTO, Mode.PLAN)
_STYLE = Style.from_dict(
    {
        "mark": "ansicyan bold",
        "hint": "dim",
        "completion-menu": "bg:default fg:default",
        "completion-menu.completion": "bg:default fg:ansicyan",
        "completion-menu.completion.current": "reverse",
        "completion-menu.meta.completion": "bg:default fg:default dim",
        "completion-menu.meta.completion.current": "bg:default fg:default nodim",
    }
)


class PrivateHistory(FileHistory):
    def __init__(self, path: Path, redact: Callable[[str], str]) -> None:
        private(path.parent)
        path.touch(mode=0o600)
        super().__init__(path)
        self._redact = redact

    def store_string(self, string: str) -> None:
        with suppress(OSError):  # a full disk must not cost the message itself
            super().store_string(self._redact(string))


def _output() -> Output:
    output = create_output()
    output.enable_cpr = False  # type: ignore[attr-defined]  # Nothing here needs it, and not all terminals answer.
    return output


def read_answer(question: str) -> str:
    """One message, with the usual keys for editing. Empty at Ctrl-D."""
    try:
        return PromptSession[str](question, output=_output()).prompt().strip()
    except EOFError:
        return ""


class Editor:
    def __init__(self, session: Session, status: Callable[[], str]) -> None:
        self._session = session
        self._about_to_leave = False
        self._prompt: PromptSession[str] = PromptSession(
            [("class:mark", "› ")],
            multiline=True,
            prompt_continuation="  ",
            placeholder=self._hint,
            history=PrivateHistory(private(state_dir()) / "history" / session.gate.workspace.key, session.gate.redact),
            completer=ThreadedCompleter(Completions(session.gate)),
            complete_while_typing=Condition(self._completable),  # only then is room kept for the menu
            key_bindings=self._keys(),
            style=_STYLE,
            erase_when_done=True,
            enable_suspend=True,
            output=_output(),
        )
        # Below the cursor, where redrawing erases it however a resize has rewrapped it.
        layout = self._prompt.layout
        layout.current_window.dont_extend_height = to_filter(True)
        layout.container = HSplit(
            [layout.container, Window(FormattedTextControl(status), height=1, style="class:hint")]
        )

    def read(self) -> str | None:
        """None at Ctrl-D, or at a second Ctrl-C on an empty line."""
        self._about_to_leave = False
        try:
            return self._prompt.prompt()
        except EOFError:
            return None

    def _completable(self) -> bool:
        return is_completable(self._prompt.default_buffer.document)

    def _hint(self) -> StyleAndTextTuples:
        hint = (
            "ctrl-c again leaves" if self._about_to_leave else "/help · @path adds a file · shift-tab changes the mode"
        )
        return [("class:hint", hint)]

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()

        @keys.add("enter")
        def send(event: KeyPressEvent) -> None:
            buffer = event.current_buffer
            if completion_is_selected() and not buffer.text.startswith("/"):
                buffer.complete_state = None
            elif buffer.document.char_before_cursor == "\\":
                buffer.delete_before_cursor()
                buffer.insert_text("\n")
            elif buffer.text.strip():
                buffer.validate_and_handle()

        @keys.add("escape", "enter")
        def new_line(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text("\n")

        @keys.add("c-c")
        def clear_or_leave(event: KeyPressEvent) -> None:
            buffer = event.current_buffer
            if self._about_to_leave and not buffer.text:
                event.app.exit(exception=EOFError)
            self._about_to_leave = not buffer.text
            buffer.text = ""

        @keys.add("s-tab", filter=~completion_is_selected)
        def next_mode(event: KeyPressEvent) -> None:
            mode = self._session.mode
            following = _CYCLE[_CYCLE.index(mode) + 1 :] if mode in _CYCLE else ()
            for candidate in (*following, Mode.DEFAULT):
                with suppress(UsageError):  # it needs the sandbox
                    self._session.mode = candidate
                    return

        return keys
