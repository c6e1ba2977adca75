"""Which values are secret. Blanking an ordinary one, such as `true`, would garble every file that holds it."""

import io
import re
from collections.abc import Iterator
from pathlib import PurePath
from urllib.parse import unquote

Named = tuple[str, str]

_SECRET_NAME = re.compile(
    r"secret|token(?!i[sz])|passw|passphrase|credential|apikey|cookie|webhook"
    r"|(?:^|_)(?:pass|keys?|auth|authorization|private|salt|pepper|pin|pat|dsn|jwt|bearer|seed|mnemonic)(?:_|$)|_pwd?$"
)
# Names of settings, whose values also stand in code and logs. Only a random-looking one is secret.
_SETTING_NAME = re.compile(
    r"^(?:max|min|num)_|(?:^|_)(?:name|user|username|host|hostname|hosts|port|env|environment|mode|level|module|dir|path|file|sock"
    r"|region|zone|tz|timezone|locale|lang|version|driver|engine|backend|adapter|type|database|db|bucket|domain|title"
    r"|model|provider|image|format|ttl|timeout|expiry|length|header|algorithm|namespace|kind|email)$"
)
_ORDINARY = re.compile(
    r"true|false|none|null|undefined|enabled|disabled|localhost|development|production|staging|testing|default"
    r"|password|secret|token|changeme|example|postgres|postgresql|mysql|redis|admin|root|guest|user|test|local"
    r"|\d{1,5}|v?\d+(?:\.\d+)+(?::\d+)?|\$\{\w+\}|\$[A-Z_]+|<[\w -]+>|(.)\1*",
    re.IGNORECASE,
)
_PLACE = re.compile(r"\w[\w+.-]*://\S*|[.~]{0,2}/\S*")
_URL_SECRET = re.compile(
    r"://[^/\s:@]*:([^\s/]+)@|[?&;](?:\w*(?:token|key|secret|password|pwd|sig))=([^\s&;\"']+)", re.I
)
_RANDOM = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{16,}")
_PAIR = re.compile(
    r"""(?<![\w.-])([\w.-]+)["']?[ \t]*(?:=>|[:=])[ \t]*"""
    r"""(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^\s"'{\[(|>][^\n]*?)(?=[ \t]+#|[ \t,;]*$))""",
    re.MULTILINE,
)
_SPELLED_PAIR = re.compile(r"\b(password)[ \t]+(\S+)|<([\w.-]+)>([^<\n]+)</")  # .netrc, XML
_PGPASS = re.compile(r"^[^:\s]+:[\d*]+:[^:\s]+:[^:\s]+:(.+)", re.MULTILINE)
_PUBLIC_BLOCK = re.compile(r"-----BEGIN (CERTIFICATE|PUBLIC KEY)-----[\w+/=\s]*-----END \1-----")
_CODE_SUFFIXES = {".py", ".js", ".ts", ".tsx", ".jsx", ".rb", ".go", ".rs", ".java", ".php", ".c", ".h", ".cs", ".md"}
_SHORT_FILE_LINES = 20


def is_secret_variable(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(_snake_case(name)) or _URL_SECRET.search(value))


def secrets_in_value(name: str, value: str, *, only_certain: bool = False) -> Iterator[Named]:
    """The secret parts of one setting. `only_certain` is for code, where most strings are not secret."""
    key = _snake_case(name)
    is_setting = bool(_SETTING_NAME.search(key))
    named_secret = bool(_SECRET_NAME.search(key)) and not is_setting
    for line in map(str.strip, value.split("\n")):
        if len(line) < 4 or _ORDINARY.fullmatch(line) or line.startswith("-----"):
            continue
        for found in _URL_SECRET.finditer(line):
            password = found[1] or found[2]
            if len(password) >= 4 and not _ORDINARY.fullmatch(password):
                yield from {(name, password), (name, unquote(password))}
        if _PLACE.fullmatch(line) and not (named_secret and _looks_encoded(line)):
            yield from ((name, token) for token in _RANDOM.findall(line))
        elif named_secret or _RANDOM.search(line) or not (is_setting or only_certain or _is_plain(line)):
            yield name, line
            yield from ((name, token) for token in _RANDOM.findall(line) if len(token) >= 20)


def secrets_in_file(path: str, text: str) -> Iterator[Named]:
    file = PurePath(path)
    is_code = file.suffix in _CODE_SUFFIXES
    text = _PUBLIC_BLOCK.sub("", text.replace("\r\n", "\n"))
    if ".env" in file.name and not is_code:
        yield from _secrets_in_dotenv(text)
    for found in _PAIR.finditer(text):
        name, double_quoted, single_quoted, bare = found.groups()
        if not (is_code and bare):
            value = _unescaped(double_quoted) if double_quoted else single_quoted or bare or ""
            yield from secrets_in_value(name, value, only_certain=is_code)
    for found in _SPELLED_PAIR.finditer(text):
        if not is_code:
            yield from secrets_in_value(found[1] or found[3], found[2] or found[4], only_certain=True)
    for password in _PGPASS.findall(text):
        yield from secrets_in_value("password", password)
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    for line in lines:
        if is_code or line.startswith(("#", "[", "<")):
            yield from ((file.name, token) for token in _RANDOM.findall(line))
        elif not _PAIR.search(line) or "://" in line.partition("=")[0] or line.endswith("="):
            # A file of one line is a token or a password; in a long one, only what looks like a key is.
            name = "secret" if len(lines) == 1 and len(line) >= 8 else "line"
            certain = len(lines) > _SHORT_FILE_LINES and not _looks_encoded(line)
            yield from ((file.name, value) for _, value in secrets_in_value(name, line, only_certain=certain))


def _secrets_in_dotenv(text: str) -> Iterator[Named]:
    from dotenv.parser import parse_stream

    for binding in parse_stream(io.StringIO(text)):
        if binding.key and binding.value:
            yield from secrets_in_value(binding.key, binding.value)


def _unescaped(quoted: str) -> str:
    return re.sub(r'\\([n"\\/])', lambda found: "\n" if found[1] == "n" else found[1], quoted)


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]", "_", name).lower()


def _is_plain(value: str) -> bool:
    """Too short to tell from chance, a small number, or one word."""
    return len(value) < 8 or bool(re.fullmatch(r"\d{1,9}|[A-Za-z][a-z]{,12}|[A-Z]{,12}|\W+", value))


def _looks_encoded(value: str) -> bool:
    """Base64, which may start with a slash without being a path."""
    return bool(re.fullmatch(r"(?=.*[A-Z])(?=.*[a-z])[A-Za-z0-9+/]{20,}={,2}", value))
