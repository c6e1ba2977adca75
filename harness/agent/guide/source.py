"""A file that a small model has in view: the lines that its task points at, and its short-hand edits made exact.

Such a model picks well among a few real lines, and badly among all. It garbles indentation and surrounding text.
"""

import re
from dataclasses import dataclass
from itertools import takewhile

from harness.agent.guide.wording import Wording, Work
from harness.events import Json

MOST_LINES = 40
LONGEST_LINE = 300
_DEFINITION = (
    r"\b(?:def|fn|func|function|class|struct|const|let|var|static|define)\s+(?:mut\s+)?([\w$]+)"
    r"|^\s*(?:export\s+)?[\"']?([\w.-]+)[\"']?\s*(?:=(?!=)|:)"
)
_SIGNATURE_WORDS = {"parameter", "parameters", "argument", "arguments", "default", "signature", "docstring", "comment"}


@dataclass
class Source:
    path: str
    lines: list[str]
    whole: bool
    wording: Wording

    def blocks(self) -> list[range]:
        """The definitions that the task names, each with its body."""
        terms = {term.lower() for term in self.wording.terms}
        found: list[range] = []
        for index, line in enumerate(self.lines):
            name = defined_name(line)
            parts = {part.lower() for part in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
            if name and (name.lower() in terms or (parts and parts <= terms)):
                found.append(self._block(index))
        # Of a class and its method, the method is meant.
        return [block for block in found if not any(other.start in block[1:] for other in found)]

    def pointed(self) -> list[int]:
        """The lines that the task names or quotes. To fix a function is to change its body."""
        body_only = {*self.wording.changes} == {Work.CHANGE} and not _SIGNATURE_WORDS & {*self.wording.words}
        named = [index for block in self.blocks() for index in (block[body_only:] or block)]
        quoted = [index for term in self.wording.exact for index in self._holding(term)]
        if any(" " in term for term in self.wording.exact):
            named += quoted
        rare = [index for word in self.wording.words for index in self._holding(word) if len(self._holding(word)) == 1]
        return named or quoted or (rare if self.wording.changes else [])

    def choices(self, narrow: bool) -> list[str]:
        """What `old` may be, without indentation."""
        indexes = self.pointed() if narrow else range(len(self.lines))
        texts = [self.lines[index].strip() for index in indexes]
        if narrow and self.wording.changes == [Work.DELETE] and len(self.wording.terms) == 1:
            texts = ["\n".join(self.lines[block.start : block.stop]).strip() for block in self.blocks()] or texts
        return [text for text in texts if re.search(r"\w", text) and len(text) < LONGEST_LINE][:MOST_LINES]

    def exact_edit(self, arguments: Json) -> Json:
        """The arguments for `edit` that do what the model's say, to whole words and to the very line it chose."""
        old, new = str(arguments.get("old", "")), arguments.get("new")
        if isinstance(added := arguments.get("append"), str):
            return self._edit_to([*self.lines, *added.rstrip("\n").split("\n")])
        if not (old and isinstance(new, str)) or old == new or "hash" in arguments:
            return arguments
        if arguments.get("all") is True:
            after = [re.sub(_whole_word(old), lambda _: new, line) for line in self.lines]
            inside_words = after != [line.replace(old, new) for line in self.lines]
            return self._edit_to(after) if self.whole and inside_words and after != self.lines else arguments
        for index in (*self.pointed(), *range(len(self.lines))):
            if self.lines[index].strip() == old:
                after = [*self.lines[:index], *_indented_like(self.lines[index], new), *self.lines[index + 1 :]]
                if after != "\n".join(self.lines).replace(old, new).split("\n") and after != self.lines:
                    return self._edit_to(after)
                break
        return arguments

    def edited(self, arguments: Json) -> None:
        self.lines = "\n".join(self.lines).replace(str(arguments["old"]), str(arguments["new"])).split("\n")

    def _holding(self, term: str) -> list[int]:
        return [index for index, line in enumerate(self.lines) if term in line and holds(line, term)]

    def _edit_to(self, after: list[str]) -> Json:
        """The changed lines, with as many of their neighbours as it takes to match only once."""
        before, text = self.lines, "\n".join(self.lines)
        head = _alike(before, after)
        tail = _alike(before[head:][::-1], after[head:][::-1])
        while True:
            old, new = before[head : len(before) - tail], after[head : len(after) - tail]
            passage = "\n".join(old)
            if (new and passage.strip() and text.find(passage) == text.rfind(passage)) or not (head or tail):
                return {"path": self.path, "old": passage, "new": "\n".join(new)}
            head, tail = (head - 1, tail) if head else (head, tail - 1)

    def _block(self, start: int) -> range:
        depth = _depth(self.lines[start])
        body = list(takewhile(lambda line: not line.strip() or _depth(line) > depth, self.lines[start + 1 :]))
        end = start + 1 + len(body)
        if any(body) and end < len(self.lines) and re.fullmatch(r"\s*([})\];,]+|end)", self.lines[end]):
            return range(start, end + 1)
        while not self.lines[end - 1].strip():
            end -= 1
        return range(start, end)


def defined_name(line: str) -> str:
    found = re.search(_DEFINITION, line)
    return (found[1] or found[2]) if found else ""


def holds(text: str, term: str) -> bool:
    return bool(re.search(_whole_word(term), text))


def _whole_word(term: str) -> str:
    return rf"(?<![A-Za-z0-9_]){re.escape(term)}(?![A-Za-z0-9_])"


def _indented_like(line: str, new: str) -> list[str]:
    """`new` in place of `line`, ending as that did. Its later lines may be indented from the margin, or from its first."""
    if not new.strip():
        return []
    new, ending = new.strip(), line.rstrip()[-1]
    lost_ending = ending in ",;" and new[-1] not in ",;{}"
    indent, (first, *rest) = line[: _depth(line)], (new + ending * lost_ending).split("\n")
    from_margin = all(later.startswith(indent) for later in rest if later)
    return [indent + first, *(later if from_margin or not later else indent + later for later in rest)]


def _alike(one: list[str], other: list[str]) -> int:
    """How many lines they share at the start."""
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
