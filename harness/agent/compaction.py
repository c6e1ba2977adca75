"""Makes a history smaller without asking the model, since a request for a summary would be slow and lose the cache."""

from collections.abc import Sequence
from dataclasses import replace

from harness.agent.history import calls_of, entry_of, size_of
from harness.events import Json
from harness.text import clip

DROPPED = "[Dropped to save room. Call again if you need it.]"
DIGEST = "[Earlier steps were dropped to save room. In short:]"
SHORT = 200  # characters: what is no longer than this is not worth dropping


def compacted(messages: Sequence[Json], room: int) -> list[Json]:
    """`messages` in `room` bytes, if the latest task allows: old output goes first, then the oldest steps."""
    kept = list(messages)
    task = max((index for index, message in enumerate(kept) if "task" in message), default=0)
    last_step = max((index for index, message in enumerate(kept) if message["role"] != "tool"), default=0)
    excess = sum(map(size_of, kept)) - room
    for index in range(last_step):
        if excess > 0 and index != task:
            kept[index] = _slimmed(messages[index])
            excess -= size_of(messages[index]) - size_of(kept[index])
    if excess <= 0:
        return kept

    cut, excess = 0, excess + room // 5  # the digest's share
    while cut < last_step and (excess > 0 or kept[cut]["role"] == "tool"):
        excess -= size_of(kept[cut]) if cut != task else 0
        cut += 1
    if excess > 0 and (results := len(kept) - last_step - 1):
        share = max(SHORT, (sum(map(size_of, kept[last_step + 1 :])) - excess) // results)
        kept[last_step + 1 :] = [_clipped(message, share) for message in kept[last_step + 1 :]]
        kept[last_step] = _slimmed(kept[last_step])
    dropped = [message for index, message in enumerate(kept[:cut]) if index != task]
    return [*_digest(dropped, room // 5), *([kept[task]] if task < cut else []), *kept[cut:]]


def _slimmed(message: Json) -> Json:
    slim = {key: value for key, value in message.items() if key != "thinking"}
    if message["role"] == "tool" and len(message["content"]) > SHORT:
        slim["content"] = DROPPED
    if "task" in message:
        slim["content"] = message["task"]
    if calls := calls_of(message):
        # A stub in place of a long argument would be copied into files, so the argument goes altogether.
        short = [{key: value for key, value in call.arguments.items() if len(str(value)) <= SHORT} for call in calls]
        slim["tool_calls"] = [entry_of(replace(call, arguments=each)) for call, each in zip(calls, short, strict=True)]
    return slim


def _clipped(message: Json, size: int) -> Json:
    characters = len(message["content"]) * size // max(1, size_of(message))
    return message | {"content": clip(message["content"], max(SHORT, characters), "Ask for a smaller part.")}


def _digest(dropped: Sequence[Json], room: int) -> list[Json]:
    """What the user asked, and then as many of the latest calls and answers as fit."""
    lines: list[str] = []
    for message in dropped:
        if message["content"].startswith(DIGEST):
            lines += message["content"].split("\n")[1:]
        elif "task" in message:
            lines.append(_line("User", message["task"], 2 * SHORT))
        elif calls := calls_of(message):
            lines += [_line(call.name, str(next(iter(call.arguments.values()), "")), 80) for call in calls]
        elif message["role"] == "assistant":
            lines.append(_line("You", message["content"], SHORT))
    asks = [index for index, line in enumerate(lines) if line.startswith("User: ")]
    chosen = set()
    room -= len(DIGEST)
    for index in dict.fromkeys([*asks[:1], *reversed(asks), *reversed(range(len(lines)))]):
        if (room := room - len(lines[index].encode(errors="replace")) - 1) < 0:
            break
        chosen.add(index)
    text = "\n".join([DIGEST, *(lines[index] for index in sorted(chosen))])
    return [{"role": "user", "content": text}] if chosen else []


def _line(label: str, text: str, limit: int) -> str:
    return f"{label}: {' '.join(text[:limit].split())}"
