"""A file that a small model has in view: the lines that its task points at, and its short-hand edits made exact.

Such a model picks well among a few real lines, and badly among all. It garbles indentation and surrounding text.
"""

import re
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile

from harness.agent.guide import orders
from harness.agent.guide.vocabulary import Topic, Work
from harness.agent.guide.wording import Wording, whole_word
from harness.events import Json

MOST_LINES = 40
LONGEST_LINE = 300
_DEFINITION = (
    r"\b(?:def|fn|func|function|class|struct|const|let|var|static|define)\s+(?:mut\s+)?([\w$]+)"
    r"|^\s*(?:export\s+)?[\"']?([\w.-]+)[\"']?\s*(?:=(?!=)|:)"
)
_REST_AS_BEFORE = r"(?i)\n\s*(#|//) .*\b(rest of|remains?|unchanged)\b.*\s*\Z"
_PARTICLES = {"to", "is", "get", "of"}
_FUNCTION = r"\b(?:def|fn|func|function|class)\b.*[:{]\s*$"
_STATEMENT = r"(?:#|//).*|[\w.]+\(.*\);?"  # a comment or a call
_SIGNATURE_WORDS = {"parameter", "parameters", "argument", "arguments", "default", "signature", "docstring", "comment"}


@dataclass
class Source:
    path: str
    lines: list[str]
    whole: bool
    wording: Wording
    _tried: set[str] = field(default_factory=set)
    _written: set[str] = field(default_factory=set)

    def blocks(self) -> list[range]:
        """The definitions that the task names, each with its body."""
        terms = {term.lower().removeprefix("test_") for term in self.wording.terms}
        found: list[range] = []
        for index, line in enumerate(self.lines):
            name = defined_name(line)
            parts = {part.lower() for part in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)} - _PARTICLES
            if name and (name.lower() in terms or (parts and parts <= terms)):
                found.append(self._block(index))
        # Of a class and its method, the method is meant.
        return [block for block in found if not any(other.start in block[1:] for other in found)]

    def pointed(self) -> list[int]:
        """The lines that the task names or quotes. To fix a function is to change its body."""
        if re.search(r"\bline \d", self.wording.plain):
            return self._numbered()
        named = [index for block in self.blocks() for index in (block[self._bodies_only() :] or block)]
        quoted = [index for term in self.wording.exact for index in self._holding(term)]
        if any(" " in term for term in self.wording.exact):
            named += quoted
        rare = [index for word in self.wording.words for index in self._holding(word) if len(self._holding(word)) == 1]
        return named or quoted or (rare if self.wording.changes else [])

    def choices(self, narrow: bool) -> list[str]:
        """What `old` may be, without indentation."""
        texts = [self.lines[index].strip() for index in (self.pointed() if narrow else range(len(self.lines)))]
        if not narrow and self._bodies_only() and self.wording.about(Topic.FAULT):
            texts = [text for text in texts if not re.search(_FUNCTION, text)]
        texts = [text for text in texts if re.search(r"\w", text) and len(text) < LONGEST_LINE]
        texts = [text for text in texts if text not in self._tried] or texts
        if not narrow and self.wording.about(Topic.SPELLING):  # left to itself, the model takes the heading
            texts = [text for text in texts if len(re.findall(r"[^\W\d]+", text)) > 2] or texts
        return texts[:MOST_LINES]

    def to_remove(self) -> list[str]:
        """The definitions, or else the lines, that a bare order names. Of any other line a part may have to stay."""
        removes = partial(orders.removes_definition, self.wording, self.path)
        named = [block for block in self.blocks() if removes(defined_name(self.lines[block.start]))]
        # Of a file in part, a definition's end may be out of view.
        passages = ["\n".join(self.lines[each.start : each.stop]).strip() for each in named if self.whole]
        return passages or [line for line in self.choices(narrow=True) if self._goes_whole(line)]

    def values_left(self) -> list[str]:
        lines = [self.lines[block.start] for block in self.blocks() if len(block) == 1]
        named = (line for line in lines if orders.gives_value(self.wording.task, defined_name(line)))
        return [line.strip() for line in named if line not in self._written]

    def exact_edit(self, arguments: Json) -> Json:
        """The arguments for `edit` that do what the model's say, to whole words and to the very line it chose."""
        old, new = str(arguments.get("old", "")), arguments.get("new")
        if not (old and isinstance(new, str)) or old == new or "hash" in arguments:
            return arguments
        if arguments.get("all") is True:
            after = [re.sub(whole_word(old), lambda _: new, line) for line in self.lines]
            inside_words = after != [line.replace(old, new) for line in self.lines]
            return self._edit_to(after) if self.whole and inside_words and after != self.lines else arguments
        index = next((i for i in (*self.pointed(), *range(len(self.lines))) if self.lines[i].strip() == old), None)
        if index is None:
            return arguments
        below = self.lines[index + 1 :]
        after = [*self.lines[:index], *_indented_like(self.lines[index], _without_copy(old, new, below)), *below]
        if after == self.lines:
            return arguments | {"new": old}
        return arguments if "\n".join(after) == "\n".join(self.lines).replace(old, new) else self._edit_to(after)

    def appended(self, content: str) -> Json:
        """The arguments for `edit` that add `content` at the end. The model may have copied the file before it."""
        added = re.sub(_REST_AS_BEFORE, "", content).rstrip("\n").split("\n")
        added = added[len(self.lines) :] if _alike(added, self.lines) == len(self.lines) < len(added) else added
        gap = [""] if re.search(_FUNCTION, added[0]) and self.lines[-1].strip() else []
        return self._edit_to([*self.lines, *gap, *added])

    def edited(self, old: str, new: str) -> None:
        if old == new:  # the model found nothing to change there, so other lines come first from now on
            self._tried.add(old)
        before, self.lines = self.lines, "\n".join(self.lines).replace(old, new).split("\n")
        self._written |= {*self.lines} - {*before}

    def _goes_whole(self, line: str) -> bool:
        terms = [term for term in self.wording.terms if holds(line.lower(), term.lower())]
        fully_named = {*re.findall(r"\w+", line.lower())} <= {*re.findall(r"\w+", " ".join(terms).lower())}
        first_word = re.findall(r"\w+", line)[0]
        by_its_head = re.fullmatch(_STATEMENT, line) and first_word in terms
        is_unit = fully_named or by_its_head or self.wording.about(Topic.LINES)
        numbers = [str(index + 1) for index in self._numbered()]
        return bool(is_unit) and orders.removes_line(self.wording, self.path, [*terms, *numbers])

    def _numbered(self) -> list[int]:
        numbers = map(int, re.findall(r"\bline (\d{1,9})\b", self.wording.plain))
        return [number - 1 for number in numbers if self.whole and 0 < number <= len(self.lines)]

    def _bodies_only(self) -> bool:
        return {*self.wording.changes} == {Work.CHANGE} and not _SIGNATURE_WORDS & {*self.wording.words}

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
    return bool(re.search(whole_word(term), text))


def _without_copy(old: str, new: str, below: list[str]) -> str:
    """The model may go on to copy the lines below `old`. A bracket that closes one of its own is no copy."""
    lines = new.strip().split("\n")
    put, there = [line.strip() for line in lines], [line.strip() for line in below[: len(lines)]]
    cuts = ["\n".join(lines[:end]) for end in range(1, len(put) + 1) if put[end:] == there[: len(put) - end]]
    return next((cut for cut in cuts if _left_open(cut) == _left_open(old)), cuts[0])


def _left_open(code: str) -> int:
    return sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))


def _indented_like(line: str, new: str) -> list[str]:
    """`new` in place of `line`, ending as that did. Later lines may be indented from the margin or from the first."""
    if not new.strip():
        return []
    new, ending = new.strip(), line.rstrip()[-1]
    lost_ending = ending in ",;" and new[-1] not in ",;{}" and new + ending != line.strip()
    indent, (first, *rest) = line[: _depth(line)], (new + ending * lost_ending).split("\n")
    from_margin = all(later.startswith(indent) for later in rest if later)
    return [indent + first, *(later if from_margin or not later else indent + later for later in rest)]


def _alike(one: list[str], other: list[str]) -> int:
    """How many lines they share at the start."""
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
