"""From the rules to the mounts of one command."""

import glob
import os
import stat
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from harness.dirs import cache_dir, config_dir, state_dir
from harness.effects import Access, Decision
from harness.sandbox.files import put, read_regular
from harness.sandbox.home import downloads
from harness.sandbox.masks import Masks
from harness.sandbox.mounts import Kind, Mount, Plan, by_path, nearest, parents, same, within
from harness.sandbox.outside import APPROVAL_LIMIT, Outside, TooLarge, host_sockets
from harness.sandbox.places import Places
from harness.sandbox.repositories import Repositories
from harness.sandbox.restrictions import Restrictions, restrictions
from harness.sandbox.survey import Survey
from harness.sandbox.toolchains import system, system_secrets, toolchains
from harness.workspace import Workspace

_NEVER_OPENED = {"/proc", "/dev"}


@dataclass(frozen=True)
class Prepared:
    plan: Plan
    restrictions: Restrictions
    granted: list[str]  # the paths that this command alone may read
    opened: list[str]  # the paths that this command alone may write
    deliveries: dict[str, str]  # where an approved new file outside is really written, by its path
    notes: list[str]


class Planner:
    def __init__(self, workspace: Workspace, survey: Survey, repositories: Repositories, places: Places) -> None:
        self._workspace = workspace
        self._root = str(workspace.root)
        self._survey = survey
        self._repositories = repositories
        self._places = places
        self._masks = Masks(self._root, places.masks)
        self._outside = Outside(survey.policy)
        self._cached: tuple[object, Restrictions] | None = None
        # Found before any command has run, since commands can rewrite the links that lead to them.
        self._toolchains = toolchains(places.real_home, str(workspace.real_root))

    def prepare(self, access: Access, *, read_only: bool, extra: Iterable[Mount] = ()) -> Prepared:
        may_write_outside = not (read_only or self._workspace.origin)
        read, write = self._absolute(access.read), [] if read_only else self._absolute(access.write)
        policy, notes = self._survey.policy, list[str]()
        if policy is not self._outside.policy:
            self._outside = Outside(policy)
        plan = Plan(by_path([*self._base, *self._downloads(access), *extra]), self._at_origin(str(self._workspace.cwd)))

        for path in policy.outside_paths("Read", Decision.ALLOW) + policy.outside_paths("Edit", Decision.ALLOW):
            if not policy.read_denied(path, os.path.isdir(path)):
                self._open(plan, path, Kind.READ)
        for path in policy.outside_paths("Edit", Decision.ALLOW) if may_write_outside else ():
            if not policy.edit_denied(path, os.path.isdir(path)):
                self._open(plan, path, Kind.WRITE)
        for path in (found for pattern in read for found in {pattern, *glob.glob(pattern, include_hidden=True)}):
            notes += self._open(plan, path, Kind.READ, APPROVAL_LIMIT)
        for path in write if may_write_outside else ():
            notes += self._open(plan, path, Kind.WRITE, APPROVAL_LIMIT)
        deliveries = dict(self._stage(plan, write)) if may_write_outside else {}

        restricted = self._add_workspace(plan, read, write, read_only)
        self._hide_the_rest(plan, restricted, read + write, self._absolute(access.sockets))
        if self._workspace.origin:
            twins = [mount for mount in plan.mounts.values() if within(mount.path, self._root)]
            plan.mounts.update(by_path(mount._replace(path=self._at_origin(mount.path)) for mount in twins))
        self._clear_the_way(plan)
        return Prepared(plan, restricted, read, write, deliveries, notes)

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

    def _downloads(self, access: Access) -> Iterator[Mount]:
        def is_reachable(host: str) -> bool:
            return host in access.net or self._survey.policy.net(host, 443) == Decision.ALLOW

        for name, path in downloads(self._places.real_home, is_reachable).items():
            yield Mount(Kind.READ, f"{self._places.home}/{name}", path)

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
        return path == "/tmp" or (within(path, "/tmp") and os.path.isfile(self._places.tmp + path[len("/tmp") :]))

    def _stage(self, plan: Plan, write: list[str]) -> Iterator[tuple[str, str]]:
        for path in write:
            parent = next((up for up in parents(path) if os.path.isdir(up)), None)
            if not parent or within(path, self._root) or os.path.lexists(path) or plan.shows(parent):
                continue
            if (mount := plan.mount_of(parent)) is None:
                mount = plan.mounts[parent] = Mount(Kind.WRITE, parent, tempfile.mkdtemp(dir=self._places.scratch))
            if mount.kind == Kind.WRITE:
                if parent != mount.path:
                    put(mount.source, os.path.relpath(parent, mount.path), None)
                yield path, mount.source + path[len(mount.path) :]

    def _add_workspace(self, plan: Plan, read: list[str], write: list[str], read_only: bool) -> Restrictions:
        survey, repositories = self._survey, self._repositories
        git_parts = set(repositories.protected())
        key = survey.version, git_parts, read, write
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
        plan.mounts.update(by_path(self._masks.in_workspace(ours, git_parts.intersection(writable))))
        return restricted

    def _borrow(self, plan: Plan) -> None:
        for relative in self._workspace.borrowed:
            path, original = f"{self._root}/{relative}", f"{self._workspace.origin}/{relative}"
            if self._survey.policy.read_denied(path, os.path.isdir(original)) or os.path.realpath(path) != path:
                continue
            plan.mounts[path] = Mount(Kind.BORROWED if os.path.isdir(original) else Kind.READ, path, original)
            for _, each in self._outside.restricted_in(original, writable=False):
                if not each.endswith("/certifi/cacert.pem"):
                    inner = path + each[len(original) :]
                    plan.mounts[inner] = self._masks.plain(each)._replace(path=inner)

    def _hide_the_rest(self, plan: Plan, restricted: Restrictions, granted: list[str], sockets: list[str]) -> None:
        """What is denied outside the workspace, wherever some mount has brought it into sight."""
        denied = [*self._survey.policy.outside_paths("Read", Decision.DENY), *restricted.hidden, *host_sockets()]
        denied += map(str, (state_dir(), cache_dir(), config_dir()))
        for path in filter(plan.shows, denied):
            real = os.path.realpath(path)
            if plan.shows(real) and os.path.exists(real) and real not in granted and not within(self._root, real):
                plan.mounts[real] = self._masks.plain(real)
        for path in sockets:
            if os.path.exists(path) and stat.S_ISSOCK(os.stat(path).st_mode):
                real = os.path.realpath(path)
                plan.mounts.update(by_path(Mount(Kind.WRITE, name, real) for name in (real, path)))

    def _clear_the_way(self, plan: Plan) -> None:
        """Make each mount point in the private directories, where a command may have left a link to lead it astray."""
        for mount in plan.ordered():
            outer = plan.mount_of(os.path.dirname(mount.path))
            if outer and outer.kind == Kind.MASK:
                del plan.mounts[mount.path]  # there is no such place in a mask
                if mount.kind != Kind.MASK and not within(outer.path, self._root):
                    plan.mounts[outer.path] = Mount(Kind.SCRATCH, outer.path, "")
                    plan.mounts[mount.path] = mount
            elif outer and outer.kind == Kind.WRITE and outer.source in self._places.private:
                place, is_directory = outer.source + mount.path[len(outer.path) :], os.path.isdir(mount.source)
                is_ready = os.path.isdir(place) if is_directory else os.path.isfile(place)
                if not is_ready or os.path.realpath(place) != place:
                    put(outer.source, place[len(outer.source) + 1 :], None if is_directory else "")
