"""What a task says of one name in it: whether that is to be removed, renamed, written or only looked at.

A move that loses text takes a bare order, in which every word is known. One word more, as in "remove a.txt from git",
may mean anything.
"""

import re
from collections.abc import Collection, Iterable

from harness.agent.guide.vocabulary import (
    AND,
    COURTESY,
    CUES,
    FILE_NAMING,
    INSIDE,
    INTO,
    KINDS_OF_LINE,
    MOVING,
    NAMING,
    RENAMING,
    REPLACING,
    UNWANTED,
    Work,
)
from harness.agent.guide.wording import QUOTED, Wording, whole_word

_PUNCTUATION = " \r\n\t,;.!?`'\"@/()。，"
_FILE_AS_PLACE = rf"(?:{INSIDE}) (?:\w+ )?\S*\.\w\S*"


def removes_files(wording: Wording, names: Collection[str]) -> bool:
    beside = AND if len(names) > 1 else UNWANTED
    return _is_bare(wording, wording.task, names, CUES[Work.DELETE], beside, FILE_NAMING)


def removes_definition(wording: Wording, path: str, name: str) -> bool:
    return _is_bare(wording, _without_place(wording.task, path), [name], CUES[Work.DELETE], UNWANTED, NAMING)


def removes_line(wording: Wording, path: str, terms: Iterable[str]) -> bool:
    task = _without_place(wording.task, path)
    return _is_bare(wording, task, terms, CUES[Work.DELETE], UNWANTED, KINDS_OF_LINE, NAMING)


def renames_file(wording: Wording, name: str, target: str) -> bool:
    in_order = wording.paths.index(name) < wording.paths.index(target)
    return in_order and _is_bare(wording, wording.task, [name, target], f"{RENAMING}|{MOVING}", FILE_NAMING, INTO)


def replaced_name(task: str) -> str:
    """The `a` of "rename a in b.py to c". Empty if more is said, as in "replace a with c in the heading"."""
    opening = rf"(?:{RENAMING}|{REPLACING}|把|将)(?:\s|{NAMING}|\b(?:word|string|text) ){{0,12}}(?! ?(?:to|with|by) )"
    closing = rf"(?:\s|\(\)|{NAMING}|{_FILE_AS_PLACE}|{RENAMING}|{REPLACING}){{0,12}}(?:{INTO})"
    if not (found := re.search(rf"(?i){opening}(?:{QUOTED}|(\S.{{0,80}}?)){closing}", task)):
        return ""
    rest = re.sub(f"{QUOTED}|{_FILE_AS_PLACE}|{NAMING}", " ", task[found.end() :].lower())
    limited = re.search(rf"(?:{INSIDE}|{INTO}) \S|\b(?:but|only|just|on|at)\b", rest)
    return "" if limited else "".join(found.groups(""))


def overwrites(task: str, path: str) -> bool:
    lead = r"\b(?:overwrite|(?:replace|set|change) the (?:whole |entire )?contents? of)"
    return _follows(task, lead, path, r"\W? (?:with|to)\b")


def gives_value(task: str, name: str) -> bool:
    """As for either name in "set A to 1 and B to 2"."""
    return _follows(task, f"{CUES[Work.CHANGE]}|{AND}|,", name, r"\W?(?: in \S+)? (?:to|=|a|à|auf|para|на) ")


def adds_to(task: str, path: str) -> bool:
    """Not in "add a.txt to git" or "write a summary of a.txt"."""
    as_object = _follows(task, f"(?:{CUES[Work.ADD]}|{CUES[Work.CREATE]})(?: an?)?", path)
    return not (as_object or refers_to(task, path))


def refers_to(task: str, path: str) -> bool:
    """Whether the work is only about it, as in "write a summary of a.txt" or "a script that reads a.txt"."""
    return _follows(task, r"(?<!\bend )(?<!\bbottom )\b(?:of|for|about|from|like|using|(?:that|which) \w+)", path)


def calls_a_file(task: str, word: str) -> bool:
    """For a name with no extension: "a file called notes", "a LICENSE file", "a Dockerfile"."""
    name = re.escape(word)
    if re.fullmatch(r"[A-Z]\w+file", word) or re.search(rf"\bfile,? (?:called|named) \W?{name}\b", task):
        return True
    return bool(re.fullmatch(r"[A-Z_]{5,}", word) and re.search(rf"\bfile {name}\b|\ban? {name} file", task))


def _follows(task: str, lead: str, name: str, then: str = "") -> bool:
    return bool(re.search(rf"(?i)(?:{lead})(?:\W|{NAMING}){{0,12}}{re.escape(name)}{then}", task))


def _without_place(task: str, path: str) -> str:
    file = f"(?:{re.escape(path)}|{re.escape(path.rpartition('/')[2])})"
    return re.sub(rf"(?i)(?:{INSIDE})(?:\W|{FILE_NAMING}){{0,12}}{file}|{file}(?::| ?[里中]的?| ?から)", " ", task)


def _is_bare(wording: Wording, task: str, names: Iterable[str], verbs: str, *others: str) -> bool:
    if wording.asks or not len(wording.work) == len(wording.changes) == 1:
        return False
    for name in sorted(names, key=len, reverse=True):
        task = re.sub(whole_word(name), " ", task, flags=re.IGNORECASE)
    rest, ordered = re.subn(verbs, " ", task.lower())
    return bool(ordered) and not re.sub("|".join([*others, COURTESY]), " ", rest).strip(_PUNCTUATION)
