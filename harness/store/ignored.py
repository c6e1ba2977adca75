"""Which paths are not the project's own work: what git ignores, dependencies and caches."""

import os
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path

from harness.dirs import cache_dir, data_dir, state_dir
from harness.git import fields, git, git_directories, scratch_repository
from harness.paths import parents
from harness.tree import in_git_directory

# Not "venv", which also names source packages. A virtualenv of any name is known by its pyvenv.cfg.
DEPENDENCIES = frozenset({"node_modules", ".venv", ".tox", ".nox", "__pypackages__", "bower_components"})
CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"})


def in_cache(path: str) -> bool:
    return not CACHES.isdisjoint(path.split("/"))


def is_gits(path: str) -> bool:
    """Whether a checkpoint's path lies inside a git directory. Only those outside the workspace are absolute."""
    return path[0] == "/" or in_git_directory(path)


def is_virtualenv(directory: str | Path) -> bool:
    return os.path.isfile(f"{directory}/pyvenv.cfg") and os.path.isdir(f"{directory}/bin")


def holds_dependencies(directory: Path) -> bool:
    return directory.name in DEPENDENCIES or is_virtualenv(directory)


def installed_in(root: Path) -> Callable[[str], bool]:
    """The test for whether a relative path lies in a directory of dependencies."""
    holds = cache(lambda directory: holds_dependencies(root / directory))
    return lambda path: any(map(holds, parents(path)))


def own_directories(root: Path) -> tuple[str, ...]:
    """Harness's own directories, each ending in a slash, if the workspace is wide enough to hold them."""
    places = (directory().resolve() for directory in (state_dir, cache_dir, data_dir))
    return tuple(f"{place.relative_to(root)}/" for place in places if place.is_relative_to(root))


def ignored_paths(root: Path, directory: Path) -> set[str]:
    """What is untracked and ignored in `directory`, relative to it. .gitignore files count outside git too."""
    listing = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]
    listing += [f"--exclude={name}/" for name in DEPENDENCIES | CACHES]
    done = git(root, "-C", str(directory), *listing) if git_directories(directory) else None
    if done is None or done.returncode:
        with scratch_repository() as scratch:
            done = git(root, *_as_work_tree(directory, scratch), *listing)
    paths = {path.rstrip("/") for path in fields(done.stdout)}
    # Git also lists a directory that merely holds nothing else.
    return paths - {above for path in paths for above in parents(path)}


def _as_work_tree(directory: Path, scratch: Path) -> list[str]:
    return ["-C", str(directory), f"--git-dir={scratch}", "--work-tree=."]


def ignored_among(root: Path, directory: Path, paths: Collection[str], exclude_file: bytes) -> set[str]:
    """Those of the existing `paths` that would be ignored if new. Reads nothing of `directory`'s own .git."""
    with scratch_repository() as scratch:
        usual = "".join(f"{name}/\n" for name in DEPENDENCIES | CACHES)
        (scratch / "info/exclude").write_bytes(usual.encode() + exclude_file)
        asked = os.fsencode("".join(f"./{path}\0" for path in paths))
        done = git(root, *_as_work_tree(directory, scratch), "check-ignore", "-z", "--stdin", input=asked)
    return {path.removeprefix("./") for path in fields(done.stdout)}
