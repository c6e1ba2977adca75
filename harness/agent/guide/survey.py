"""Finds the files that a task is about, so that a small model starts with them in view. It looks through the gate."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate

from harness.agent.attachments import Page, found_rows, listing, read_page
from harness.agent.guide.orders import calls_a_file
from harness.agent.guide.source import Source, defined_name, holds
from harness.agent.guide.vocabulary import Topic, Work
from harness.agent.guide.wording import Wording
from harness.gate import Gate
from harness.tools.base import RESULT_LIMIT

MOST_TERMS = 6  # each costs a search of the tree
MOST_FILES = 3
ROOM = 1800  # characters of files: about ten seconds of reading on a CPU
LINES_ABOVE = 3
COMPLETE_LISTING = 300  # files; glob may have cut a longer list
ENDINGS = {"python": "py", "javascript": "js", "typescript": "ts", "markdown": "md", "text": "txt", "rust": "rs"}


class Survey:
    def __init__(self, gate: Gate, wording: Wording) -> None:
        self._gate, self._wording = gate, wording
        self.files = found_rows(gate, "glob", {})
        self.named = list(dict.fromkeys(path for word in wording.paths for path in self._files_called(word)))
        self.new_paths = [
            word
            for word in wording.paths
            if (re.search(r"\w\.[A-Za-z]\w*$|^\.[a-z]{3}", word) or calls_a_file(wording.task, word))
            and not (self._files_called(word) or self.exists(word))
        ]

    def exists(self, path: str) -> bool:
        return os.path.lexists(self._gate.workspace.absolute(path))

    def certain_files(self) -> dict[str, str]:
        """Each word of the task that can only mean one file, and that file."""
        found = {word: paths[0] for word in self._wording.paths if len(paths := self._files_called(word)) == 1}
        complete = len(self.files) < COMPLETE_LISTING
        return {word: path for word, path in found.items() if word == path or (complete and path.endswith(f"/{word}"))}

    def relevant(self) -> list[str]:
        """The files that the task names; or else, or if it names only tests, those that hold its rarest words."""
        if any(not (is_test(path) and self._wording.changes) for path in self.named):
            return self.named[:MOST_FILES]
        scores = self._scores()
        least = max(scores.values(), default=0) * 0.6
        found = [*self.named, *sorted((path for path in scores if scores[path] >= least), key=lambda p: -scores[p])]
        if not found and self._wording.about(Topic.TESTS):
            found = list(filter(is_test, self.files))[: MOST_FILES - 1]
        if self._wording.changes and found and all(map(is_test, found)):
            found += self._tested_by(found[0])
        return list(dict.fromkeys(found))[:MOST_FILES]

    def of_named_kind(self) -> list[str]:
        """A section that lists and counts the files of a kind that the task names, as in "the Python files"."""
        kind = re.search(r"(\w+) files", self._wording.task.lower())
        ending = f".{ENDINGS.get(kind[1], kind[1])}" if kind else None
        paths = [path for path in self.files if ending and path.endswith(ending)]
        complete = paths and len(self.files) < COMPLETE_LISTING
        return [f"{len(paths)} {ending} {listing(paths)[0]}"] if complete else []

    def holders(self) -> list[str]:
        """For each of the task's terms that only a few files hold, a section that names them."""
        terms = self._wording.terms[:MOST_TERMS]
        found = {term: dict.fromkeys(hit[0] for hit in self.matches(self._search_for(term))) for term in terms}
        return [f"{term} occurs in: {', '.join(paths)}" for term, paths in found.items() if 0 < len(paths) <= 10]

    def files_holding(self, name: str) -> list[str]:
        return list(dict.fromkeys(path for path, _, text in self.matches(_escaped(name)) if holds(text, name)))

    def look_at(self, paths: Sequence[str]) -> Iterator[tuple[Source, Page]]:
        """Each file as far as it is known, and the part of it to show."""
        room = ROOM
        for index, path in enumerate(paths):
            # What is only scouted must not count as read by the model.
            with self._gate.narrowed():
                scouted = read_page(self._gate, path, RESULT_LIMIT)
                if scouted and not scouted.whole:
                    scouted = read_page(self._gate, path, RESULT_LIMIT, offset=self._first_mention(path))
            if scouted:
                source = Source(path, scouted.rows, scouted.whole, self._wording)
                part = self._part_to_show(source, room // (len(paths) - index))
                if page := read_page(self._gate, path, 2 * ROOM, offset=scouted.first + part.start, limit=len(part)):
                    room -= len(page.text)
                    yield source, page

    def matches(self, pattern: str, path: str = ".") -> list[tuple[str, int, str]]:
        rows = found_rows(self._gate, "grep", {"pattern": pattern, "path": path})
        return [(row[1], int(row[2]), row[3]) for text in rows if (row := re.fullmatch(r"(.+?):(\d+):(.*)", text))]

    def _part_to_show(self, source: Source, room: int) -> range:
        """A function is fixed more often when it is shown alone."""
        blocks, start, end = source.blocks(), 0, len(source.lines)
        if {*self._wording.changes} == {Work.CHANGE} and len(blocks) == 1 and len(blocks[0]) > 1:
            start, end = blocks[0].start, blocks[0].stop
        elif sum(map(len, source.lines)) > room:
            words = [word.lower() for word in self._wording.words]
            counts = [sum(word in line.lower() for word in words) for line in source.lines]
            start = max(0, (source.pointed() or [counts.index(max(counts))])[0] - LINES_ABOVE)
        sizes = accumulate(len(line) + 1 for line in source.lines[start:end])
        return range(start, start + max(1, sum(size <= room for size in sizes)))

    def _first_mention(self, path: str) -> int:
        for term in self._wording.terms[:MOST_TERMS]:
            if hits := self.matches(self._search_for(term), path):
                return max(1, next((hit for hit in hits if _defines(hit[2], term)), hits[0])[1] - LINES_ABOVE)
        return 1

    def _scores(self) -> dict[str, float]:
        scores: dict[str, float] = defaultdict(float)
        for term in [term for term in self._wording.terms if len(term) > 1][:MOST_TERMS]:
            pattern = self._search_for(term)
            hits = self.matches(pattern)
            holders = dict.fromkeys(path for path, _, _ in hits)
            definers = {path for path, _, text in hits if _defines(text, term)}
            weight = 3 if term in self._wording.exact and not term.isdigit() else 1
            for path in holders:
                scores[path] += weight * (2 if path in definers else 1) / len(holders)
            titled = [path for path in self.files if re.search(pattern, os.path.basename(path).lower())]
            for path in titled:
                scores[path] += 1 / len(titled)
        return scores

    def _search_for(self, term: str) -> str:
        """In lower case, which makes grep ignore case, and without the ending of a plain word."""
        stem = term if term in self._wording.exact else term[: max(5, len(term) - 3)]
        return r"(\b|_)" + _escaped(stem.lower())

    def _tested_by(self, test: str) -> list[str]:
        imports = " ".join(text for _, _, text in self.matches(r"\b(import|require|use)\b", test))
        names = {*re.findall(r"\w+", imports), _stem(test).removeprefix("test_").removesuffix("_test")}
        return [path for path in self.files if not is_test(path) and _stem(path) in names]

    def _files_called(self, word: str) -> list[str]:
        if "." not in word and "/" not in word:
            tops = (path for path in self.files if "/" not in path and not path.islower())
            return [path for path in tops if word == _stem(path) or word.lower() == _stem(path).lower() == "readme"]
        if os.path.isfile(self._gate.workspace.absolute(word)):
            return [word]
        return [path for path in self.files if f"/{path.lower()}".endswith(f"/{word.lower()}")]


def is_test(path: str) -> bool:
    return bool(re.search(r"(^|/)(tests?/|test[_.-])|[_.](test|spec)\.", path))


def _escaped(text: str) -> str:
    """For ripgrep, which refuses some of what re.escape writes."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


def _defines(line: str, term: str) -> bool:
    return term.lower() in defined_name(line).lower()


def _stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]
