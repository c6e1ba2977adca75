"""The words that a task is read by.

They are English, Spanish, Portuguese, Italian, French, German, Dutch, Polish, Russian, Chinese, Japanese and Korean.
In a list of words, a * stands for any ending, and a dot for a space.
"""

from enum import Enum, auto

UNSPACED = "\u2e80"  # scripts from here on have no word boundaries to go by, and may put the verb last


def any_of(words: str) -> str:
    spaced = [word.replace("*", r"\w*") for word in words.split() if word[0] < UNSPACED]
    return "|".join([rf"\b(?:{'|'.join(spaced)})\b", *(word for word in words.split() if word[0] >= UNSPACED)])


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
    FAULT = r"\b(bug|wrong|broken|fail|pass|error|incorrect)"
    SPELLING = r"\b(typo|spell|misspel|tipogr|frappe|refuso|orto|ortho|errata|tippf|rechtschr|опечат)|拼写|错别字|誤字"
    LINES = r"\b(lines?|línea|linha|ligne|riga|zeile|regel|linię|строку)\b"
    FILES = r"\b(files|archivos|arquivos|fichiers|dateien|файл(ы|ов))\b"
    PLACE = r"\b(top|start|beginning|first|last line|before|after|above|below|under|inside|import|docstring|param|arg)"


RENAMING = any_of(
    "rename change.the.name.of renombr* renome* rinomin* renomm* benenne umbenenn* hernoem переимен* 重命名 改名"
)
REPLACING = any_of("replace change.the.word reemplaz* substitu* sostitu* remplac* ersetz* замени(?:те|ть)? 替换 置換")
MOVING = any_of("move")
CUES = {
    Work.ASK: any_of(
        "what* which where who whose when why how tell explain describe summar* show list count report "
        "give.me name.the to.know wonder* check find search look.up read print "
        "qué cuál* cuánt* dónde quién cómo dime qual quale quanto* quanta* quanti quante onde quem dove "
        "quel quels quelle* combien où pourquoi welch* wie wieviel* wo wer warum welk* hoeveel waar jak* ile gdzie "
        "что как* сколько где кто почему"
    ),
    Work.RUN: any_of(
        "run execute ejecuta execut[ae] rode esegui exécute* lance führe starte uruchom запусти* выполни* "
        "运行 执行 実行 실행"
    ),
    Work.CREATE: any_of(
        "create write generate put save make.an? crea crear crie cria criar escrib* escrev* scrivi crée* écri* "
        "erstell* schreib* maak utwórz созда* напиши* 创建 新建 作成 作って 만들 생성"
    ),
    Work.ADD: any_of(
        "add append insert añad* agreg* adicion* aggiungi ajout* füge ergänz* voeg dodaj добав* 添加 追加 추가"
    ),
    Work.DELETE: any_of(
        "delete remove drop erase get.rid.of elimin[ae]r? borrar? apag(?:a|ar|ue) exclu(?:a|ir) remova cancella "
        "rimuovi supprime[rz]? efface[rz]? löschen? entfernen? verwijder usuń удали(?:те|ть)? 删除 删掉 削除 삭제"
    ),
    Work.RENAME: f"{RENAMING}|{REPLACING}|{MOVING}",
    Work.CHANGE: any_of(
        "fix correct repair change set update edit modify make bump raise increase lower decrease reduce "
        "enable disable turn switch implement overwrite uncomment rewrite "
        "cambi(?:ar?|e) corrig* corrij* corregg* arregl* actualiz[ae]r? atualiz[ae]r? modifi(?:e[rz]?|car?|que) mude "
        "muda altere imposta changez mets ändere? setze korrigier* beheb* wijzig zmień popraw измени(?:те|ть)? "
        "исправь* поменяй* установи(?:те|ть)? 改 修复 设 変更 修正 直して 변경 수정 바꿔"
    ),
}
QUESTION = (
    r"^[^\w§]*(?:is|are|does|did|was|were|has|have|should|shall|may|(?:can|could|would|will)(?! you)"
    r"|do(?! (?:not|it|so|that|this|the same)\b))\b"
    "|什么|多少|哪|几|吗|谁|是否|如何|怎么|解释|何|いくつ|どこ|どの|教えて|説明|[すのう]か|무엇|몇|어디|얼마|설명|까요"
)
# All that may come before the verb of an order.
COURTESY = any_of(
    "please kindly just now also first finally next so ok okay go.ahead let's (?:can|could|would|will).you "
    "(?:i|we)(?:.want|.need|'d.like|.would.like)(?:.you)?.to thanks thank.you "
    "por.favor per.favore s'il.[tv]\\w+.plaît bitte пожалуйста 请 帮我 把 将 を して ください 을 를 해 줘 주세요"
)
# A negation, a condition or an exception. The list cannot be complete, so no change is ever the only move on offer.
HEDGE = r"n't\b|" + any_of(
    "not dont never no(?!.longer) nothing without except but.only only.when unless until once depending maybe "
    "(?<!me.)(?<!see.)(?<!check.)(?<!say.)(?<!report.)if in.case later tomorrow "
    "si sin nunca salvo excepto cuando não se sem caso non senza ne pas sauf sans nicht kein* wenn falls außer ohne "
    "niet geen als tenzij nie jeśli jeżeli не если кроме без "
    "不 别 別 勿 如果 除了 ない なら たら れば 場合 以外 지.마 말고 으면 다면"
)
# What may stand beside the name of a file, or of something in one, without changing what is named.
FILE_NAMING = any_of(
    r"the.\w+.file the files? named called from.the.(?:project|repo|repository) el la le les o il die den der das het "
    "archivos? fichero arquivos? fichiers? datei* bestand plik файл* 文件 ファイル 파일"
)
NAMING = f"{FILE_NAMING}|" + any_of(
    "function method class variable constant key field setting all every occurrences?.of everywhere "
    "(?:in|across).the.(?:whole.)?(?:project|repo|repository|code) fun[cçkz]* fonction функцию 函数"
)
# What may be said of a thing to be removed.
UNWANTED = any_of(
    "old unused obsolete stale empty temporary leftover it's they're it them is are "
    "(?:no.longer|not).(?:needed|used) (?:i|we).(?:no.longer|don't|do.not).(?:need|use) any.?more"
)
KINDS_OF_LINE = f"{Topic.LINES.value}|" + any_of("comment statement call entry item containing with that.says")
AND = any_of("and y e et und и 和 と")
INSIDE = any_of("in from of en de em dans du aus в из")
INTO = any_of("to with by as into a à en por par para con in durch zu nach um naar na в на 为 成 に")
FILLER = frozenset(
    """a about according after again all also an and any anything are as at be been before but by called can code
    containing contains could currently defined did do does everywhere file files find folder for from function
    functions give gives has have here in instead into is it its know let line lines look many me method mistake much
    my name named need new no not now of on one only or our please project return returns say says should so some
    spelling text than that the their them then there these they this to typo typos bug up us use used value want was
    we were whether will with would you your python class variable constant word string key field every occurrence
    occurrences get rid make
    if ok de del el il di da em um im zu du ce et al se en es la las le les los une der die das ist von auf und
    """.split()  # noqa: SIM905
)
