"""The pieces of a parsed line, and the limits on one."""

from dataclasses import dataclass, field
from typing import Literal

MAX_LENGTH = 100_000  # characters in a line
MAX_NESTING = 40
MAX_COMMANDS = 2_000
MAX_WORDS = 20_000  # that one word's braces or glob give
MAX_STEPS = 200_000  # words, folder entries and effects in a whole line

# Stand-ins, inside an expanded word, for what only running it would tell. Neither can be typed.
UNKNOWN = "\0"
NUMBER = "\ud800"
COMMIT = f"{NUMBER}f"  # a commit's id, which is no number to arithmetic


def known(text: str) -> bool:
    return UNKNOWN not in text and NUMBER not in text


class Unplaced(str):
    """One of several words, as from a glob, whose order and count may be other than they seem."""


class Vanishing(Unplaced):
    """An unquoted number that is not known. If its command fails and prints nothing, it is no word at all."""


class Everything(Unplaced):
    """A name that a bare `*` gave."""


class BadSyntax(Exception):
    pass


class OverLimit(Exception):
    pass


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise OverLimit(f"it nests more than {MAX_NESTING} deep. Write it more simply")


@dataclass(slots=True)
class Piece:
    """Part of a word. `text` is literal text, a variable's name, or what stands between the brackets."""

    kind: Literal["text", "variable", "parameter", "command", "process", "arithmetic", "array", "extglob"]
    text: str
    quoted: bool = False
    script: "Node | None" = None
    inner: "Word" = field(default_factory=list)
    items: "list[Word]" = field(default_factory=list)  # of an array


Word = list[Piece]


@dataclass(slots=True)
class Redirect:
    descriptor: str  # a number, or {name}
    operator: str
    target: Word  # for a heredoc, its body


@dataclass(slots=True)
class Command:
    """What the grammar sees as one word. A `for` holds its name and values; `words` are only expanded."""

    kind: Literal["simple", "for", "test", "words"] = "simple"
    words: list[Word] = field(default_factory=list)
    redirects: list[Redirect] = field(default_factory=list)
    text: str = ""


@dataclass(slots=True)
class Chain:
    """Nodes, each with the operator that follows it."""

    links: list[tuple["Node", str]]


@dataclass(slots=True)
class Compound:
    kind: Literal["(", "{", "if", "while", "until", "function", "!"]
    parts: list["Node"]
    redirects: Command | None = None


Node = Command | Chain | Compound


def literal(word: Word) -> str | None:
    """The word's text, if it is neither quoted nor expanded."""
    return word[0].text if len(word) == 1 and word[0].kind == "text" and not word[0].quoted else None
