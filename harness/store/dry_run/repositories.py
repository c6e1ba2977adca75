"""Gives a view git directories of its own, even where the real tree has only a pointer to one."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from harness.git import git, git_directories
from harness.store.dry_run.copier import target_in_view

_NOT_COPIED = {"objects", "worktrees", "modules", "lfs", "commondir", "gitdir", "locked"}


def copy_repository(origin: Path, root: Path, directory: str) -> None:
    """For the working tree at `directory`, unless its pointer leads to another project's repository."""
    found, ours = git_directories(origin / directory), [origin, *(git_directories(origin) or ())]
    if not found or not all(any(map(place.is_relative_to, ours)) for place in found):
        return
    own, common = found
    copy = root / directory / ".git"
    copy.mkdir()
    _copy_entries(_entries_of(own, common), copy, origin, root)
    _lend_objects(common, copy, root)
    _unset_work_tree(origin, copy)
    if own != common and (own / "reftable").exists():
        _copy_head(origin, own, copy)


def _entries_of(own: Path, common: Path) -> list[os.DirEntry[str]]:
    entries = list(os.scandir(common))
    if own != common:  # A linked worktree has its own HEAD, index and merge state.
        entries = [each for each in entries if not re.match(r"[A-Z_]+$|index|rebase-|sequencer", each.name)]
        entries += [each for each in os.scandir(own) if each.name != "reftable"]
    return [each for each in entries if each.name not in _NOT_COPIED]


def _copy_entries(entries: list[os.DirEntry[str]], directory: Path, origin: Path, root: Path) -> None:
    for entry in entries:
        with suppress(FileNotFoundError):  # the user's own git may be at work
            _copy_entry(entry, directory, origin, root)


def _copy_entry(entry: os.DirEntry[str], directory: Path, origin: Path, root: Path) -> None:
    copy = directory / entry.name
    if entry.is_dir(follow_symlinks=False):
        if copy.is_symlink():  # the shared one's, which must not lead this worktree's files elsewhere
            copy.unlink()
        copy.mkdir(exist_ok=True)
        _copy_entries(list(os.scandir(entry)), copy, origin, root)
    elif entry.is_symlink():
        if not entry.name.startswith("config") and not os.path.lexists(copy):
            copy.symlink_to(target_in_view(entry.path, str(copy), str(origin), str(root)))
    elif entry.is_file() and not entry.name.endswith(".lock"):
        copy.unlink(missing_ok=True)
        shutil.copy2(entry, copy)


def _lend_objects(common: Path, copy: Path, root: Path) -> None:
    """New objects go into the view. The others are read through a link that the sandbox mounts read-only."""
    lent = root.parent / f"objects-{len(list(root.parent.glob('objects-*')))}"
    lent.symlink_to(common / "objects")
    (copy / "objects/info").mkdir(parents=True)
    (copy / "objects/pack").mkdir()
    (copy / "objects/info/alternates").write_bytes(os.fsencode(f"{lent}\n"))


def _unset_work_tree(origin: Path, copy: Path) -> None:
    for config in (copy / "config", copy / "config.worktree"):
        if config.is_file() and re.search(rb"(?im)worktree|bare\s*(=\s*[^f\s]|$)", config.read_bytes()):
            for key in ("core.worktree", "core.bare"):
                git(origin, "-C", "/", "config", "--file", str(config), "--unset-all", key)


def _copy_head(origin: Path, source: Path, copy: Path) -> None:
    """For the reftable format, in which HEAD is not a file."""
    for read, write in ("rev-parse", ["update-ref", "--no-deref"]), ("symbolic-ref", ["symbolic-ref"]):
        done = git(origin, f"--git-dir={source}", read, "HEAD")
        if not done.returncode:
            git(origin, f"--git-dir={copy}", *write, "HEAD", os.fsdecode(done.stdout).strip())
