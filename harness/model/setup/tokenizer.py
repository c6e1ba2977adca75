"""Ollama's converter marks a pre-tokenizer that it does not know as `default`, which splits JSON and code wrongly."""

import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

CHUNK = 1 << 20
_ALIGNMENT = 32  # what Ollama's converter writes
_STRING, _ARRAY = 8, 9
_WIDTHS = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}
# The steps in tokenizer.json -> llama.cpp's name for them. Ollama tells apart only those with a Split step.
_PRE_TOKENIZERS = {("Digits", "ByteLevel"): "smollm", ("ByteLevel",): "gpt-2"}


def right_pre_tokenizer(folder: Path) -> str | None:
    """What the converter should have written for this model, if it is one that it gets wrong."""
    try:
        first = json.loads((folder / "tokenizer.json").read_bytes())["pre_tokenizer"]
        return _PRE_TOKENIZERS.get(tuple(step["type"] for step in first.get("pretokenizers", [first])))
    except (OSError, ValueError, LookupError, AttributeError):
        return None


def with_pre_tokenizer(gguf: Path, name: str) -> Iterator[bytes]:
    """The bytes of `gguf` with its `default` pre-tokenizer renamed, so that no second copy need be written."""
    with gguf.open("rb") as file:
        _skip_header(file)
        length = file.tell()
        file.seek(0)
        header = file.read(length).replace(_setting("default"), _setting(name), 1)
        yield header + bytes(-len(header) % _ALIGNMENT)
        file.seek(-length % _ALIGNMENT, 1)
        yield from iter(lambda: file.read(CHUNK), b"")


def _setting(value: str) -> bytes:
    return b"tokenizer.ggml.pre" + struct.pack("<IQ", _STRING, len(value)) + value.encode()


def _skip_header(file: BinaryIO) -> None:
    file.seek(8)  # magic and version
    tensors, settings = _number(file, 8), _number(file, 8)
    for _ in range(settings):
        _skip(file, _STRING)
        _skip(file, _number(file, 4))
    for _ in range(tensors):
        _skip(file, _STRING)
        file.seek(_number(file, 4) * 8 + 12, 1)  # shape, type and offset


def _skip(file: BinaryIO, kind: int) -> None:
    if kind == _ARRAY:
        item = _number(file, 4)
        for _ in range(_number(file, 8)):
            _skip(file, item)
    else:
        file.seek(_number(file, 8) if kind == _STRING else _WIDTHS[kind], 1)


def _number(file: BinaryIO, width: int) -> int:
    return int.from_bytes(file.read(width), "little")
