"""The exact bytes of every version that a checkpoint names.

A digest is git's id for those bytes, so what a repository already holds need not be read. Instead its objects,
which never change, are mirrored in a directory that git can still read after the repository is gone.
"""

import filecmp
import hashlib
import io
import os
import re
import shutil
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from harness.dirs import private
from harness.git import git, scratch_repository
from harness.store.database import Database
from harness.store.originals import chunks

NOT_KEPT = "~"  # starts the digest of a file that is known only by its inode, size and time
MIRRORED = "="  # starts the digest of one of git's object files, followed by its name
_INLINE_BYTES = 1 << 20
_OBJECT = r"(?:^|/)objects/([0-9a-f]{2}/[0-9a-f]{38,62}|pack/pack-[0-9a-f]{40,64}\.(?:pack|idx|rev|bitmap))$"


def object_name(path: str) -> str | None:
    found = re.search(_OBJECT, path)
    return found[1] if found else None


class Contents:
    """Content is added and removed inside a transaction of the database, or under the directory's lock."""

    def __init__(self, database: Database, root: Path) -> None:
        self._database, self._root = database, root
        self._directory = database.path.parent
        self._large, self._objects = self._directory / "large", self._directory / "objects"

    def add(self, data: bytes) -> str:
        digest = hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()
        self._database.query("INSERT OR IGNORE INTO blobs VALUES (?, ?)", digest, data)
        return digest

    def add_path(self, path: str, mode: int) -> str:
        """A file's bytes or a link's target. Empty if it cannot be read."""
        try:
            if stat.S_ISLNK(mode):
                return self.add(os.fsencode(os.readlink(path)))
            fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError:
            return ""
        try:
            opened = os.fstat(fd)
            return self.add_file(fd, opened.st_size) if stat.S_ISREG(opened.st_mode) else ""
        finally:
            os.close(fd)

    def add_file(self, fd: int, size: int, offset: int = 0) -> str:
        if size <= _INLINE_BYTES:
            return self.add(b"".join(chunks(fd, size, offset)))
        hashed = hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)
        incoming = private(self._large) / "incoming"
        with open(os.open(incoming, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as copy:
            for chunk in chunks(fd, size, offset):
                hashed.update(chunk)
                copy.write(chunk)
        incoming.replace(self._large / hashed.hexdigest())
        return hashed.hexdigest()

    def mirror_object(self, source: str, name: str, *, copy: bool) -> bool:
        """Whether the mirror now holds, as `name`, the bytes of `source`."""
        target = f"{self._objects}/{name}"
        try:
            if os.path.exists(target):
                return os.path.samefile(source, target) or filecmp.cmp(source, target, shallow=False)
            if not os.path.isdir(os.path.dirname(target)):
                private(Path(target).parent)
            if copy:
                os.replace(shutil.copy(source, f"{target}.{os.urandom(4).hex()}"), target)
            else:
                os.link(source, target, follow_symlinks=False)
        except OSError:
            return False
        return True

    def sizes_in_git(self, digests: Iterable[str]) -> list[int | None]:
        """In turn, the size of each digest's content, if the mirror holds it."""
        lines = self._cat_file("--batch-check=%(objectsize)", digests).splitlines()
        return [int(line) if line.isdigit() else None for line in lines]

    def open(self, digest: str) -> BinaryIO:
        if digest.startswith(MIRRORED):
            return open(self._objects / digest[1:], "rb")
        for (data,) in self._database.query("SELECT data FROM blobs WHERE digest = ?", digest):
            return io.BytesIO(data)
        return open(self._large / digest, "rb")

    def read(self, digest: str) -> bytes:
        with self.open(digest) as content:
            return content.read()

    def fetch(self, digests: Iterable[str]) -> None:
        """Makes `digests` ready to open, by copying those that only git's objects hold."""
        if not self._objects.exists():
            return
        wanted = [digest for digest in set(digests) if self._only_in_git(digest)]
        for start in range(0, len(wanted), 1000):
            output = io.BytesIO(self._cat_file("--batch", wanted[start : start + 1000]))
            while header := output.readline().split():
                if header[-1].isdigit():
                    self.add(output.read(int(header[-1]) + 1)[:-1])

    def drop_copies(self, used: Collection[str]) -> None:
        stored = self._database.query("SELECT digest FROM blobs")
        self._database.many("DELETE FROM blobs WHERE digest = ?", [row for row in stored if row[0] not in used])
        for file in self._large.glob("*"):
            if file.name not in used:
                file.unlink()

    def drop_objects(self, used: Collection[str]) -> None:
        names = [f"{file.parent.name}/{file.name}" for file in self._objects.glob("*/*")]
        if unused := [name for name in names if MIRRORED + name not in used]:
            self._unlink_objects(unused, set(filter(self._only_in_git, used)))

    def _unlink_objects(self, unused: list[str], borrowed: set[str]) -> None:
        # The objects to drop may be the last home of a version that is still wanted.
        staying = self._directory / "staying"
        shutil.rmtree(staying, ignore_errors=True)
        shutil.copytree(self._objects, staying, copy_function=os.link)
        for name in unused:
            (staying / name).unlink()
        found = self._cat_file("--batch-check=%(objectname)", borrowed, staying).decode().splitlines()
        shutil.rmtree(staying)
        self.fetch(borrowed.difference(found))
        for name in unused:
            with suppress(FileNotFoundError):
                (self._objects / name).unlink()

    def _only_in_git(self, digest: str) -> bool:
        if not digest or digest.startswith((NOT_KEPT, MIRRORED)):
            return False
        inline = self._database.query("SELECT 1 FROM blobs WHERE digest = ?", digest)
        return not inline and not os.path.exists(f"{self._large}/{digest}")

    def _cat_file(self, mode: str, digests: Iterable[str], objects: Path | None = None) -> bytes:
        asked = "".join(f"{digest}\n" for digest in digests).encode()
        with scratch_repository() as scratch:
            variables = {"GIT_DIR": str(scratch), "GIT_OBJECT_DIRECTORY": str(objects or self._objects)}
            return git(self._root, "cat-file", "--buffer", mode, input=asked, env=variables).stdout
