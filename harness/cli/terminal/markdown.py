"""Markdown as it streams in. Each row is printed once, when it can no longer change, so the work is linear."""

import re
from collections.abc import Callable, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from harness.cli.terminal.inline import inline, is_closed
from harness.cli.terminal.screen import Screen
from harness.text import printable

_FENCE = re.compile(r" *(`{3,}(?=[^`]*$)|~{3,}) *(\S*)")
_RULE = re.compile(r" *([-*_])( *\1){2,} *")
_LEAD = re.compile(
    r"(?P<indent> *)(?:(?P<heading>#{1,6} +)|(?P<bullet>[-*+] +)|(?P<number>\d{1,9}[.)] +)|(?P<quote>> ?))?"
)
_TABLE_RULE = re.compile(r"[ |:]*-[ |:-]*")
_CELL_BAR = re.compile(r"(?<!\\)\|")
_PATIENCE = 400  # characters to wait for markup to close
_TABLE_ROWS = 100


class MarkdownStream:
    def __init__(self, screen: Screen, style: str = "") -> None:
        self._screen = screen
        self._style = style
        self._held = ""  # a carriage return, whose line feed may be in the next piece
        self._source = ""  # the current line, as far as it is not yet rendered
        self._row: Text | None = None  # the rendered but unfinished row of the current line
        self._lead = self._margin = Text()
        self._line_style = ""
        self._fence = ""
        self._code: Callable[[str], Text] = Text
        self._table: list[str] = []

    def feed(self, piece: str) -> None:
        piece = self._held + piece
        self._held = "\r" if piece.endswith("\r") else ""
        for index, part in enumerate(printable(piece.removesuffix("\r")).replace("\t", "    ").split("\n")):
            if index:
                self._end_line()
            for start in range(0, len(part), _PATIENCE):
                self._source += part[start : start + _PATIENCE]
                self._print_settled()

    def close(self) -> None:
        if self._source or self._row:
            self._end_line()
        self._end_table()

    def unfinished(self) -> Sequence[Text]:
        """The rows that may still change."""
        source, row = self._source, self._row
        if row is None:
            rows = [Text(line, "dim") for line in self._table[-3:]]
            return [*rows, *self._screen.hang(Text(), Text(source[-_PATIENCE:], self._style))] if source else rows
        return self._screen.hang(self._lead, self._extended(row, source), self._margin)

    def _print_settled(self) -> None:
        """Print a long line's first rows before its end arrives."""
        if len(self._source) <= min(self._screen.width, _PATIENCE):
            return
        if self._row is None:
            if self._fence or self._source.lstrip().startswith(("|", "```", "~~~")):
                return
            self._begin_line()
        cut = self._source.rfind(" ") + 1
        if len(self._source) > _PATIENCE:
            self._print_prose(cut or len(self._source))
        elif cut and is_closed(self._source[:cut]):
            self._print_prose(cut)

    def _end_line(self) -> None:
        if self._row is None:
            if self._print_block_line(self._source):
                self._source = ""
                return
            self._begin_line()
        self._print_prose(len(self._source))
        row, self._row = self._row, None
        if row:
            self._screen.print(Text.assemble(self._lead, row))

    def _print_block_line(self, line: str) -> bool:
        """Take `line` if it is anything but prose."""
        fence = _FENCE.match(line)
        if self._fence:
            if fence and fence[1].startswith(self._fence) and not fence[2]:
                self._fence = ""
                self._screen.print(Text(line, "dim"))
            else:
                self._screen.print(self._code(line))  # neither wrapped nor indented, so that it can be copied
            return True
        if line.lstrip().startswith("|"):
            self._table.append(line)
            if len(self._table) >= _TABLE_ROWS:
                self._end_table()
            return True
        self._end_table()
        if fence:
            self._fence, self._code = fence[1], self._code_style(fence[2])
            self._screen.print(Text(line, "dim"))
        elif not line.strip():
            self._screen.gap()
        elif _RULE.fullmatch(line):
            self._screen.print(Text("─" * min(self._screen.width, 40), "dim"))
        else:
            return False
        return True

    def _code_style(self, language: str) -> Callable[[str], Text]:
        if self._style or not (language and self._screen.coloured):
            return lambda line: Text(line, self._style)
        from harness.cli.terminal.highlight import Highlighter

        return Highlighter(language).colour

    def _begin_line(self) -> None:
        self._end_table()
        found = _LEAD.match(self._source)
        assert found
        indent = found["indent"][: self._screen.width // 2]
        mark = "• " if found["bullet"] else "│ " if found["quote"] else found["number"] or ""
        self._lead = Text(indent + mark, "dim" if found["quote"] else self._style)
        self._margin = self._lead if found["quote"] else Text(" " * len(self._lead))
        self._line_style = f"{self._style} bold" if found["heading"] else self._style
        self._source, self._row = self._source[found.end() :], Text()

    def _print_prose(self, length: int) -> None:
        """Render `length` characters of the line, and print the rows that they fill."""
        text = self._extended(self._row or Text(), self._source[:length])
        self._source = self._source[length:]
        *full, last = self._screen.hang(self._lead, text, self._margin)
        self._lead = self._margin if full else self._lead
        self._row = last[len(self._lead) :]
        if text.plain.endswith(" ") and not self._row.plain.endswith(" "):
            self._row.append(" ")  # wrapping drops a space at the very edge
        self._screen.print(*full)

    def _extended(self, row: Text, source: str) -> Text:
        more = inline(source, self._screen.coloured)
        more.style = self._line_style.strip()
        return Text.assemble(row, more)

    def _end_table(self) -> None:
        lines, self._table = self._table, []
        if not lines:
            return
        headed = len(lines) > 1 and _TABLE_RULE.fullmatch(lines[1])
        if not headed:
            self._screen.print(*(Text(line, self._style) for line in lines))
            return
        header, _, *rows = (_CELL_BAR.split(line.strip().removeprefix("|").removesuffix("|")) for line in lines)
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, border_style="dim")
        for index in range(max(map(len, [header, *rows]))):
            table.add_column(self._cell("".join(header[index : index + 1])), overflow="fold")
        for row in rows:
            table.add_row(*map(self._cell, row), style=self._style)
        self._screen.print(table)

    def _cell(self, source: str) -> Text:
        return inline(source.strip().replace("\\|", "|"), self._screen.coloured)
