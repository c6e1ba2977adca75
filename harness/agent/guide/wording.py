"""What the words of a task tell: the kind of work, and the names to look for. Unknown wording narrows nothing."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from itertools import takewhile


class Work(Enum):
    ASK = auto()
    RUN = auto()
    CREATE = auto()
    ADD = auto()
    DELETE = auto()
    RENAME = auto()
    CHANGE = auto()


class Topic(Enum):
    TESTS = r"(?<![a-z])(unit|py)?test|prueba|тест|测试|テスト|테스트"
    OUTCOME = r"\b(pas[as]|fail|fall|green|succe|work|échou|besteh|проход)|通过|通り"
    COMMAND = r"\b(python3?|node|sh|bash) (-|\S+\.\w)|\bpytest\b|\b(npm|cargo|go|make) test"
    SEVERAL = r"\b(and|y|e|et|und|и)\b|和"
    FAULT = r"\b(bug|wrong|broken|fail|pass|error|incorrect)"
    SPELLING = r"\b(typo|spell|misspel|tipogr|frappe|refuso|orto|ortho|errata|tippf|rechtschr|опечат)|拼写|错别字|誤字"
    MAKING = r"^\W*(please )?make\b"
    LINES = r"\b(lines?|línea|linha|ligne|riga|zeile|regel|lini[ęa]|строк)|行|줄"
    EXCEPTION = (
        r"\b(except|keep|other than|unless|if|apart from|after|once|when|until|not|nicht|niet|pas)\b"
        r"|不|别|別|ない|마|말|^(?!.*\byou\b).*[?？]"
    )
    FILES = r"\b(files|archivos|arquivos|fichiers|dateien|файл(ы|ов))\b"
    MOVING = r"\b(copy|duplicate|move|executable)\b"
    CONTENTS = r"\boverwrite\b|\b(replace|set|change) the (whole |entire )?contents?\b"
    PART_OF_LINE = r"\b(words?|arguments?|param\w*|flags?|options?|extra|trailing|spaces?|prefix|suffix|dependency)\b"
    PLACE = r"\b(top|start|beginning|first|last line|before|after|above|below|under|inside|import|docstring|param|arg)"


_LITERAL = (Topic.TESTS, Topic.COMMAND)

# English, Spanish, Portuguese, Italian, French, German, Dutch, Polish, Russian, Chinese, Japanese and Korean.
# A * stands for any ending, and a dot for a space.
_CUES = {
    Work.ASK: "what* which where who whose when why how tell explain describe summar* show list count report "
    "give.me name.the check find search look.up read print "
    "qué cuál* cuánt* dónde quién cómo dime qual quale quanto* quanta* quanti quante onde quem dove "
    "quel quels quelle* combien où pourquoi welch* wie wieviel* wo wer warum welk* hoeveel waar jak* ile gdzie "
    "что как* сколько где кто почему 什么 多少 哪 几 吗 何 いくつ どこ どの 教えて 무엇 몇 어디 얼마",
    Work.RUN: "run execute ejecut* executa* rode esegui exécut* lance führe starte uruchom запусти* выполни* "
    "运行 执行 実行 실행",
    Work.CREATE: "create write generate put save crea crear crie cria criar escrib* escrev* scrivi crée* écri* "
    "erstell* schreib* maak utwórz созда* напиши* 创建 新建 作成 作って 만들 생성",
    Work.ADD: "add append insert añad* agreg* adicion* aggiungi ajout* füge ergänz* voeg dodaj добав* 添加 追加 추가",
    Work.DELETE: "delete remove drop erase rid elimin* borra* apag* exclu* remova cancella rimuovi supprim* efface* "
    "lösch* entfern* verwijder usuń удали* 删 削除 삭제",
    Work.RENAME: "rename move replace change.the.name "
    "renombr* renome* rinomin* renomm* reemplaz* substitu* sostitu* remplac* "
    "benenne umbenenn* ersetz* hernoem переимен* замени* 重命名 改名 替换 置換",
    Work.CHANGE: "fix correct repair change set update edit modify make bump raise increase lower decrease reduce "
    "enable disable turn switch implement copy overwrite uncomment rewrite "
    "cambi* corrig* corrij* corregg* arregl* actualiz* atualiz* modifi* mude "
    "muda altere imposta changez mets änder* setze korrigier* beheb* wijzig zmień popraw измени* исправ* поменя* "
    "установи* 改 修复 设 変更 修正 直して 변경 수정 바꿔",
}
_FILLER = """a about according after again all also an and any anything are as at be been before but by called can code
containing contains could currently defined did do does everywhere file files find folder for from function functions
give gives has have here in instead into is it its know let line lines look many me method mistake much my name named
need new no not now of on one only or our please project return returns say says should so some spelling text than that
the their them then there these they this to typo typos bug up us use used value want was we were whether will with
would you your python class variable constant word string key field every occurrence occurrences
if ok de del el il di da em um im zu du ce et al se en es la las le les los une une der die das ist von auf und"""
_QUOTED = r"`([^`\n]+)`|\"([^\"\n]+)\"|(?<!\w)'([^'\n]+)'(?!\w)|[“«「]([^”»」\n]+)[”»」]"
_PATH = r"[A-Za-z0-9_./-]*[A-Za-z0-9_]"
_CLAUSE_END = r"[,;:.!?](?:\s|$)|[\n，。？]|\b(?:and|then|but|y|et|und|e|и)\s"
_YES_OR_NO = r"\s*(?:is|are|does|do(?! not)|did|was|were|has|have)\b"
_PREPOSITION = (
    r"(?<!rid )(?<!name )\b(?:from|in|inside|of|de|del|en|do|em|da|dal|du|dans|aus|uit|z|ze|из|в) (?:\w+ ){0,2}"
)
_WHOLE_FILE = r"\b(?:files?|folder|directory|archivo|arquivo|fichier|datei|plik|файл)\b|文件|ファイル"
_FIX_IT = r"\b(?:fix|correct|repair) (?:it|that|this|them)\b"
# Before a cue, these make it no order: "don't delete", "the add function".
_DISARMING = r"\b(?:not|never|without)\b|n't\b|\b(?:the|a|an|my|function|method|of|in|it|should|supposed to) $"
# A deletion is narrowed to one command, so it takes a plain order: "before I delete it" and "safe to remove" are none.
_ORDER_OPENING = (
    r"(?:\W|please|just|now|also|first|finally|so|ok|get|go ahead|let's|(?:can|could|would|will) you"
    r"|(?:i|we)(?: want| need|'d like)(?: you)? to|por favor|bitte|пожалуйста)*"
)
_NOUN_AFTER = r"\b(?:the|a|an|my) $"
_SUBJECT_OF = r" (?:is|was|has|does|should|returns|gives|fails)\b"
LONGEST_TASK = 2000  # characters; a longer one holds a pasted log or a specification


@dataclass(frozen=True)
class Wording:
    task: str
    plain: str  # without what is quoted, or looks like code or a path
    work: tuple[Work, ...]  # one for each clause that asks for something
    paths: tuple[str, ...]  # whatever could be a file's name
    exact: tuple[str, ...]  # quoted text, numbers, and words that look like code
    words: tuple[str, ...]  # the other words that say something

    @property
    def changes(self) -> list[Work]:
        return [work for work in self.work if work not in (Work.ASK, Work.RUN)]

    @property
    def terms(self) -> tuple[str, ...]:
        return self.exact + self.words

    @property
    def in_order(self) -> list[str]:
        return sorted(self.terms, key=lambda term: (self.task.find(term), -len(term)))

    @property
    def runs(self) -> bool:
        """Whether the task cannot be done without running something."""
        asks_outcome = self.about(Topic.TESTS) and self.about(Topic.OUTCOME)
        return Work.RUN in self.work or (not self.changes and (asks_outcome or self.about(Topic.COMMAND)))

    def phrases_from(self, term: str) -> list[str]:
        """`term` with ever more of the words that follow it, up to the one that brings in its replacement."""
        words = re.split(r" (?:with|to|by|in|into|as) ", self.task[self.task.find(term) + len(term) :])[0].split(" ")
        return [term + " ".join(words[:count]) for count in range(1, len(words) + 1)] if not words[0] else [term]

    def gives_value(self, name: str) -> bool:
        return bool(
            re.search(rf"\b{re.escape(name)}\W?(?: in \S+)? (?:to|=|a|à|auf|para|на) ", self.task, re.IGNORECASE)
        )

    def calls_a_file(self, word: str) -> bool:
        """For a name with no extension: "a file called notes", "a LICENSE file", "a Dockerfile"."""
        name = re.escape(word)
        if re.fullmatch(r"[A-Z]\w+file", word) or re.search(rf"\bfile,? (?:called|named) \W?{name}\b", self.task):
            return True
        return bool(re.fullmatch(r"[A-Z_]{5,}", word) and re.search(rf"\bfile {name}\b|\ban? {name} file", self.task))

    def works_inside(self, path: str) -> bool:
        """Whether the file is named as a place, as in "remove it from a.txt", and not as the thing itself."""
        name = re.escape(path.rpartition("/")[2].lstrip(".").partition(".")[0])
        return bool(
            re.search(rf"{_PREPOSITION}\S*{name}|{name}\S*? ?(?:[中里的の]|から|에서|'s\b)", self.task, re.IGNORECASE)
        )

    def takes_whole_files(self) -> bool:
        """As in "delete the log file", but not in "delete the comment in the file"."""
        as_place = re.search(rf"{_PREPOSITION}(?:{_WHOLE_FILE})", self.plain)
        return bool(re.search(_WHOLE_FILE, self.plain)) and not as_place and not self.about(Topic.LINES)

    def about(self, topic: Topic) -> bool:
        return bool(re.search(topic.value, self.task if topic in _LITERAL else self.plain, re.IGNORECASE))


def read_wording(task: str) -> Wording:
    task = task[:LONGEST_TASK]
    plain = re.sub(rf"{_QUOTED}|[\w/-]*[./_][A-Za-z][\w./-]*|\w+\(", " § ", task, flags=re.ASCII).lower()
    work = tuple(filter(None, map(_work_of, re.split(_CLAUSE_END, plain))))
    if Work.CHANGE in work and re.search(_FIX_IT, plain):  # what comes before describes the fault
        work = tuple(dict.fromkeys(each if each == Work.RUN else Work.CHANGE for each in work))
    elif not work and task.rstrip().endswith(("?", "？")):
        work = () if re.search(r"\b(you|we)\b", plain) else (Work.ASK,)
    elif {*work} <= {Work.ASK, Work.RUN} and not _asks_outright(plain) and _states_a_wish(plain):
        work = (Work.CHANGE, Work.RUN) if Work.RUN in work else (Work.CHANGE,)
    if Work.DELETE in work and re.search(Topic.EXCEPTION.value, plain):  # too subtle to be narrowed safely
        work = ()
    paths = [path.removeprefix("./") for path in re.findall(_PATH, task) if path not in ("e.g", "i.e")]
    exact, words = _terms(re.sub(r"[\w/-]*\.[A-Za-z][\w./-]*", " ", task, flags=re.ASCII))
    return Wording(task, plain, work, _each_once(paths), _each_once(exact), _each_once(words))


def _asks_outright(plain: str) -> bool:
    return "?" in plain or _work_of(" ".join(plain.split()[:2])) == Work.ASK


def _states_a_wish(plain: str) -> bool:
    """Ahead of any order to run: in "run the tests, they should pass" it is only an expectation."""
    clauses = takewhile(lambda clause: _work_of(clause) != Work.RUN, re.split(_CLAUSE_END, plain))
    return any(re.search(r"\b(should|must|needs? to)\b", clause) for clause in clauses)


def _each_once(items: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))


def _terms(prose: str) -> tuple[list[str], list[str]]:
    exact = [text for groups in re.findall(_QUOTED, prose) if (text := "".join(groups).strip())]
    words: list[str] = []
    filler = set(_FILLER.split())
    for found in re.finditer(r"\d+(?:\.\d+)+|[^\W\u2e80-\ud7ff]+", prose):
        word, before, after = found[0], prose[: found.start()], prose[found.end() :]
        if re.search(r"[_\d]|.[A-Z]", word) or after.startswith("("):
            exact.append(word)
        elif len(word) > 1 and word.lower() not in filler and not _is_order(word.lower(), before.lower(), after):
            starts_sentence = before.rstrip()[-1:] in ".!?¿"
            (exact if word[0].isupper() and not starts_sentence else words).append(word)
    return exact, words


def _work_of(clause: str) -> Work | None:
    """The first cue decides: "what is it set to" asks, and "write a file which..." creates."""
    if re.match(_YES_OR_NO, clause):
        return Work.ASK
    cues = [(found, work) for work in Work for found in re.finditer(_pattern(_CUES[work]), clause)]
    for found, work in sorted(cues, key=lambda cue: cue[0].start()):
        before, after = clause[: found.start()], clause[found.end() :]
        if work == Work.DELETE and found[0] < "\u2e80" and not re.fullmatch(_ORDER_OPENING, _without_place(before)):
            continue
        if not re.search(_NOUN_AFTER, before) if work == Work.ASK else _armed(before, after):
            return work
    return None


def _without_place(opening: str) -> str:
    return re.sub(r"^\s*(?:in|from) +§", "", opening)


def _is_order(word: str, before: str, after: str) -> bool:
    return bool(_work_of(word)) and _armed(before[-20:], after)


def _armed(before: str, after: str) -> bool:
    return not (re.search(_DISARMING, before) or re.match(_SUBJECT_OF, after))


def _pattern(cues: str) -> str:
    spaced = [cue.replace("*", r"\w*") for cue in cues.split() if cue[0] < "\u2e80"]
    return "|".join([rf"\b(?:{'|'.join(spaced)})\b", *(cue for cue in cues.split() if cue[0] >= "\u2e80")])
