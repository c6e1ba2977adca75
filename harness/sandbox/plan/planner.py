"""From the rules to the mounts of one command."""

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from harness.dirs import cache_dir, config_dir, state_dir
from harness.effects import Access, Decision
from harness.paths import nearest, outermost, within
from harness.sandbox.approved import CLEAN, STASH
from harness.sandbox.files import is_socket, read_regular
from harness.sandbox.git.repositories import Repositories
from harness.sandbox.mounts import Kind, Mount, Plan, by_path, same
from harness.sandbox.places import Places
from harness.sandbox.plan.downloads import Downloads
from harness.sandbox.plan.masks import Masks
from harness.sandbox.plan.outside import APPROVAL_LIMIT, Outside, TooLarge, host_sockets
from harness.sandbox.plan.restrictions import Restrictions, restrictions
from harness.sandbox.plan.staging import Staged, stage
from harness.sandbox.plan.survey import Survey
from harness.sandbox.plan.toolchains import system, system_secrets, toolchains
from harness.workspace import Workspace

_NEVER_OPENED = {"/proc", "/dev"}


@dataclass(frozen=True)
class Prepared:
    plan: Plan
    restrictions: Restrictions
    granted: list[str]  # the paths that this command alone may read
    opened: list[str]  # the paths that this command alone may write
    staged: list[Staged]
    mount_points: set[str]  # in the private directories
    notes: list[str]

    def deliver(self) -> None:
        for each in self.staged:
            each.deliver()


class Planner:
    def __init__(
        self, workspace: Workspace, survey: Survey, repositories: Repositories, places: Places, git_hooks: str
    ) -> None:
        self._workspace = workspace
        self._root = str(workspace.root)
        self._survey = survey
        self._repositories = repositories
        self._places = places
        self._masks = Masks(workspace, places)
        self._outside = Outside(survey.policy)
        self._downloads = Downloads(places, self._root)
        self.own_files: set[str] = set()
        self._cached: tuple[object, Restrictions] | None = None
        # Found before any command has run, since commands can rewrite the links that lead to them.
        self._toolchains = toolchains(places.real_home, str(workspace.real_root), git_hooks)

    def prepare(self, access: Access, *, read_only: bool, alone: bool, extra: Iterable[Mount] = ()) -> Prepared:
        if self._survey.policy is not self._outside.policy:
            self._outside = Outside(self._survey.policy)
        granted = self._absolute(access.read)
        opened = [] if read_only else self._to_open(access)
        sealed = read_only or self._workspace.origin is not None

        cwd = str(self._workspace.cwd) if self._workspace.cwd.is_dir() else self._root
        downloads = self._downloads.mounts(self._allowed_hosts(access))
        plan = Plan(by_path([*self._base, *downloads, *extra]), self._at_origin(cwd))
        notes = self._add_outside(plan, granted, access.read_unless_denied, None if sealed else opened)
        elsewhere = [] if sealed else sorted(outermost(path for path in opened if not within(path, self._root)))
        staged = [each for path in elsewhere if (each := stage(plan, path, self._places.scratch, alone=alone))]
        shown = [path for path in granted if within(path, self._root)]
        restricted = self._add_workspace(plan, shown, opened, read_only, access.git)
        self._hide_the_rest(plan, restricted, granted + opened, self._absolute(access.sockets))
        if self._workspace.origin:
            twins = [mount for mount in plan.mounts.values() if within(mount.path, self._root)]
            plan.mounts.update(by_path(mount._replace(path=self._at_origin(mount.path)) for mount in twins))
        _drop_what_masks_cover(plan, self._root)
        return Prepared(plan, restricted, granted, opened, staged, self._places.make_mount_points(plan), notes)

    def _to_open(self, access: Access) -> list[str]:
        """Those that a command could not write anyway. Being a hard link to a locked file is no reason."""
        survey, approved = self._survey, self._absolute(access.write)

        def is_closed(path: str) -> bool:
            return path in survey.guarded or not within(path, self._root) or path == f"{self._root}/.git/config"

        return [
            path
            for path in approved + self._absolute(access.write_if_asked)
            if (path in approved and is_closed(path)) or survey.policy.edit_guarded(path, not os.path.isfile(path))
        ]

    def _add_outside(
        self, plan: Plan, granted: list[str], approved: Iterable[str], opened: list[str] | None
    ) -> list[str]:
        """With `opened` None, nothing outside may be written, whatever the rules say."""
        policy, notes = self._survey.policy, []

        def is_fixed(path: str) -> bool:
            """In the workspace, a command can have put a link to anywhere."""
            return not within(path, self._root) or path in self._survey.hidden

        editable = policy.outside_paths("Edit", Decision.ALLOW)
        for path in filter(policy.readable, policy.outside_paths("Read", Decision.ALLOW) + editable):
            self._open(plan, path, Kind.READ)
        for path in [*approved, *(path for path in self.own_files if os.path.realpath(path) == path)]:
            if is_fixed(path) and not policy.read_denied(path, os.path.isdir(path)):
                notes += self._open(plan, path, Kind.READ, APPROVAL_LIMIT)
        for pattern in granted:
            for path in filter(is_fixed, {pattern, *glob.glob(pattern, include_hidden=True)}):
                self._open(plan, path, Kind.READ)
        for path in editable if opened is not None else ():
            is_dir = os.path.isdir(path)
            if policy.allowing("Edit", policy.spellings(path), is_dir) and not policy.edit_denied(path, is_dir):
                self._open(plan, path, Kind.WRITE)
        for path in filter(is_fixed, opened or ()):
            notes += self._open(plan, path, Kind.WRITE, APPROVAL_LIMIT)
        return notes

    @cached_property
    def _base(self) -> list[Mount]:
        places = self._places
        installed = [Mount(Kind.READ, path, os.path.realpath(path)) for path in self._toolchains]
        secrets = [path for top in self._toolchains for _, path in self._outside.at_top_level(top)]
        return [
            *system(),
            Mount(Kind.WRITE, "/tmp", places.tmp),
            Mount(Kind.WRITE, "/var/tmp", places.var_tmp),
            Mount(Kind.WRITE, places.home, places.private_home),
            *installed,
            *self._borrowed_objects(),
            *map(self._masks.plain, system_secrets() + secrets),
        ]

    def _borrowed_objects(self) -> Iterator[Mount]:
        """A dry run's repositories read the real ones' objects through links beside the view."""
        for directory in self._repositories.settled if self._workspace.origin else ():
            for path in map(os.path.normpath, read_regular(f"{directory}/objects/info/alternates").splitlines()):
                if os.path.dirname(path) == os.path.dirname(self._root) and os.path.isdir(path):
                    yield Mount(Kind.READ, path, os.path.realpath(path))

    def _allowed_hosts(self, access: Access) -> list[str]:
        rules = (rule for rule in self._survey.policy.rules if rule.tool == "Net" and rule.decision == Decision.ALLOW)
        return [*access.net, *(rule.pattern or "*" for rule in rules)]

    def _absolute(self, paths: Iterable[str]) -> list[str]:
        found = [os.path.normpath(os.path.join(self._root, os.path.expanduser(path))) for path in paths]
        real = str(self._workspace.real_root)
        return [self._root + path[len(real) :] if within(path, real) else path for path in found]

    def _at_origin(self, path: str) -> str:
        return str(self._workspace.real_root) + path[len(self._root) :]

    def _open(self, plan: Plan, path: str, kind: Kind, limit: int | None = None) -> list[str]:
        real, notes = os.path.realpath(path), []
        is_ours = within(real, self._root) or within(real, str(self._workspace.real_root))
        if is_ours or real == "/" or nearest(real, _NEVER_OPENED) or not os.path.exists(real):
            return []
        if (kind == Kind.READ and plan.shows(real) and plan.shows(path)) or self._is_in_private_tmp(real):
            return []
        try:
            is_granted = self._survey.policy.read_denied(real, os.path.isdir(real))
            inner = [] if is_granted else self._outside.restricted_in(real, writable=kind == Kind.WRITE, limit=limit)
        except TooLarge:
            inner = self._outside.top_level_only(real, writable=kind == Kind.WRITE)
            notes.append(f"{path} is too large to open whole, so its subdirectories looked empty. Name one of them.")
        for name in {real} if plan.shows(os.path.dirname(path)) or within(path, self._root) else {real, path}:
            plan.mounts[name] = Mount(kind, name, real)
            for inner_kind, each in inner:
                mount = self._masks.plain(each) if inner_kind == Kind.MASK else same(Kind.READ, each)
                if not within(each, self._root):
                    plan.mounts[name + each[len(real) :]] = mount._replace(path=name + each[len(real) :])
        return notes

    def _is_in_private_tmp(self, path: str) -> bool:
        return path == "/tmp" or (within(path, "/tmp") and self._places.has_own(path))

    def _add_workspace(
        self, plan: Plan, read: list[str], write: list[str], read_only: bool, services: tuple[str, ...]
    ) -> Restrictions:
        survey, repositories = self._survey, self._repositories
        git_parts = set(repositories.protected())
        targets = [
            (os.path.realpath(link), os.path.exists(link)) for link in (self._cached[1].links if self._cached else ())
        ]
        key = survey.version, git_parts, read, write, targets
        if not self._cached or self._cached[0] != key:
            self._cached = key, restrictions(survey, git_parts, read, write)
        restricted = self._cached[1]

        kind = Kind.READ if read_only else Kind.WRITE
        plan.mounts[self._root] = same(kind, self._root)
        if shared := repositories.elsewhere:
            plan.mounts[shared] = same(Kind.READ if self._workspace.origin else kind, shared)
        self._borrow(plan)
        writable = [path for path in restricted.locked if plan.shows(path) and os.path.exists(path)]
        plan.mounts.update(by_path(same(Kind.READ, path) for path in writable))
        ours = [path for path in restricted.hidden if within(path, self._root)]
        configs = {path for path in git_parts.intersection(writable) if path.endswith("/config")}
        # Git gives up half way at a file that it cannot remove or reset, so it must see no reason to.
        is_tidying = STASH in services or CLEAN in services
        kept = [path for path in writable if is_tidying and within(path, self._root) and "/.git/" not in f"{path}/"]
        stand_ins = self._masks.in_workspace(ours, kept, configs, lambda path: plan.shows(path) and path not in write)
        if STASH in services:
            stand_ins += self._masks.as_in_the_index(kept, restricted.hidden)
        plan.mounts.update(by_path(stand_ins))
        return restricted

    def _borrow(self, plan: Plan) -> None:
        for relative in self._workspace.borrowed:
            path, original = f"{self._root}/{relative}", f"{self._workspace.origin}/{relative}"
            if self._survey.policy.read_denied(path, os.path.isdir(original)) or os.path.realpath(path) != path:
                continue
            plan.mounts[path] = Mount(Kind.BORROWED if os.path.isdir(original) else Kind.READ, path, original)
            for _, each in self._outside.restricted_in(original, writable=False):
                if not self._survey.is_published(inner := path + each[len(original) :]):
                    plan.mounts[inner] = self._masks.plain(each)._replace(path=inner)

    def _hide_the_rest(self, plan: Plan, restricted: Restrictions, granted: list[str], sockets: list[str]) -> None:
        """What is denied outside the workspace, wherever some mount has brought it into sight."""
        denied = [*self._outside.denied, *restricted.hidden]
        denied += host_sockets(self._root, self._survey.sockets)
        denied += map(str, (state_dir(), cache_dir(), config_dir()))
        for path in filter(plan.shows, denied):
            real = os.path.realpath(path)
            if plan.shows(real) and os.path.exists(real) and real not in granted and not within(self._root, real):
                plan.mounts[real] = self._masks.plain(real)
        for path in sockets:
            if is_socket(path):
                real = os.path.realpath(path)
                plan.mounts.update(by_path(Mount(Kind.WRITE, name, real) for name in (real, path)))


def _drop_what_masks_cover(plan: Plan, root: str) -> None:
    """A mask has no place to mount on. Outside the workspace, one gives way to a grant for something inside it."""
    for mount in plan.ordered():
        outer = plan.around(mount.path)
        if outer and outer.kind == Kind.MASK:
            if mount.kind == Kind.MASK or within(outer.path, root):
                del plan.mounts[mount.path]
            else:
                plan.mounts[outer.path] = Mount(Kind.SCRATCH, outer.path, "")
