"""The survey's files as few places to hide or lock, under every name that they have."""

import os
import stat
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from harness.errors import ToolError
from harness.paths import nearest, outermost, parents, within
from harness.sandbox.files import status_of
from harness.sandbox.plan.survey import ANY_NAME, Survey

MOUNT_LIMIT = 20_000  # the kernel takes 100,000, and each may need its directories pinned


@dataclass(frozen=True)
class Restrictions:
    hidden: set[str]
    locked: set[str]
    links: dict[str, str]  # no mount can hold a link in place, so these are put back afterwards


def restrictions(
    survey: Survey, git_parts: Iterable[str], read: Collection[str], write: Collection[str]
) -> Restrictions:
    """`read` and `write` are the paths that this one command was granted."""
    shown = {path for path in survey.hidden if is_named(path, read)}
    opened = {path for path in survey.guarded if survey.is_opened(path, write)} | set(write)
    hidden = survey.hidden - shown
    locked = (survey.frozen | survey.guarded | shown | set(git_parts)) - opened
    links = {path: os.readlink(path) for path in locked | hidden if _is_link(survey, path)}
    hidden, locked = _all_names(survey, hidden) - _all_names(survey, shown), _all_names(survey, locked)

    policy = survey.policy
    hidden = _gathered(survey, hidden, hidden, read, policy.read_denied)
    locked = _gathered(
        survey,
        locked,
        locked | survey.hidden,
        write,
        lambda path: policy.edit_denied(path) or policy.edit_guarded(path),
    )
    locked = {path for path in locked if not nearest(path, hidden)}
    if len(hidden) + len(locked) > MOUNT_LIMIT:
        raise ToolError(
            f"Not run: the Read and Edit rules name {len(hidden) + len(locked)} separate files, such as "
            f"{os.path.relpath(min(hidden | locked), survey.root)}, and the sandbox can guard {MOUNT_LIMIT}. "
            "Tell the user to name whole directories in agent.toml."
        )
    return Restrictions(hidden, locked, links)


def is_named(path: str, granted: Collection[str]) -> bool:
    return bool(nearest(path, granted)) or any(fnmatchcase(path, pattern) for pattern in granted)


def _is_link(survey: Survey, path: str) -> bool:
    status = survey.status.get(path) or status_of(path, survey.root)
    return status is not None and stat.S_ISLNK(status.st_mode)


def _all_names(survey: Survey, paths: set[str]) -> set[str]:
    """`paths` with each link replaced by its target, and with their hard links."""
    links = {path for path in paths if _is_link(survey, path)}
    targets = {target for target in map(os.path.realpath, links) if os.path.exists(target)}
    real = (paths - links) | {target for target in targets if not within(survey.root, target)}
    return real | survey.other_names(real)


def _gathered(
    survey: Survey, paths: set[str], covered: set[str], spared: Iterable[str], applies: Callable[[str], object]
) -> set[str]:
    """`paths`, with a directory in place of its files wherever the rule covers all that is or could be in it."""
    above = {up for directory in set(map(os.path.dirname, paths)) for up in (directory, *parents(directory))}
    whole = {
        up
        for up in above
        if up.startswith(f"{survey.root}/") and "/.git/" not in f"{up}/" and applies(f"{up}/{ANY_NAME}")
    }
    if whole:
        prefixes = tuple(f"{path[len(survey.root) + 1 :]}/" for path in outermost(whole))
        inside = {f"{survey.root}/{path}" for path in survey.files() if path.startswith(prefixes)}
        for exception in {path for path in inside - covered if not os.path.islink(path)}.union(spared):
            whole.difference_update((exception, *parents(exception)))
    return outermost(paths | whole)
