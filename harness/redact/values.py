"""Which values are secret. Blanking an ordinary one, such as `true`, would garble every file that holds it."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from urllib.parse import unquote

SHORTEST = 4


class Hint(IntEnum):
    """What a name says of its value."""

    SETTING = 0  # secret only if it looks random
    NONE = 1  # secret unless it has an everyday shape
    VAGUE = 2  # `key` or `auth`: secret unless it is a short word or number
    SECRET = 3


_SECRET_NAME = re.compile(
    r"secret|token(?!i[sz])|passw|passphrase|credential|(?:api|access|private|master|licen[cs]e|signing|encryption)_?key"
    r"|(?:^|_)(?:(?:db|ssh|pg|smtp|mail|admin|root)?pass|pw|creds|salt|pepper|pin|mnemonic)(?:_|$)|_pwd(?:_|$)"
)
_VAGUE_NAME = re.compile(
    r"cookie|webhook|(?:^|_)(?:keys?|auth|authorization|private|pat|dsn|jwt|bearer|seed)(?:_|$)|^(?:bw|op)_session"
)
# Their values also stand in code and logs.
_SETTING_WORDS = """
    name user username host hostname port env environment mode level module dir directory folder path file sock region
    zone tz timezone locale lang language version driver engine backend adapter type database db bucket domain title
    model provider image format ttl timeout expiry expires_in expiration lifetime length size limit header algorithm alg
    namespace kind email address prefix suffix method strategy issuer audience scope samesite required enabled app
    project profile schema table queue topic channel connection_name encoding charset option opt origin class
    branch stage theme command editor debug log policy restart description label feature service cluster storage
    subnet project_id llm embedding sort_key partition_key primary_key foreign_key cache_key
"""
_SETTING_NAME = re.compile(rf"^(?:max|min|num)_|path$|(?:^|_)(?:{'|'.join(_SETTING_WORDS.split())})s?$")
_NEVER_SECRET = re.compile(
    r"true|false|none|null|undefined|enabled|disabled|localhost|development|production|staging|testing|default"
    r"|password|pass|secret|token|changeme|example|dummy|todo|empty|admin|root|guest|user|test|local|12345?"
    r"|postgres|postgresql|mysql|mariadb|mongo|redis|rabbitmq|minio|minioadmin|elastic|docker|ollama"
    r"|your[\w -]*here|v?\d+(?:\.\d+)+|\$\{\w+\}|\$(?-i:[A-Z_]+)|\$\(.*\)|<[\w -]+>|(.)\1*"
    # A template that only refers to a value.
    r"|\{\{ *[\w.]+ *\}\}"
    r"""|<%= *(?:ENV|Rails)[\w.]*(?:[(\[](?:["']\w+["']|:\w+(?:, :\w+)*)[)\]])?(?: \{ \d+ \})? *%>""",
    re.IGNORECASE,
)
# Switches, states and stock parts, which a setting of any name may hold, and which programs print.
_USUAL_WORDS = """
    active inactive always normal simple strict silent verbose warning critical notice manual automatic standard minimal
    medium public private internal external remote global shared static dynamic primary secondary master replica latest
    stable nightly preview release sandbox legacy optional required success failed failure passed skipped pending
    running stopped closed unknown ignore console stdout stderr syslog stream memory database sqlite sqlite3 memcached
    filesystem session cookie bearer client server worker backend frontend system service python python3 chrome
    chromium firefox headless ubuntu debian alpine windows darwin github gitlab google openai sendmail base64 sha256
    sha512 bcrypt argon2 oauth2 utf8mb4 hourly weekly monthly yearly english require prefer disable enable
    commit branch origin modified deleted created updated changed errors warnings rollback pretty module package install
    update delete create import export return string number object function python2 finished completed started
"""
_EVERYDAY = re.compile(
    r"""[A-Za-z][a-z]{,12} | [A-Z]{1,12} | \W+                              # a word
    | [&*][a-z_]+                                                           # a YAML anchor
    | \d{1,9}(?:\ ?[a-z]{1,7}|/[a-z]+)?                                     # 15min, 100/hour
    | \d{4}-\d\d-\d\d(?:[T\ ][\d:.+Z]+)? | \d+(?:\.\d+){3}[:/]\d+           # a date, an address
    | [\d/,\ -]*+\*[\d*/,\ -]*+                                             # a schedule
    | --?[a-z][\w=\ -]* | [a-z][a-z.-]*:\d{2,5}                             # an option, host:port
    | [\w.+-]+@[a-z-]+(?:\.[a-z]{2,})+                                      # an email address
    | (?:file:[./]*)?[a-z_][a-z_-]*(?:[./][a-z_][a-z_-]*\d?)+/?             # a file, a module, a domain
    """,
    re.VERBOSE,
)
_URL = re.compile(r"[a-zA-Z][\w+.:-]{,30}://\S*")
_PATH = re.compile(r"[.~]{0,2}/[\w./@ :~-]*|[\w./-]+\.(?:json|pem|key|p8|p12|txt|ya?ml)")
_LOGIN = re.compile(
    r"(?:://|^(?!mailto|[^:]*@))([^/\s:]*+):(?!//|\d+/)([^\s,]{1,256})@[\w\[/]"  # user:password@
    r"|://(?=[\w-]*[\dA-Z])([\w-]{12,})@"  # token@
)
_INNER_PAIR = re.compile(r"""(?<![\w.-])([\w.-]++)(?:[ \t]*=|["'][ ]?:|:[ ])[ \t]*["']?([^\s"'&;,}]+)""")
ISSUED_TOKEN = re.compile(
    r"\b(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|AKIA|AIza|eyJ)(?=[\w-]{,40}[\dA-Z])[\w-]{16,}"
)
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
_LONG_RUN = re.compile(r"[A-Za-z0-9]{16,}")
_WORDS = r"(?:[A-Z]?[a-z]{2,}+|To|Of|I[dns]|At|By|[A-Z]{2,5}(?![a-z]))*+"
_IDENTIFIER = re.compile(rf"{_WORDS}\d{{,3}}{_WORDS}|\d+|[A-Z]+")


def is_secret_variable(name: str, value: str) -> bool:
    key = _snake_case(name)
    by_value = ISSUED_TOKEN.match(value) or _LOGIN.search(value) or any(map(_may_be_secret, _passwords_within(value)))
    return bool(by_value or _SECRET_NAME.search(key) or _VAGUE_NAME.search(key))


@lru_cache(maxsize=1024)
def hint_of(name: str) -> Hint:
    key = _snake_case(name)
    if _SETTING_NAME.search(key):
        # PASSWORD_DB may hold a password, and TOKEN_HEADER does not.
        may_hold_one = _SECRET_NAME.search(key) and not key.endswith(("name", "header", "type", "provider"))
        return Hint.NONE if may_hold_one else Hint.SETTING
    if _SECRET_NAME.search(key) or key == "pwd":
        return Hint.SECRET
    return Hint.VAGUE if _VAGUE_NAME.search(key) else Hint.NONE


def secrets_in_value(value: str, hint: Hint) -> Iterator[str]:
    """The value if it is secret, and each secret part of it that a program may show alone."""
    for line in map(str.strip, value.split("\n")):
        if not _may_be_secret(line) or line.startswith("-----"):
            continue
        yield from filter(_may_be_secret, _passwords_within(line))
        yield from (tokens := random_tokens(line))
        if _URL.fullmatch(line):
            if hint >= Hint.VAGUE:  # a webhook, whose path is its key
                yield from _UUID.findall(line) + _LONG_RUN.findall(line.split("/", 3)[-1])
        elif _PATH.fullmatch(line) and not is_base64(line):
            continue
        elif tokens or _is_secret(line, hint):
            yield line
            if hint >= Hint.VAGUE:  # `Bearer x`, `user:x`, a list, or the default in `${X:-x}`
                parts = re.split(r":-?|[\s,;}`]", line)
                yield from (part for part in parts if _may_be_secret(part) and _is_secret(part, Hint.NONE))


def is_doubtful_word(value: str, hint: Hint) -> bool:
    """`WIFI=swordfish` or `MAILER=postmark`: neither the name nor the shape says whether it is a password."""
    is_word = hint in (Hint.NONE, Hint.VAGUE) and re.fullmatch(r"(?=.{6,13}$)[A-Za-z]+\d*", value)
    return bool(is_word and _may_be_secret(value) and value.lower() not in _USUAL_WORDS.split())


def is_doubtful_phrase(value: str, hint: Hint) -> bool:
    """As `letter_opener` or `open-sesame`."""
    return hint == Hint.NONE and len(value) >= 8 and bool(re.fullmatch(r"[a-z]{2,12}(?:[_-][a-z]{2,12}){1,2}", value))


def random_tokens(text: str) -> list[str]:
    runs = _LONG_RUN.findall(text)
    return [run for run in runs if not _IDENTIFIER.fullmatch(run)] + ISSUED_TOKEN.findall(text)


def looks_like_password(word: str) -> bool:
    """For a word that no name speaks for."""
    return bool(re.search(r"\d", word)) and _is_secret(word, Hint.NONE)


def is_base64(value: str) -> bool:
    """That may start with a slash without being a path."""
    return bool(re.fullmatch(r"(?!(?:/[a-z]{3,}){2}|/Users/)(?=.*[A-Z])(?=.*[a-z])[A-Za-z0-9+/]{20,}={,2}", value))


def _may_be_secret(value: str) -> bool:
    return len(value) >= SHORTEST and not _NEVER_SECRET.fullmatch(value)


def _is_secret(value: str, hint: Hint) -> bool:
    if hint in (Hint.SECRET, Hint.SETTING):
        return hint == Hint.SECRET
    if hint == Hint.VAGUE:
        return len(value) >= 8 or bool(re.search(r"\d", value) and not value.isdigit())
    return len(value) >= 8 and (bool(re.fullmatch(r"(?i)[a-z]+secret[a-z]*", value)) or not _is_everyday(value))


def _is_everyday(value: str) -> bool:
    items = [value] if _EVERYDAY.fullmatch(value) else value.split(",")
    return all(_EVERYDAY.fullmatch(item) or _URL.fullmatch(item) for item in items)


def _passwords_within(value: str) -> Iterator[str]:
    """In a URL, a connection string, a command line or JSON."""
    for user, password, token in _LOGIN.findall(value) if "@" in value else ():
        if not (password == user and user.isalpha()):  # shop:shop is a convention, and the word is everywhere
            yield from (password or token, unquote(password))
    for name, inner in _INNER_PAIR.findall(value):
        in_query = name.lower().endswith(("key", "sig", "signature")) and "://" in value
        if (in_query or hint_of(name) == Hint.SECRET) and not _PATH.fullmatch(inner):
            yield from (inner, unquote(inner))


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[. -]", "_", name).lower()
