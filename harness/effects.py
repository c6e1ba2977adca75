"""What a call would do, and what the rules say about it. Paths are absolute, with links not yet resolved."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import Literal


class Mode(StrEnum):
    PLAN = "plan"
    DEFAULT = "default"
    ACCEPT_EDITS = "accept-edits"
    AUTO = "auto"
    YOLO = "yolo"


class Decision(IntEnum):
    """Ordered, so that the strictest is the maximum."""

    ALLOW = 0
    ASK = 1
    DENY = 2

    def __str__(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class Run:
    """One command. What cannot be known of a word is spelled as in harness.shell.syntax."""

    argv: tuple[str, ...]
    cwd: str
    text: str
    harmless: bool = False  # it does nothing beyond the reads and edits that are listed beside it
    prefix: tuple[str, ...] = ()  # the assignments and wrappers that were seen through
    taint: str = ""  # a variable that may change what the program does
    carried: bool = False  # another command runs it, and a rule that allows that one covers it
    piped: bool = False  # it takes another command's output

    @property
    def needs_no_rule(self) -> bool:
        return self.harmless and not self.taint


@dataclass(frozen=True)
class Read:
    path: str
    text: str = ""
    recursive: bool = False
    guessed: bool = False  # an operand of a program that may not take it as a file


@dataclass(frozen=True)
class Edit:
    path: str
    text: str = ""
    by_command: bool = False  # as by rm or chmod: the command needs the allow, and the path must only not be barred


@dataclass(frozen=True)
class Reach:
    host: str
    port: int | None = None
    tool: str = ""

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host


@dataclass(frozen=True)
class Use:
    """A call of a tool that rules name: task, remember, web_search, a custom or an MCP tool."""

    tool: str


@dataclass(frozen=True)
class Search:
    """The paths under a folder whose names match every one of some globs."""

    folder: str
    names: tuple[str, ...]


@dataclass(frozen=True)
class Unknown:
    """Something that the analysis could not see through."""

    why: str
    text: str = ""
    kind: Literal["code", "syntax", "limit", "read", "edit"] = "code"  # the last two: which file
    among: Search | None = None  # the file is one of these
    line: str = ""  # the shell text in which the commands that could not be made out may stand


Effect = Run | Read | Edit | Reach | Use | Unknown


@dataclass(frozen=True)
class Part:
    """The judgement of one effect."""

    effect: Effect
    text: str  # the piece of the call that it came from
    decision: Decision
    reason: str
    rule: str | None = None
    source: str | None = None  # "agent.toml:12", "built-in"


@dataclass(frozen=True)
class Verdict:
    """The judgement of a whole call: that of its strictest part."""

    decision: Decision
    reason: str
    rule: str | None = None
    source: str | None = None
    parts: tuple[Part, ...] = ()
    parsed: bool = True


@dataclass(frozen=True)
class Access:
    """What one command gets beyond the rules, from a grant or the user's approval of that very call."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    net: tuple[str, ...] = ()  # as written inside Net(...)
    sockets: tuple[str, ...] = ()
    outside: bool = False
    read_unless_denied: tuple[str, ...] = ()  # unlike a grant, an approval lifts no deny rule
    write_if_asked: tuple[str, ...] = ()  # lifts an ask rule on the path, and nothing else
    git: tuple[str, ...] = ()  # the services of harness's own that its git needs

    def __or__(self, other: "Access") -> "Access":
        return Access(
            self.read + other.read,
            self.write + other.write,
            self.env + other.env,
            self.net + other.net,
            self.sockets + other.sockets,
            self.outside or other.outside,
            self.read_unless_denied + other.read_unless_denied,
            self.write_if_asked + other.write_if_asked,
            self.git + other.git,
        )
