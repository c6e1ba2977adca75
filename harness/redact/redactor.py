"""Replaces the secret values that it has learned with placeholders."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable
from urllib.parse import quote

from harness.redact.values import Named, secrets_in_file, secrets_in_value

_PLACEHOLDER = re.compile(r"\[redacted:[\w.-]*\]")
_HEAD = 4  # no secret is shorter
_FEW = 300  # up to here, searching for each secret beats indexing the text


class Redactor:
    def __init__(self) -> None:
        self._placeholders: dict[str, str] = {}
        self._sorted: list[str] = []
        self._by_head: dict[str, list[str]] = {}
        self._longest = 0

    def learn_value(self, name: str, value: str) -> None:
        self._learn(secrets_in_value(name, value))

    def learn_file(self, path: str, content: bytes) -> None:
        self._learn(secrets_in_file(path, content.decode(json.detect_encoding(content), errors="replace")))

    def redact(self, text: str) -> str:
        pieces: list[str] = []
        done = 0
        for start, end, secret in self._spans(text):
            if start >= done:
                pieces += text[done:start], self._placeholders[secret]
            done = max(done, end)
        return "".join(pieces) + text[done:]

    def settled(self, text: str) -> int:
        """How much of a stream's `text` can be redacted now, whatever comes next."""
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
        """Whether `text` has one of this session's placeholders, as opposed to a mere mention of the form."""
        found = _PLACEHOLDER.findall(text)
        return bool(found) and not set(found).isdisjoint(self._placeholders.values())

    def _learn(self, secrets: Iterable[Named]) -> None:
        for name, value in secrets:
            placeholder = "[redacted:{}]".format(re.sub(r"[^\w.-]", "_", name)[:40])
            # As logs, stack traces and URLs spell it.
            for spelling in {value, json.dumps(value)[1:-1], repr(value)[1:-1], quote(value, "", errors="replace")}:
                if len(spelling) >= _HEAD and spelling not in self._placeholders:
                    self._placeholders[spelling] = placeholder
                    self._by_head.setdefault(spelling[:_HEAD], []).append(spelling)
                    self._sorted.append(spelling)
                    self._longest = max(self._longest, len(spelling))
        self._sorted.sort()

    def _spans(self, text: str) -> list[tuple[int, int, str]]:
        """Every occurrence, by position and then longest first."""
        candidates = self._sorted
        if len(candidates) > _FEW:
            heads = self._by_head.keys() & (text[i : i + _HEAD] for i in range(len(text)))
            candidates = [secret for head in heads for secret in self._by_head[head]]
        spans = []
        for secret in candidates:
            start = text.find(secret)
            while start >= 0:
                end = start + len(secret)
                # A short secret inside a longer word is chance.
                if len(secret) >= 8 or not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
                    spans.append((start, end, secret))
                start = text.find(secret, start + 1)
        return sorted(spans, key=lambda span: (span[0], -span[1]))
