"""Replaces the secret values that it has learned with placeholders."""

import html
import json
import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from urllib.parse import quote, quote_plus

from harness.redact.values import SHORTEST, hint_of, secrets_in_value

_PLACEHOLDER = re.compile(r"\[redacted: ?([\w.-]*)\]", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
# A short word or number counts only if it stands alone, which it also does after a colour code, \n or %3D.
_WORD_START = re.compile(r"(?:^|[\W_]|\[[\d;]*m|\\[nrt]|%[\dA-F]{2})\Z")
_FEW = 300  # up to here, searching for each secret beats indexing the text


class Redactor:
    """`in_use` picks, from words that may be passwords, those that the project itself uses, which are left alone."""

    def __init__(self, in_use: Callable[[Mapping[str, str]], Collection[str]] = lambda words: ()) -> None:
        self._in_use = in_use
        self._doubtful: dict[str, str] = {}  # word -> name; judged only once one turns up, since that takes a search
        self._placeholders: dict[str, str] = {}
        self._sorted: list[str] = []
        self._lengths: dict[str, set[int]] = {}  # of the secrets that start with these SHORTEST characters
        self._longest = 0

    def learn_value(self, name: str, value: str) -> None:
        self._learn((name, secret) for secret in secrets_in_value(value, hint_of(name)))

    def learn_file(self, path: str, content: bytes) -> None:
        from harness.redact.formats import secrets_in_file

        text = content.decode(json.detect_encoding(content), errors="replace")
        if "\0" not in text or ".env" in path.rpartition("/")[2]:
            found = secrets_in_file(path, text.replace("\0", ""))
            self._learn(found.secrets)
            self._doubtful = self._doubtful | {word: name for name, word in found.doubtful_words}

    def redact(self, text: str) -> str:
        spans = self._spans(text)
        # Highlighting, as by grep, may split a secret.
        if "\x1b" in text and len(more := self._spans(plain := _COLOUR.sub("", text))) > len(spans):
            text, spans = plain, more
        pieces: list[str] = []
        done = 0
        for start, end, secret in spans:
            if start >= done:
                pieces += text[done:start], self._placeholders[secret]
            done = max(done, end)
        return "".join(pieces) + text[done:]

    def settled(self, text: str) -> int:
        """How much of a stream's `text` can be redacted now, whatever comes next."""
        self._judge_words_in(text)
        if len(self._sorted) != len(self._placeholders):
            self._sorted = sorted(self._placeholders)
        cut = len(text)
        for start in range(max(0, len(text) - self._longest, text.rfind("\n")), len(text)):
            following = bisect_right(self._sorted, text[start:])
            if following < len(self._sorted) and self._sorted[following].startswith(text[start:]):
                cut = start
                break
        for start, end, _ in reversed(self._spans(text)):
            if start < cut < end:
                cut = start
        return cut

    def holds_placeholder(self, text: str) -> bool:
        """Whether `text` has one of this session's placeholders, even miscopied, and not a mere mention of the form."""
        found = {f"[redacted:{name.lower()}]" for name in _PLACEHOLDER.findall(text)}
        return bool(found) and not found.isdisjoint(map(str.lower, self._placeholders.values()))

    def _learn(self, secrets: Iterable[tuple[str, str]]) -> None:
        for name, value in secrets:
            if value in self._placeholders:
                continue
            placeholder = "[redacted:{}]".format(re.sub(r"[^\w.-]", "_", name)[:40])
            for spelling in _spellings(value):
                self._placeholders.setdefault(spelling, placeholder)
                self._lengths.setdefault(spelling[:SHORTEST], set()).add(len(spelling))
                self._longest = max(self._longest, len(spelling))

    def _judge_words_in(self, text: str) -> None:
        words = self._doubtful
        if len(words) > _FEW or any(word in text for word in words):
            ordinary = self._in_use(words)
            self._learn((name, word) for word, name in words.items() if word not in ordinary)
            self._doubtful = {}

    def _spans(self, text: str) -> list[tuple[int, int, str]]:
        """Every occurrence, by position and then longest first."""
        self._judge_words_in(text)
        spans = []
        for start, head in _occurrences(text, self._lengths):
            for length in self._lengths[head]:
                secret = text[start : start + length]
                if secret in self._placeholders and not _is_chance(secret, text, start):
                    spans.append((start, start + len(secret), secret))
        return sorted(spans, key=lambda span: (span[0], -span[1]))


def stands_in(word: str, text: str) -> bool:
    """Whether `word`, if it were secret, would be blanked in `text`."""
    return any(not _is_chance(word, text, start) for start, _ in _occurrences(text, [word]))


def _occurrences(text: str, heads: Collection[str]) -> Iterator[tuple[int, str]]:
    if len(heads) > _FEW:
        yield from ((i, head) for i in range(len(text)) if (head := text[i : i + SHORTEST]) in heads)
        return
    for head in heads:
        start = -1
        while (start := text.find(head, start + 1)) >= 0:
            yield start, head


def _is_chance(secret: str, text: str, start: int) -> bool:
    if len(secret) >= 8 or not (secret.isalpha() or secret.isdigit() or len(secret) < 6):
        return False
    end = start + len(secret)
    return text[end : end + 1].isalnum() or not _WORD_START.search(text[max(0, start - 12) : start])


def _spellings(value: str) -> set[str]:
    """As logs, stack traces, pages, shell traces and URLs spell it."""
    if re.fullmatch(r"[\w.-]*", value, re.ASCII):
        return {value}
    raw, in_json = value.encode(errors="replace"), json.dumps(value)[1:-1]
    in_code = {in_json, in_json.replace("/", "\\/"), json.dumps(value, ensure_ascii=False)[1:-1], repr(value)[1:-1]}
    in_shell = {value.replace("'", "'\\''"), re.sub(r"([^\w@%+=:./-])", r"\\\1", value)}
    return {
        value,
        html.escape(value),
        repr(raw)[2:-1],
        quote(raw),
        quote(raw, ""),
        quote_plus(raw),
        *in_code,
        *in_shell,
    }
