"""Words to the arguments that a program gets, as far as they can be known without running anything."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatchcase

from harness.shell.findings import PIPE, Findings
from harness.shell.globs import escape, expand_braces, expand_glob, is_glob, unescape
from harness.shell.outputs import output_of
from harness.shell.state import State, is_number
from harness.shell.syntax import COMMIT, MAX_LENGTH, NUMBER, UNKNOWN, Node, Piece, Vanishing, Word, known
from harness.shell.variables import SET_BY_THE_LINE

_PARAMETER = re.compile(r"([#!]?)([A-Za-z_]\w*|\d+|[@*#?$!-])(?:\[([^\]]*)\])?(.*)", re.DOTALL | re.ASCII)
_WITH_DEFAULT = re.compile(r"([A-Za-z_]\w*)(:?-\w*)?", re.ASCII)
_TRIMMING = re.compile(r"(##?|%%?)([\w./*?-]+)")
_REPLACING = re.compile(r"(//?)([\w.-]+)(?:/([\w./-]*))?")
_ONLY_NUMBERS = re.compile(f"({COMMIT}|{NUMBER})+")
_LONGEST_EDITED = 500


class Expansion:
    """Expands the words of one command. Expanding may assign variables, so `state` moves on."""

    def __init__(self, state: State, findings: Findings, run: Callable[[Node, State], object]) -> None:
        self.state, self._findings, self._run = state, findings, run

    def fields(self, word: Word) -> list[str]:
        self._findings.spend()
        return [field for each in expand_braces(word, self._findings) for field in self._split(self._home(each))]

    def fields_of_test(self, word: Word) -> list[str]:
        """The user's own environment is trusted not to hold a test's operators, so `[ $CI = 1 ]` needs no quotes."""
        return self.fields([replace(piece, quoted=True) if self._is_inherited(piece) else piece for piece in word])

    def _is_inherited(self, piece: Piece) -> bool:
        found = _WITH_DEFAULT.fullmatch(piece.text) if piece.kind in ("variable", "parameter") else None
        return bool(found and not SET_BY_THE_LINE.fullmatch(found[1]) and self.state.get(found[1]) is None)

    def items(self, array: Piece) -> list[str]:
        return [field for word in array.items for field in self.fields(word)]

    def string(self, word: Word) -> str:
        """As in an assignment or a heredoc: one value, with no splitting and no globs."""
        value = "".join(self._value(piece) for piece in self._home(word))
        return value if len(value) <= MAX_LENGTH else UNKNOWN

    def arithmetic(self, expression: str) -> None:
        """bash evaluates the values of variables here in turn, and runs any $(...) in a subscript that it meets."""
        names = re.findall(r"(?<![\w#])[A-Za-z_]\w*", expression)
        assigns = re.search(r"(?<![=!<>])=(?!=)|<<=|>>=|\+\+|--", expression)
        values = [self.state.get(name) or "0" for name in names]
        if (
            re.search(f"[$`{UNKNOWN}]|{COMMIT}", expression)
            or any(map(SET_BY_THE_LINE.fullmatch, names))
            or not all(map(is_number, values))
        ):
            self._findings.unknown("arithmetic on text that is not a plain number can run commands")
        for name in names if assigns else ():
            self.state = self.state.assign(name, NUMBER)

    def _home(self, word: Word) -> Word:
        if not word or word[0].kind != "text" or word[0].quoted or "~" not in word[0].text:
            return word
        found = re.match(r"([A-Za-z_]\w*=|)~([^/]*)(.*)", word[0].text, re.DOTALL)
        if not found or (not found[3] and len(word) > 1 and (word[1].quoted or word[1].kind != "text")):
            return word
        name = {"": "HOME", "+": "PWD", "-": "OLDPWD"}.get(found[2])
        home = self.state.value(name) if name else os.path.expanduser(f"~{found[2]}")
        home = UNKNOWN if found[2].strip("+-").isdigit() else home
        return [Piece("text", found[1] + home, True), Piece("text", found[3]), *word[1:]]

    def _split(self, word: Word) -> list[str]:
        if all(piece.kind == "text" and (piece.quoted or not re.search(r"[*?\[]", piece.text)) for piece in word):
            return ["".join(piece.text for piece in word)] if word else []
        if items := self._all_items(word):
            return items
        patterns: list[str | None] = [None]
        spills = False
        for piece in word:
            value = self._value(piece)
            if piece.quoted or piece.kind == "text":
                spills |= piece.kind != "text" and "@" in piece.text[:80] and piece.kind in ("variable", "parameter")
                chunks = [escape(value) if piece.quoted else value]
            else:
                value = value if self._splits_plainly(value) else UNKNOWN
                spills |= UNKNOWN in value
                chunks = re.split(r"[ \t\n]+", value)
            for index, chunk in enumerate(chunks):
                patterns += [None] * (index > 0)
                if chunk or piece.quoted:
                    patterns[-1] = (patterns[-1] or "") + chunk
            self._findings.spend(len(chunks) + len(value) // 100)
        fields = [field for pattern in patterns if pattern is not None for field in self._glob(pattern)]
        if not any(piece.quoted for piece in word):
            fields = [Vanishing(field) if _ONLY_NUMBERS.fullmatch(field) else field for field in fields]
        # What is unknown and unquoted may be any number of words.
        return [*fields, UNKNOWN] if spills else fields

    def _splits_plainly(self, value: str) -> bool:
        may_be_extended_glob = "(" in value and "extglob" in self._findings.line
        return self.state.get("IFS") is None and "\\" not in value and not may_be_extended_glob

    def _all_items(self, word: Word) -> list[str]:
        """What a word gives that is just "$@" or "${name[@]}", where that is known."""
        pieces = [piece for piece in word if piece.text or piece.kind != "text"]
        if len(pieces) != 1 or not pieces[0].quoted or pieces[0].kind not in ("variable", "parameter"):
            return []
        found = re.fullmatch(r"@|([A-Za-z_]\w*)\[@\]", pieces[0].text)
        items = self.state.items(found[1] or "@") if found else []
        self._findings.spend(len(items))
        return items

    def _glob(self, pattern: str) -> list[str]:
        if not is_glob(pattern):
            return [unescape(pattern)]
        if not known(self.state.path(pattern)) or self.state.get("GLOBIGNORE") is not None:
            return [UNKNOWN, UNKNOWN]
        return expand_glob(pattern, self.state.cwd, self._findings)

    def _value(self, piece: Piece) -> str:
        if piece.kind == "text":
            return piece.text
        if piece.kind == "variable":
            return NUMBER if piece.text in ("?", "#", "$", "!", "RANDOM") else self.state.value(piece.text)
        if piece.kind == "arithmetic":
            self.arithmetic(self._arithmetic_text(piece.inner))
            return NUMBER
        if piece.kind in ("array", "extglob"):
            self.items(piece)
            self.string(piece.inner)
            return UNKNOWN
        if piece.script is None:
            return self._parameter(piece)
        text = self._findings.text
        self._run(piece.script, self.state)
        self._findings.text = text
        if piece.kind == "process":
            return PIPE
        return UNKNOWN if self._findings.redefines else output_of(piece.script, self.state.cwd)

    def _arithmetic_text(self, word: Word) -> str:
        # $name is checked as the bare name is, which trusts the user's own environment.
        return "".join(
            f" {piece.text.replace(':', ' ')} " if self._is_inherited(piece) else self._value(piece) for piece in word
        )

    def _parameter(self, piece: Piece) -> str:
        self.string(piece.inner)  # for the commands in it
        found = _PARAMETER.fullmatch(piece.text)
        if not found or found[1] == "!" or found[4].startswith("@") or found[4].startswith("["):
            self._findings.unknown(f"${{{piece.text[:40]}}} can run commands. Use a plain variable")
            return UNKNOWN
        sign, name, subscript, rest = found.groups()
        if subscript not in (None, "@", "*"):
            self.arithmetic(re.sub(r"\$(?=[A-Za-z_])", "", subscript))
        if re.match(r":[^-=?+]", rest):
            self.arithmetic(re.sub(r"\$(?=[A-Za-z_])", "", rest))
        value = self.state.value(name) if subscript is None else UNKNOWN
        if rest.startswith(("=", ":=")):
            self.state = self.state.assign(name, UNKNOWN)
        if sign:
            return NUMBER
        if value and known(value) and re.match(r":?[-?]", rest):
            return value
        return _edited(value, rest) if known(value) else UNKNOWN


def _edited(value: str, operation: str) -> str:
    """As in ${name/old/new}, ${name##*/} and ${name%.*}, where the pattern is a plain one."""
    if len(value + operation) > _LONGEST_EDITED or not value.isascii():
        return UNKNOWN
    if found := _REPLACING.fullmatch(operation):
        return value.replace(found[2], found[3] or "", 1 if found[1] == "/" else -1)
    if not (found := _TRIMMING.fullmatch(operation)):
        return UNKNOWN
    sign, pattern = found.groups()
    cuts = [(value[:at], value[at:]) if sign[0] == "#" else (value[at:], value[:at]) for at in range(len(value) + 1)]
    kept = [rest for removed, rest in cuts if fnmatchcase(removed, pattern)]
    return (max if len(sign) == 1 else min)(kept, key=len, default=value)
