"""Reading one word, with its quotes and substitutions. bashlex misreads these, so it never sees them."""

import re
from abc import ABC, abstractmethod

from harness.shell.syntax import UNKNOWN, BadSyntax, Node, Piece, Word, check_nesting

_PLAIN = re.compile(r"[^ \t\n;&|()<>\\'\"`$]+")
_TEXT = re.compile(r"[^\\'\"`$(){}<>\[\]]+|.", re.DOTALL)
_NAME = re.compile(r"[A-Za-z_]\w*|[\d@*#?$!-]", re.ASCII)
_ANSI_STRING = re.compile(r"\$'((?:[^'\\]|\\.)*)'", re.DOTALL)
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*)`", re.DOTALL)
_ESCAPES = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))
_PAIRS = {")": "(", "]": "["}


class WordReader(ABC):
    def __init__(self, text: str, depth: int, extglob: bool) -> None:
        self.text, self.at, self.depth = text, 0, depth
        self.extglob = extglob  # the line may turn extended globs on
        self.only_bash = False  # it uses syntax that sh reads differently

    @abstractmethod
    def script(self, closed: bool = False) -> Node:
        """The commands from here to the end or, if `closed`, to the unpaired `)`."""

    @abstractmethod
    def reader(self, text: str) -> "WordReader":
        """A reader for text that was taken out of this one's."""

    def word(self) -> Word:
        word: Word = []
        while self.at < len(self.text):
            if found := _PLAIN.match(self.text, self.at):
                self.at = found.end()
                _add(word, found[0], False)
                if found[0][-1] in "?*+@!" and self.text.startswith("(", self.at) and self.extglob:
                    self.at += 1
                    word.append(Piece("extglob", "", inner=self.until(")", quoted=False)))
            elif self.text.startswith(("<(", ">("), self.at):
                word.append(self._substitution(Piece("process", "", True)))
            elif not self._special(word, quoted=False):
                break
        return word

    def until(self, end: str, quoted: bool = True) -> Word:
        """The pieces up to `end`: a quote, a closing bracket, or "" for the rest of a heredoc."""
        self.depth += 1
        check_nesting(self.depth)
        word: Word = [Piece("text", "", quoted)]
        unclosed = 0
        while self.at < len(self.text):
            character = self.text[self.at]
            if character == end and not unclosed:
                self.at += 1
                break
            if character == "'" and quoted and end in ("}", ")", "]"):
                raise BadSyntax("a ' inside ${...} or arithmetic is ambiguous")
            if character == "\\" and end == "" and self.text.startswith('\\"', self.at):
                self._take(word, 2, True)
            elif not quoted and self.text.startswith(("<(", ">("), self.at):
                word.append(self._substitution(Piece("process", "", True)))
            elif (character == '"' and not end) or not self._special(word, quoted):
                unclosed += (character == _PAIRS.get(end)) - (character == end)
                found = _TEXT.match(self.text, self.at)
                self._take(word, len(found[0]) if found else 1, quoted)
        else:
            if end:
                raise BadSyntax(f"a closing {end} is missing")
        self.depth -= 1
        return word

    def arithmetic(self) -> Piece | None:
        """The expression after `((`, or None, having read nothing, if those open two subshells."""
        start, depth, level = self.at, self.depth, 0
        # Look ahead first: reading it twice at every level would take exponential time.
        for bracket in re.compile("[()]").finditer(self.text, start):
            level += 1 if bracket[0] == "(" else -1
            if level < 0:
                if not self.text.startswith("))", bracket.start()):
                    return None
                break
        inner = self.until(")")
        if not self.text.startswith(")", self.at):
            raise BadSyntax("a closing )) is missing")
        self.at, self.depth = self.at + 1, depth
        return Piece("arithmetic", "", True, inner=inner)

    def _take(self, word: Word, length: int, quoted: bool) -> None:
        _add(word, self.text[self.at : self.at + length], quoted)
        self.at += length

    def _special(self, word: Word, quoted: bool) -> bool:
        character = self.text[self.at]
        if character == "\\":
            following = self.text[self.at + 1 : self.at + 2]
            self.at += 1 + len(following)
            if following != "\n":
                _add(word, following if following and (not quoted or following in '$`"\\') else f"\\{following}", True)
        elif character == "'" and not quoted:
            if (end := self.text.find("'", self.at + 1)) < 0:
                raise BadSyntax("a closing ' is missing")
            _add(word, self.text[self.at + 1 : end], True)
            self.at = end + 1
        elif character == '"':
            self.at += 1
            word += self.until('"')
        elif character == "`":
            word.append(self._backticks(quoted))
        elif character == "$":
            self._dollar(word, quoted)
        else:
            return False
        return True

    def _backticks(self, quoted: bool) -> Piece:
        found = _BACKTICKS.match(self.text, self.at)
        if not found:
            raise BadSyntax("a closing ` is missing")
        if quoted and '\\"' in found[1]:
            raise BadSyntax('\\" inside backticks is ambiguous; use $(...)')
        self.at = found.end()
        text = re.sub(r"\\([$`\\])", r"\1", found[1])
        return Piece("command", text, quoted, self.reader(text).script())

    def _dollar(self, word: Word, quoted: bool) -> None:
        start = self.at
        following = self.text[start + 1 : start + 2]
        name = _NAME.match(self.text, start + 1)
        if self.text.startswith("\\\n", name.end() if name else start + 1) and (
            not name or self.text[name.end() + 2 : name.end() + 3].strip()
        ):
            raise BadSyntax("a line is continued in the middle of a $ expansion")
        if name:
            self.at = name.end()
            word.append(Piece("variable", name[0], quoted))
        elif following == "(":
            self.at += 3
            piece = self.arithmetic() if self.text.startswith("$((", start) else None
            if not piece:
                self.at = start
            word.append(piece or self._substitution(Piece("command", "", quoted)))
        elif following == "[":
            self.at += 2
            word.append(Piece("arithmetic", "", True, inner=self.until("]")))
        elif following == "{":
            self.at += 2
            inner = self.until("}", quoted)
            text = self.text[start + 2 : self.at - 1]
            word.append(Piece("variable" if _NAME.fullmatch(text) else "parameter", text, quoted, inner=inner))
        elif following == "'" and not quoted:
            if not (found := _ANSI_STRING.match(self.text, start)):
                raise BadSyntax("a closing ' is missing")
            self.at, self.only_bash = found.end(), True
            _add(word, re.sub(r"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)", _unescape, found[1], flags=re.DOTALL), True)
        elif following == '"' and not quoted:
            self.at += 1
        else:
            self._take(word, 1, True)

    def _substitution(self, piece: Piece) -> Piece:
        self.at = start = self.at + 2
        piece.script = self.script(closed=True)
        piece.text = self.text[start : self.at - 1]
        return piece


def _add(word: Word, text: str, quoted: bool) -> None:
    if word and word[-1].kind == "text" and word[-1].quoted == quoted:
        word[-1].text += text
    else:
        word.append(Piece("text", text, quoted))


def _unescape(found: re.Match[str]) -> str:
    code = found[1]
    if code[0] in "01234567" or (code[0] == "x" and code[1:]):
        number = int(code[1:], 16) if code[0] == "x" else int(code, 8)
        return chr(number) if number < 128 else UNKNOWN
    return UNKNOWN if code in "uUcx" else _ESCAPES.get(code, found[0])
