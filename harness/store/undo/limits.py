"""What is too large for a checkpoint to keep."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from harness.paths import nearest
from harness.store.ignored import holds_dependencies, ignored_paths
from harness.workspace import Workspace

MIB = 1 << 20
FILE_BYTES = 100 * MIB
TOTAL_BYTES = 1024 * MIB
IGNORED_FILES = 5000  # in one ignored directory
_NAMED_SINGLY = 5


def too_large(workspace: Workspace, sizes: Mapping[str, int], room: int, *, spare_ignored: bool) -> set[str]:
    """The files to do without, so that the rest fit in `room`. With `spare_ignored`, also bulky ignored ones."""
    left_out = {path for path, size in sizes.items() if size > FILE_BYTES}
    total = sum(sizes.values()) - sum(sizes[path] for path in left_out)
    if total <= room and not (spare_ignored and (len(sizes) > IGNORED_FILES or total > FILE_BYTES)):
        return left_out
    groups = _by_ignored_path(workspace, (path for path in sizes if path not in left_out))
    for top, paths in groups.items() if spare_ignored else ():
        left_out.update(_bulk_of(workspace.root, top, paths, sizes))
    ignored = {path for paths in groups.values() for path in paths}
    for path in sorted(sizes.keys() - left_out, key=lambda path: (path in ignored, sizes[path])):
        if sizes[path] > room:
            left_out.add(path)
        else:
            room -= sizes[path]
    return left_out


def _by_ignored_path(workspace: Workspace, paths: Iterable[str]) -> dict[str, list[str]]:
    ignored = ignored_paths(workspace.real_root, workspace.root)
    groups: dict[str, list[str]] = {}
    for path in paths if ignored else ():
        if top := nearest(path, ignored):
            groups.setdefault(top, []).append(path)
    return groups


def _bulk_of(root: Path, top: str, paths: list[str], sizes: Mapping[str, int]) -> list[str]:
    if holds_dependencies(root / top):
        return paths if len(paths) > IGNORED_FILES or sum(sizes[path] for path in paths) > FILE_BYTES else []
    if len(paths) <= IGNORED_FILES:
        return []
    # A database beside a huge cache is still worth keeping: the most crowded parts go first.
    parts: dict[str, list[str]] = {}
    for path in paths:
        part, below, _ = path[len(top) + 1 :].partition("/")
        parts.setdefault(part if below else "*" + os.path.splitext(part)[1], []).append(path)
    bulk: list[str] = []
    for crowded in sorted(parts.values(), key=len, reverse=True):
        if len(paths) - len(bulk) > IGNORED_FILES // 5:
            bulk += crowded
    return bulk


def summarize(paths: Iterable[str]) -> list[str]:
    """`paths` for a person to read: many in one place become that directory and a count."""
    groups: dict[str, list[str]] = {}
    for path in sorted(paths):
        groups.setdefault(path.partition("/")[0], []).append(path)
    names = []
    for group in groups.values():
        few = len(group) <= _NAMED_SINGLY
        names += group if few else [f"{os.path.commonpath([group[0], group[-1]])}/ ({len(group):,} files)"]
    return names
