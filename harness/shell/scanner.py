"""Splitting a line into commands and the operators and reserved words between them."""

import re

from harness.shell.grammar import Token, build
from harness.shell.syntax import (
    MAX_COMMANDS,
    BadSyntax,
    Command,
    Node,
    OverLimit,
    Piece,
    Redirect,
    Word,
    check_nesting,
    literal,
)
from harness.shell.words import WordReader

_BLANK = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_OPERATOR = re.compile(r";;&|;;|;&|&&|\|\||\|&|&(?!>)|[;|()\n]")
_REDIRECT = re.compile(r"([0-9]*|\{[A-Za-z_][A-Za-z0-9_]*\})(<<<|<<-|<<|<>|<&|>>|>&|>\||[<>](?!\())|()(&>>?)")
_RESERVED = re.compile(
    r"(?:if|then|elif|else|fi|while|until|do|done|for|select|case|esac|function|coproc|time(?: +-p)?(?: +--)?"
    r"|[{}!]|\[\[)(?=[ \t\n;&|()<>]|\Z)"
)
_EMPTY_BRACKETS = re.compile(r"[ \t]*\([ \t]*\)")
_TEST_OPERATOR = re.compile(r"&&|[|()\n]|[<>](?!\()")
_ASSIGNED = re.compile(r"[A-Za-z_]\w*\+?=")
_COPROC_NAME = re.compile(r"[ \t]+([A-Za-z_]\w*)[ \t]+(?=\(|(\{|\[\[|if|while|until|for|select|case)\s)", re.ASCII)
_EXTENDED_GLOB = re.compile(r"(?<=[?*+@!])\(")
_CLOSERS = ("fi", "done", "}", ")")


class Scanner(WordReader):
    def __init__(self, text: str, depth: int, extglob: bool, commands: list[Command] | None = None) -> None:
        super().__init__(text, depth, extglob)
        self.commands = [] if commands is None else commands  # all that were read, even if the line is broken
        self._heredocs: list[tuple[Redirect, str, bool]] = []

    def reader(self, text: str) -> "Scanner":
        return Scanner(text, self.depth + 1, self.extglob, self.commands)

    def script(self, closed: bool = False) -> Node:
        outer, self._heredocs, depth = self._heredocs, [], self.depth
        tokens: list[Token] = []
        opened: list[str] = []
        while True:
            self.depth = depth + 1 + len(opened)
            check_nesting(self.depth)
            if not self._skip_blanks():
                if closed:
                    raise BadSyntax("a closing ) is missing")
                break
            if closed and self.text[self.at] == ")" and "(" not in opened:
                self.at += 1
                if self._heredocs:
                    raise BadSyntax("a heredoc's text must stand inside its $(...)")
                break
            self._token(tokens, opened)
        self._heredocs, self.depth = outer, depth
        return build(tokens)

    def _skip_blanks(self, newlines: bool = False) -> bool:
        """Whether any text is left."""
        self._eat(_BLANK)
        while newlines and self.text.startswith("\n", self.at):
            self.at += 1
            self._read_heredocs()
            self._eat(_BLANK)
        return self.at < len(self.text)

    def _eat(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self.at)
        self.at = found.end() if found else self.at
        return found[0] if found else ""

    def _token(self, tokens: list[Token], opened: list[str]) -> None:
        start = self.at
        if self.text.startswith("(\\\n(", max(0, start - 3)) or self.text.startswith("(\\\n(", start):
            raise BadSyntax("a line is continued in the middle of ((")
        self._refuse_negated_glob()
        if self.text.startswith("((", start) and (command := self._arithmetic_command()):
            tokens.append(self._rest(command, start))
            return
        token = self._eat(_OPERATOR) or self._eat(_RESERVED)
        if token == "\n":
            self._read_heredocs()
        if not token:
            self._simple(tokens)
        elif token in (";;", ";&", ";;&", "esac"):
            if opened[-1:] != ["case"]:
                raise BadSyntax(f"{token} stands outside a case")
            self.at = start if token == "esac" else self.at
            self._case_clause(tokens, opened)
        elif token == "case":
            self._case(tokens, opened)
        elif token in ("for", "select"):
            tokens += ["while", self._for()]
        elif token == "[[":
            tokens.append(self._rest(self._test(), start))
        elif token == "function":
            name = Command("words", [self._required_word()])
            self._eat(_EMPTY_BRACKETS)
            tokens += [name, "()"]
        elif token == "coproc":
            tokens += self._coproc()
        elif token.startswith("time") and tokens[-1:] in (["|"], ["|&"]):
            self.at = start
            self._simple(tokens)
        elif not token.startswith("time"):
            tokens.append(token)
            if token in ("if", "do", "{", "("):
                opened.append(token)
            elif token in _CLOSERS:
                self._close(tokens, opened)

    def _refuse_negated_glob(self) -> None:
        if self.extglob and self.text.startswith("!(", self.at):
            raise BadSyntax("with extglob, !( may start a glob or a group. Put a space after the !")

    def _coproc(self) -> list[Token]:
        """It sets two variables, and its command runs as if at the end of a pipe."""
        found = _COPROC_NAME.match(self.text, self.at)
        name, self.at = (found[1], found.end()) if found else ("COPROC", self.at)
        self.only_bash = True
        variables = [[Piece("text", f"{each}="), Piece("array", "")] for each in (name, f"{name}_PID")]
        return [Command("simple", variables, text="coproc"), "&&", Command("words"), "|"]

    def _close(self, tokens: list[Token], opened: list[str]) -> None:
        if not opened:
            raise BadSyntax(f"{tokens[-1]} closes nothing")
        opened.pop()
        if (redirects := self._rest(Command("words"), self.at)).redirects:
            tokens += [">", redirects]

    def _required_word(self) -> Word:
        self._skip_blanks()
        if not (word := self.word()):
            raise BadSyntax("a word is missing")
        return word

    def _simple(self, tokens: list[Token]) -> None:
        command, start = Command(), self.at
        self.commands.append(command)
        if len(self.commands) > MAX_COMMANDS:
            raise OverLimit(f"it holds more than {MAX_COMMANDS} commands. Put them in a script")
        while self._rest(command, start) and (word := self.word()):
            command.words.append(word)
            if self.text.startswith(("<", ">"), self.at) and re.match(r"\{\w+[\[}]", word[0].text):
                raise BadSyntax("only a plain name may stand in {name}>")
            if len(command.words) == 1 and literal(word) in ("!", "[[", "coproc", "function"):
                raise BadSyntax(f"{literal(word)} is out of place")
            if self.text.startswith("(", self.at) and _ASSIGNED.fullmatch(literal(word) or ""):
                word.append(self._array())
        command.text = self.text[start : self.at].strip()
        if _EXTENDED_GLOB.match(self.text, self.at):
            raise BadSyntax("an extended glob needs `shopt -s extglob` on a line before it")
        if len(command.words) == 1 and not command.redirects and self._eat(_EMPTY_BRACKETS):
            command.kind = "words"
            tokens += [command, "()"]
        elif self.at == start:
            raise BadSyntax(f"{self.text[start]} is out of place")
        else:
            tokens.append(command)

    def _array(self) -> Piece:
        self.at += 1
        items: list[Word] = []
        while self._skip_blanks(newlines=True) and self.text[self.at] != ")":
            if self.text[self.at] == "[":
                raise BadSyntax("array subscripts are not supported")
            items.append(self._required_word())
        if not self._eat(re.compile(r"\)(?![^ \t\n;&|)])")):
            raise BadSyntax("an array must end with ) and a space")
        self.only_bash = True
        return Piece("array", "", True, items=items)

    def _rest(self, command: Command, start: int) -> Command:
        """Add the redirections that come next."""
        while self._skip_blanks() and (found := _REDIRECT.match(self.text, self.at)):
            self.at = found.end()
            if self.text.startswith("\\\n", self.at):
                raise BadSyntax("a line is continued in the middle of a redirection")
            self.only_bash |= found[0].startswith(("&", "{"))
            redirect = Redirect(found[1] or "", found[2] or found[4], self._required_word())
            command.redirects.append(redirect)
            if redirect.operator in ("<<", "<<-"):
                if any(piece.kind != "text" or "\0" in piece.text for piece in redirect.target):
                    raise BadSyntax("a heredoc's end marker must be plain text")
                marker = "".join(piece.text for piece in redirect.target)
                self._heredocs.append((redirect, marker, any(piece.quoted for piece in redirect.target)))
                redirect.target = []
        if command.kind != "simple":
            command.text = self.text[start : self.at].strip()
        return command

    def _read_heredocs(self) -> None:
        pending, self._heredocs = self._heredocs, []
        for redirect, marker, quoted in pending:
            line_pattern = re.compile(r"[^\n]*" if quoted else r"(?>(?:[^\n\\]|\\.?)*)", re.DOTALL)
            lines = []
            while self.at < len(self.text):
                line = self._eat(line_pattern)
                self.at = min(self.at + 1, len(self.text))
                line = line if quoted else line.replace("\\\n", "")
                line = line.lstrip("\t") if redirect.operator == "<<-" else line
                if line == marker:
                    break
                # Inside $(...), bash also ends a heredoc at such a line, and runs the rest.
                if self.depth > 1 and line.startswith(marker) and ")" in line[len(marker) :]:
                    raise BadSyntax(f"{marker} must stand alone on its line")
                lines.append(f"{line}\n")
            body = "".join(lines)
            redirect.target = [Piece("text", body, True)] if quoted else self.reader(body).until("")

    def _arithmetic_command(self) -> Command | None:
        self.at += 2
        if piece := self.arithmetic():
            self.only_bash = True
            return Command("words", [[piece]])
        self.at -= 2
        return None

    def _test(self) -> Command:
        command, self.only_bash = Command("test"), True
        while self._skip_blanks(newlines=True):
            if self._eat(_TEST_OPERATOR):
                continue
            self._refuse_negated_glob()
            word = self._required_word()
            if literal(word) == "]]":
                return command
            command.words.append(word)
        raise BadSyntax("a closing ]] is missing")

    def _for(self) -> Command:
        self._skip_blanks()
        start = self.at
        if not (self.text.startswith("((", start) and (command := self._arithmetic_command())):
            command = Command("for", [self._required_word()])
            self._skip_blanks(newlines=True)
            if self._eat(re.compile(r"in(?=[\s;])")):
                while self._skip_blanks() and (word := self.word()):
                    command.words.append(word)
            else:
                command.words.append([Piece("variable", "@", True)])
        command.text = f"for {self.text[start : self.at].strip()}"
        return command

    # bashlex has no `case`, so it is given as an `if` with a branch for each clause.
    def _case(self, tokens: list[Token], opened: list[str]) -> None:
        subject = Command("words", [self._required_word()], text="case")
        self._skip_blanks(newlines=True)
        if literal(self.word()) != "in":
            raise BadSyntax("case needs `in`")
        opened.append("case")
        tokens += ["{", subject]
        self._case_clause(tokens, opened, first=True)

    def _case_clause(self, tokens: list[Token], opened: list[str], first: bool = False) -> None:
        tokens += ["\n"] if first else ["\n", "fi", "\n"]
        self._skip_blanks(newlines=True)
        if self._eat(re.compile(r"esac(?![^\s;&|()<>])")):
            tokens.append("}")
            self._close(tokens, opened)
            return
        self._eat(re.compile(r"\("))
        patterns = Command("words", [self._required_word()], text="case")
        while self._skip_blanks() and self._eat(re.compile(r"\|")):
            patterns.words.append(self._required_word())
        if not self._eat(re.compile(r"\)")):
            raise BadSyntax("a case pattern needs its )")
        tokens += ["if", patterns, "\n", "then", Command("words"), "\n"]
