"""What the words of a task tell: the kind of work, and the names to look for. Unknown wording narrows nothing."""

import re
from dataclasses import dataclass
from itertools import takewhile

from harness.agent.guide.vocabulary import AND, COURTESY, CUES, FILLER, HEDGE, INSIDE, QUESTION, UNSPACED, Topic, Work

LONGEST_TASK = 2000  # characters; a longer one holds a pasted log or a specification
QUOTED = r"`([^`\n]+)`|\"([^\"\n]+)\"|(?<!\w)'([^'\n]+)'(?!\w)|[“«「]([^”»」\n]+)[”»」]"
_PATH = r"[A-Za-z0-9_./-]*[A-Za-z0-9_]"
_CLAUSE_END = rf"[,;:.!?](?:\s|$)|[\n，。？]|(?:{AND}|\bthen|\bbut)\s"
_ORDER_OPENING = rf"(?:\W*(?:{INSIDE}) (?:the \w+|§))?(?:\W|{COURTESY})*"
# As in "update me", "add up" and "add is wrong".
_NO_ORDER_AFTER = r" (?:me|us|up|sure|§ executable|is|was|has|does|should|returns|gives|fails)\b"
_ARTICLE_BEFORE = r"\b(?:the|a|an|my|function|method|of|in) $"
_FIX_IT = r"\b(?:fix|correct|repair) (?:it|that|this|them)\b"
_WISH = r"\b(?:should|must|(?<!\bi )(?<!\bwe )needs? to)\b"


@dataclass(frozen=True)
class Wording:
    task: str
    plain: str  # in lower case, with § for what is quoted, or looks like code or a path
    work: tuple[Work, ...]  # one for each clause that asks for something
    hedged: bool  # it may not be meant as it reads
    paths: tuple[str, ...]  # whatever could be a file's name
    exact: tuple[str, ...]  # quoted text, numbers, and words that look like code
    words: tuple[str, ...]  # the other words that say something

    @property
    def changes(self) -> list[Work]:
        return [work for work in self.work if work not in (Work.ASK, Work.RUN)]

    @property
    def asks(self) -> bool:
        """Whether it has a question mark, other than that of "could you...?"."""
        polite = re.fullmatch(r"\W*(?:can|could|would|will) you\b[^?]*\?", self.plain)
        return bool(re.search(r"[?？]", self.plain)) and not polite

    @property
    def order(self) -> Work | None:
        """The kind of change, if the task plainly orders one kind and asks nothing."""
        one_kind = len({*self.work} - {Work.RUN}) == 1
        return self.changes[0] if self.changes and one_kind and not (self.hedged or self.asks) else None

    @property
    def parts(self) -> int:
        """How many changes it may take, as for "fix A and B"."""
        return max(len(self.changes), 1 + len(re.findall(AND, self.plain)) - self.work.count(Work.RUN))

    @property
    def terms(self) -> tuple[str, ...]:
        return self.exact + self.words

    @property
    def first_term(self) -> str:
        return min(self.terms, key=lambda term: (self.task.find(term), -len(term)), default="")

    @property
    def runs(self) -> bool:
        """Whether the task cannot be done without running something."""
        asks_outcome = not self.changes and self.about(Topic.TESTS) and self.about(Topic.OUTCOME)
        return (Work.RUN in self.work or asks_outcome) and not self.hedged

    def about(self, topic: Topic) -> bool:
        literal = topic in (Topic.TESTS, Topic.COMMAND)
        return bool(re.search(topic.value, self.task if literal else self.plain, re.IGNORECASE))


def whole_word(term: str) -> str:
    return rf"(?<![A-Za-z0-9_]){re.escape(term)}(?![A-Za-z0-9_])"


def read_wording(task: str) -> Wording:
    hedged, task = len(task.strip()) > LONGEST_TASK, task.strip()[:LONGEST_TASK].replace("’", "'")
    plain = re.sub(rf"{QUOTED}|[\w/-]*[./_][A-Za-z][\w./-]*|\w+\(", " § ", task, flags=re.ASCII)
    plain = re.sub(" +", " ", plain.lower())
    clauses = re.split(_CLAUSE_END, plain)
    work = tuple(filter(None, map(_work_of, clauses)))
    if Work.CHANGE in work and re.search(_FIX_IT, plain):  # what comes before describes the fault
        work = tuple(dict.fromkeys(each if each == Work.RUN else Work.CHANGE for each in work))
    elif not work and task.endswith(("?", "？")):
        work = () if re.search(r"\b(you|we)\b", plain) else (Work.ASK,)
    elif {*work} <= {Work.ASK, Work.RUN} and not _asks_outright(plain) and _states_a_wish(clauses):
        work, hedged = (Work.CHANGE, Work.RUN) if Work.RUN in work else (Work.CHANGE,), True
    hedged = hedged or bool(re.search(HEDGE, plain)) or _is_labelled(plain)
    paths = [path.removeprefix("./") for path in re.findall(_PATH, task) if path not in ("e.g", "i.e")]
    exact, words = _terms(re.sub(r"[\w/-]*\.[A-Za-z][\w./-]*", " ", task, flags=re.ASCII))
    return Wording(task, plain, work, hedged, _each_once(paths), _each_once(exact), _each_once(words))


def _work_of(clause: str) -> Work | None:
    """The first cue decides: "what is it set to" asks, and "write a file which..." creates."""
    if re.search(QUESTION, clause):
        return Work.ASK
    cues = [(found, work) for work in Work for found in re.finditer(CUES[work], clause)]
    for found, work in sorted(cues, key=lambda cue: cue[0].start()):
        before, after = clause[: found.start()], clause[found.end() :]
        if work == Work.ASK and not re.search(_ARTICLE_BEFORE, before):
            return work
        opens = found[0] >= UNSPACED or re.fullmatch(_ORDER_OPENING, before)  # "I might delete it" is no order
        if work != Work.ASK and opens and not re.match(_NO_ORDER_AFTER, after):
            return work
    return None


def _is_labelled(plain: str) -> bool:
    """As in "commit message: fix the limit", which only quotes an order."""
    label = re.match(r"([\w ]+):\s", plain)
    return bool(label and not _work_of(label[1]))


def _asks_outright(plain: str) -> bool:
    return "?" in plain or _work_of(" ".join(plain.split()[:2])) == Work.ASK


def _states_a_wish(clauses: list[str]) -> bool:
    """Ahead of any order to run: in "run the tests, they should pass" it is only an expectation."""
    return any(re.search(_WISH, clause) for clause in takewhile(lambda each: _work_of(each) != Work.RUN, clauses))


def _terms(prose: str) -> tuple[list[str], list[str]]:
    exact = [text for groups in re.findall(QUOTED, prose) if (text := "".join(groups).strip())]
    words: list[str] = []
    for found in re.finditer(r"\d+(?:\.\d+)+|[^\W\u2e80-\ud7ff]+", prose):
        word, before, after = found[0], prose[: found.start()], prose[found.end() :]
        if re.search(r"[_\d]|.[A-Z]", word) or after.startswith("("):
            exact.append(word)
        elif len(word) > 1 and word.lower() not in FILLER and not _is_verb(word.lower(), before.lower(), after):
            starts_sentence = before.rstrip()[-1:] in ".!?¿"
            (exact if word[0].isupper() and not starts_sentence else words).append(word)
    return exact, words


def _is_verb(word: str, before: str, after: str) -> bool:
    """Not in "the add function", "the debug print" or "add is wrong"."""
    is_noun = re.search(rf"{_ARTICLE_BEFORE}|\bthe \w+ $", before[-30:]) or re.match(_NO_ORDER_AFTER, after)
    return bool(_work_of(word)) and not is_noun


def _each_once(items: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))
