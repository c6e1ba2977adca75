"""The colours of a code block, a line at a time."""

from rich.syntax import Syntax
from rich.text import Text

_THEME = Syntax.get_theme("ansi_dark")
_SPANNING = ("Token.Literal.String", "Token.Comment")
# Its first character shows whether a string or comment is still open. Some lexers know a comment only by its end.
_NEXT_LINE = "x */ -->\n"
_LONGEST_LINE = 400
_LINES_KEPT = 10


class Highlighter:
    def __init__(self, language: str) -> None:
        syntax = Syntax("", language)
        self._lexer = syntax.lexer or syntax.default_lexer
        self._open: list[str] = []  # since an unfinished string or comment began: the first line, and the latest

    def colour(self, line: str) -> Text:
        text = Text(line)
        if len(line) > _LONGEST_LINE:
            return text
        above, goes_on = "".join(self._open), False
        for offset, token, value in self._lexer.get_tokens_unprocessed(f"{above}{line}\n{_NEXT_LINE}"):
            start, end = offset - len(above), offset + len(value) - len(above)
            if end > 0:
                text.stylize(_THEME.get_style_for_token(token), max(start, 0), end)
            if end > len(line) + 1:
                goes_on = str(token).startswith(_SPANNING)
                break
        self._open = [*self._open[:1], *self._open[1:][-_LINES_KEPT:], f"{line}\n"] if goes_on else []
        return text
