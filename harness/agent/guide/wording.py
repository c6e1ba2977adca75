"""What the words of a task tell: the kind of work, and the names to look for. Unknown wording narrows nothing."""

import re
from dataclasses import dataclass
from enum import Enum, auto


class Work(Enum):
    ASK = auto()
    RUN = auto()
    CREATE = auto()
    ADD = auto()
    DELETE = auto()
    RENAME = auto()
    CHANGE = auto()


# English, Spanish, Portuguese, Italian, French, German, Dutch, Polish, Russian, Chinese, Japanese and Korean.
# A * stands for any ending.
_CUES = {
    Work.ASK: "what* which where who whose when why how tell explain describe summar* show list count report "
    "qué cuál* cuánt* dónde quién cómo dime qual quale quanto* quanta* quanti quante onde quem dove "
    "quel quels quelle* combien où pourquoi welch* wie wieviel* wo wer warum welk* hoeveel waar jak* ile gdzie "
    "что как* сколько где кто почему 什么 多少 哪 几 吗 何 いくつ どこ どの 教えて 무엇 몇 어디 얼마",
    Work.RUN: "run execute ejecut* executa* rode esegui exécut* lance führe starte uruchom запусти* выполни* "
    "运行 执行 実行 실행",
    Work.CREATE: "create write generate crea crear crie cria criar escrib* escrev* scrivi crée* écri* "
    "erstell* schreib* maak utwórz созда* напиши* 创建 新建 作成 作って 만들 생성",
    Work.ADD: "add append insert añad* agreg* adicion* aggiungi ajout* füge ergänz* voeg dodaj добав* 添加 追加 추가",
    Work.DELETE: "delete remove drop erase rid elimin* borra* apag* exclu* remova cancella rimuovi supprim* efface* "
    "lösch* entfern* verwijder usuń удали* 删 削除 삭제",
    Work.RENAME: "rename move replace renombr* renome* rinomin* renomm* reemplaz* substitu* sostitu* remplac* "
    "benenne umbenenn* ersetz* hernoem переимен* замени* 重命名 改名 替换 置換",
    Work.CHANGE: "fix correct repair change set update edit modify make bump raise increase lower decrease reduce "
    "enable disable turn switch implement cambi* corrig* corrij* corregg* arregl* actualiz* atualiz* modifi* mude "
    "muda altere imposta changez mets änder* setze korrigier* beheb* wijzig zmień popraw измени* исправ* поменя* "
    "установи* 改 修复 设 変更 修正 直して 변경 수정 바꿔",
}
_FILLER = """a about according after again all also an and any anything are as at be been before but by called can code
containing contains could currently defined did do does everywhere file files find folder for from function functions
give gives has have here in instead into is it its know let line lines look many me method mistake much my name named
need new no not now of on one only or our please project return returns say says should so some spelling text than that
the their them then there these they this to typo typos bug up us use used value want was we were whether will with
would you your class variable constant word string key field every occurrence occurrences
de del el en es la las le les los une une der die das ist von auf und"""
_QUOTED = r"`([^`\n]+)`|\"([^\"\n]+)\"|(?<!\w)'([^'\n]+)'(?!\w)|[“«「]([^”»」\n]+)[”»」]"
_PATH = r"[A-Za-z0-9_./-]*[A-Za-z0-9_]"
_CLAUSE_END = r"[,;:.!?](?:\s|$)|[\n，。？]|\b(?:and|then|but|y|et|und|e|и)\s"
_YES_OR_NO = r"\s*(?:is|are|does|do(?! not)|did|was|were|has|have)\b"
_NEGATION = r"\b(?:not|never|without)\b|n't\b"
LONGEST_TASK = 2000  # characters; a longer one holds a pasted log or a specification


@dataclass(frozen=True)
class Wording:
    task: str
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
    def about_tests(self) -> bool:
        return self._says(r"(?<![a-z])(unit|py)?test|prueba|тест|测试|テスト|테스트")

    @property
    def runs(self) -> bool:
        """Whether the task cannot be done without running something."""
        outcome = self._says(r"\b(pas[as]|fail|fall|green|succe|work|échou|besteh|проход)|通过|通り")
        return Work.RUN in self.work or (self.about_tests and outcome and not self.changes)

    @property
    def names_command(self) -> bool:
        return self._says(r"python3? |pytest|unittest|npm |node |cargo |make test|\.sh\b|go test")

    @property
    def about_lines(self) -> bool:
        return bool(self.words) and self._says(r"\b(from|in|lines?)\b")

    @property
    def gives_place(self) -> bool:
        """Whether what is added goes somewhere other than at the end."""
        return self._says(
            r"\b(top|start|beginning|first|before|after|above|below|under|inside|import|docstring|param|arg)"
        )

    def _says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.task, re.IGNORECASE))


def read_wording(task: str) -> Wording:
    task = task[:LONGEST_TASK]
    plain = re.sub(rf"{_QUOTED}|[\w/-]*[./_][A-Za-z][\w./-]*|\w+\(", " ", task, flags=re.ASCII).lower()
    work = tuple(filter(None, map(_work_of, re.split(_CLAUSE_END, plain))))
    if not work and task.rstrip().endswith(("?", "？")) and not re.search(r"\b(you|we)\b", plain):
        work = (Work.ASK,)
    paths = [path.removeprefix("./") for path in re.findall(_PATH, task)]
    exact, words = _terms(re.sub(r"[\w/-]*\.[A-Za-z][\w./-]*", " ", task, flags=re.ASCII))
    return Wording(task, work, tuple(dict.fromkeys(paths)), tuple(dict.fromkeys(exact)), tuple(dict.fromkeys(words)))


def _terms(prose: str) -> tuple[list[str], list[str]]:
    exact = [text for groups in re.findall(_QUOTED, prose) if (text := "".join(groups).strip())]
    words: list[str] = []
    filler = set(_FILLER.split())
    for found in re.finditer(r"\d+(?:\.\d+)+|[^\W\u2e80-\ud7ff]+", prose):
        word, before = found[0], prose[: found.start()].rstrip()
        if re.search(r"[_\d]|.[A-Z]", word) or prose.startswith("(", found.end()):
            exact.append(word)
        elif word.lower() not in filler and len(word) > 2 and before[-1:] not in ".!?¿":
            (exact if word[0].isupper() else words).append(word)
        elif word.lower() not in filler and len(word) > 2 and not _work_of(word.lower()):
            words.append(word)
    return exact, words


def _work_of(clause: str) -> Work | None:
    """The first cue decides: "what is it set to" asks, and "write a file which..." creates."""
    if re.match(_YES_OR_NO, clause):
        return Work.ASK
    firsts = [(found.start(), work) for work in Work if (found := re.search(_pattern(_CUES[work]), clause))]
    if not firsts:
        return None
    start, work = min(firsts, key=lambda first: first[0])
    return None if re.search(_NEGATION, clause[:start]) else work


def _pattern(cues: str) -> str:
    spaced = [cue.replace("*", r"\w*") for cue in cues.split() if cue[0] < "\u2e80"]
    return "|".join([rf"\b(?:{'|'.join(spaced)})\b", *(cue for cue in cues.split() if cue[0] >= "\u2e80")])
