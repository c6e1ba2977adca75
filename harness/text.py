"""Text from models, files and commands, made safe to show and bounded in size."""

import re

# Controls, bidirectional overrides and invisible spaces: each can make a prompt show other than what will run.
_DISGUISES = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff\U000e0000-\U000e007f]"
)
_SURROGATES = re.compile("[\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with whatever a terminal would act on spelled out. Tabs and newlines stay."""
    return _DISGUISES.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def encodable(text: str) -> str:
    """`text` without the lone surrogates that stand for undecodable bytes, so that it can be sent or stored."""
    return text if text.isascii() else _SURROGATES.sub("\ufffd", text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def clip(text: str, limit: int, advice: str = "") -> str:
    """The head and tail of `text` in at most `limit` characters, with how much was cut between them."""
    if len(text) <= limit:
        return text
    room = max(0, limit - len(advice) - 50)
    head, tail = text[: room // 2], text[len(text) - (room - room // 2) :]
    return f"{head}\n[... {len(text) - room} characters cut. {advice}".rstrip() + f"]\n{tail}"
