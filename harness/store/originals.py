"""Each path of a dry run's view as it was copied. The real tree cannot tell, since the user may go on editing it."""

import os
import struct
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

CHUNK_BYTES = 1 << 20
_HEADER = struct.Struct("=HHQ")  # the lengths of the path and of the content follow the mode
_ORIGINAL = struct.Struct("=HiQQ")  # a third of a tuple's size, and there may be millions


class Original(NamedTuple):
    mode: int
    fd: int  # of the pack that holds its bytes, or a link's target
    size: int
    offset: int

    def read(self) -> bytes:
        return b"".join(chunks(self.fd, self.size, self.offset))


class Pack:
    """Many originals in one nameless file, which is far cheaper to make than a second copy of each."""

    def __init__(self, directory: Path) -> None:
        self.file = tempfile.TemporaryFile(dir=directory, buffering=1 << 16)  # noqa: SIM115

    def add(self, path: str, mode: int, size: int = 0, content: Iterable[bytes] = ()) -> None:
        name = os.fsencode(path)
        self.file.write(_HEADER.pack(mode, len(name), size) + name)
        self.file.writelines(content)

    def entries(self) -> Iterator[tuple[str, bytes]]:
        offset, fd = self.file.seek(0), self.file.fileno()
        while header := self.file.read(_HEADER.size):
            mode, length, size = _HEADER.unpack(header)
            offset += _HEADER.size + length
            yield os.fsdecode(self.file.read(length)), _ORIGINAL.pack(mode, fd, size, offset)
            offset = self.file.seek(offset + size)


class Originals:
    def __init__(self, packs: Iterable[Pack]) -> None:
        self._index = {path: packed for pack in packs for path, packed in pack.entries()}

    def __contains__(self, path: str) -> bool:
        return path in self._index

    def get(self, path: str) -> Original | None:
        return Original(*_ORIGINAL.unpack(self._index[path])) if path in self._index else None


def chunks(fd: int, size: int, offset: int = 0) -> Iterator[bytes]:
    """At most `size` bytes of a file, which may be growing or shrinking."""
    end = offset + size
    while offset < end and (chunk := os.pread(fd, min(CHUNK_BYTES, end - offset), offset)):
        offset += len(chunk)
        yield chunk
