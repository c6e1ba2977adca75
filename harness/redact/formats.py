"""Finds the secrets in a denied file, whichever way it keeps them. Each comes with a name for its placeholder."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import Any, NamedTuple

from harness.redact.values import (
    Hint,
    hint_of,
    is_base64,
    is_doubtful_phrase,
    is_doubtful_word,
    looks_like_password,
    random_tokens,
    secrets_in_value,
)

Setting = tuple[str, str, Hint]  # name, value, and how to take the value

_NAME = r"(?<![\w.-])([A-Za-z_.-][\w.-]*+)"
_QUOTED = r"""(?:"((?:[^"\\\n]|\\.)*+)"|'([^'\n]*+)')"""
# name = "value", as any language writes it: with :=, =>, a type, a comma, or a space alone.
_QUOTED_PAIR = re.compile(
    _NAME + r"""["']?\]?(?::[ ]\w+[ ]=|[ \t]*+(?:=>|:=|[:=,]|value=)|[ \t])[ \t]*+(?=""" + _QUOTED + ")"
)
_BARE_PAIR = re.compile(r"""^[ \t#-]*+(?:export )?["']?([\w.-]++)["']?[ \t]*+(?:=|:(?!//))[ \t]*+(.*)""")
_WORDED_PAIR = re.compile(r"(?i)(password|passphrase|requirepass|token|secret|key)(?: is)?:?[ \t]++`?([^\s`]+)")
_ELEMENT = re.compile(r"<([\w.-]++)>([^<\n]++)</")
_PGPASS = re.compile(r"^[^:\s]++:[\d*]+:[^:\s]+:[^:\s]+:(.+)", re.MULTILINE)
_PUBLIC_BLOCK = re.compile(r"-----BEGIN (CERTIFICATE|PUBLIC KEY)-----[\w+/=\s]*+-----END \1-----")
_SOURCE_SUFFIXES = """
    py js jsx mjs cjs ts tsx mts cts rb go rs java kt scala swift dart php c h cc cpp hpp cs lua pl ex exs sql vue
"""
SOURCE_SUFFIXES = _SOURCE_SUFFIXES.split()
# Code, markup and logs, most of whose text is not secret and stands in other files too.
_CODE = re.compile(rf"\.(?:{'|'.join(SOURCE_SUFFIXES)}|html?|s?css|svg|md|rst|log|gitignore)$|^README")
_MOST_SETTINGS = 300  # a file with more is data, whose words are names of people and places


class Found(NamedTuple):
    """Pairs of a name and a value."""

    secrets: list[tuple[str, str]]
    doubtful_words: list[tuple[str, str]]


def secrets_in_file(path: str, text: str) -> Found:
    file = PurePath(path).name
    settings = list(_settings(file, _PUBLIC_BLOCK.sub("", re.sub(r"\r\n?", "\n", text))))
    # A password that is just the user's or the database's name stands all over the project.
    public = {value for name, value, _ in settings if value.isalpha() and hint_of(name) == Hint.SETTING}
    settings = [(name, value, hint) for name, value, hint in dict.fromkeys(settings) if value not in public]
    secrets = [(name, secret) for name, value, hint in settings for secret in secrets_in_value(value, hint)]
    if len(settings) > _MOST_SETTINGS:
        return Found(secrets, [])
    words = [(name, value) for name, value, hint in settings if is_doubtful_word(value, hint)]
    phrases = {(name, value) for name, value, hint in settings if is_doubtful_phrase(value, hint)}
    return Found(
        [each for each in secrets if each not in phrases], words + [each for each in secrets if each in phrases]
    )


def _settings(file: str, text: str) -> Iterator[Setting]:
    if _CODE.search(file):
        yield from _in_code(file, text)
        return
    with suppress(ValueError, RecursionError):
        if isinstance(document := json.loads(text, parse_int=str), dict | list):
            yield from _in_json(file, document, Hint.NONE)
            return
    if file.endswith((".csv", ".tsv")):
        yield from _in_table(file, text)
        return
    if ".env" in file:
        yield from _in_dotenv(text)
    yield from ((name, value, hint_of(name)) for name, value in _quoted_pairs(text))
    yield from ((name, value, _if_certain(name, value)) for name, value in _ELEMENT.findall(text))
    yield from (("password", value, Hint.SECRET) for value in _PGPASS.findall(text))
    yield from _in_lines(file, [line for line in text.split("\n") if line.strip()])


def _in_code(file: str, text: str) -> Iterator[Setting]:
    for name, value in _quoted_pairs(text):
        yield name, value, _if_certain(name, value) if name.isupper() or not value.isalpha() else Hint.SETTING
    yield from _in_prose(text)
    yield from ((file, token, Hint.SECRET) for token in random_tokens(text))


def _in_json(name: str, node: Any, above: Hint) -> Iterator[Setting]:
    if isinstance(node, dict):
        for key, member in node.items():
            yield from _in_json(key, member, _nested(key, above))
    elif isinstance(node, list):
        for member in node:
            yield from _in_json(name, member, above)
    elif isinstance(node, str):
        yield name, node, above


def _in_table(file: str, text: str) -> Iterator[Setting]:
    with suppress(csv.Error):
        rows = csv.reader(io.StringIO(text), delimiter=max(",;\t", key=text.partition("\n")[0].count))
        header = next(rows, [])
        yield from ((file, cell, Hint.SETTING) for cell in header)
        for row in rows:
            yield from ((name, cell, _if_certain(name, cell)) for name, cell in zip(header, row, strict=False))


def _in_dotenv(text: str) -> Iterator[Setting]:
    from dotenv.parser import parse_stream

    for binding in parse_stream(io.StringIO(text)):
        if binding.key and binding.value:
            yield binding.key, binding.value, hint_of(binding.key)


def _in_lines(file: str, lines: list[str]) -> Iterator[Setting]:
    """Bare `name = value` lines, YAML's lists and blocks, and keys or passwords that stand alone."""
    parent, parent_indent, last_value = "", -1, ""
    for line in lines:
        text, indent = line.strip(), len(line) - len(line.lstrip(" -"))
        above = hint_of(parent) if indent > parent_indent and parent else Hint.NONE
        pair = None if is_base64(text) else _BARE_PAIR.match(line)
        if len(lines) == 1 and not (pair and (pair[1].isupper() or " " in text or ".env" in file)):
            yield file, text, Hint.SECRET if len(text) >= 8 or hint_of(file) > Hint.NONE else Hint.NONE
        if pair:
            name, value = pair[1], re.split(r"[ \t][#;]", pair[2], maxsplit=1)[0].rstrip(" \t,;")
            name = last_value if name == "value" else name  # `- name: PASSWORD`, then `value: ...`
            last_value = value
            if value in ("", "|", ">", "|-", ">-"):
                parent, parent_indent = name, indent
            elif text.startswith("#") and " " in value:  # a remark, not a setting that is switched off
                yield from _in_prose(text)
            elif value[0] in "\"'{[":
                yield name, value.strip("\"'"), Hint.SETTING
            else:
                yield name or file, value, _nested(name, above)
        elif above > Hint.NONE:
            yield parent, text.removeprefix("- ").strip("\"',"), above
        elif " " in text or text.startswith(("#", "[", "<")):
            yield from _in_prose(text, loosely="machine " in text or text.startswith("password "))
            yield from ((file, word, Hint.SETTING) for word in text.split())
        else:
            is_key = looks_like_password(text) or is_base64(text) or (len(lines) <= 20 and not text.islower())
            yield file, text, Hint.NONE if is_key else Hint.SETTING


def _in_prose(text: str, *, loosely: bool = False) -> Iterator[Setting]:
    """`the password is x`. In a .netrc, which is read `loosely`, even a plain word counts."""
    for name, word in _WORDED_PAIR.findall(text):
        if loosely or (looks_like_password(word := word.rstrip(".,;")) and not re.search(r"""[("'\[]""", word)):
            yield name, word, Hint.SECRET


def _quoted_pairs(text: str) -> Iterator[tuple[str, str]]:
    for name, double_quoted, single_quoted in _QUOTED_PAIR.findall(text):
        value = re.sub(r'\\([n"\\/])', lambda found: "\n" if found[1] == "n" else found[1], double_quoted)
        yield name, value or single_quoted


def _if_certain(name: str, value: str) -> Hint:
    """Where most values are not secret, a name has to say so."""
    hint = hint_of(name)
    return hint if hint == Hint.SECRET or (hint == Hint.VAGUE and looks_like_password(value)) else Hint.SETTING


def _nested(name: str, above: Hint) -> Hint:
    """Under `passwords`, even `db` names one; under `credentials`, `user` may still be an everyday word."""
    return max(hint_of(name), Hint.NONE if above == Hint.SECRET else Hint.SETTING)
