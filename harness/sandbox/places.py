"""The directories that a session's sandbox keeps on the host."""

import os
from contextlib import ExitStack, suppress

from harness.dirs import cache_dir, private
from harness.paths import parents, within
from harness.sandbox.files import put
from harness.sandbox.mounts import Kind, Plan
from harness.scratch import scratch_directory
from harness.workspace import Workspace


class Places:
    def __init__(self, workspace: Workspace) -> None:
        top = private(cache_dir() / "sandbox").resolve()
        self._cleanup = ExitStack()
        self.scratch = str(self._cleanup.enter_context(scratch_directory(private(top / "sessions"))))
        self.tmp, self.var_tmp, self.masks = (f"{self.scratch}/{name}" for name in ("tmp", "var-tmp", "masks"))
        for directory in (self.tmp, self.var_tmp, self.masks):
            os.mkdir(directory)
        self.private_home = str(private(top / "homes" / workspace.key))
        self.private = self.tmp, self.var_tmp, self.private_home
        self._mount_points: set[str] = set()
        self.users_ignores = ""
        self.real_home = os.path.normpath(os.path.expanduser("~"))
        # At the real home's path, so that the toolchains under it are where their scripts expect them.
        is_taken = within(os.path.realpath(self.real_home), str(workspace.real_root))
        self.home = "/run/home" if is_taken or self.real_home in ("/", "/tmp", "/var/tmp") else self.real_home

    def has_own(self, path: str) -> bool:
        """Whether a command has made a file at `path` in the private /tmp."""
        place = self.tmp + path.removeprefix("/tmp")
        return os.path.isfile(place) and place not in self._mount_points

    def make_mount_points(self, plan: Plan) -> set[str]:
        """Bubblewrap would make them itself, but follow any link that a command had left to lead it astray."""
        places = set()
        for mount in plan.ordered():
            outer = plan.around(mount.path)
            if outer and outer.kind == Kind.WRITE and outer.source in self.private:
                place, is_directory = outer.source + mount.path[len(outer.path) :], os.path.isdir(mount.source)
                is_ready = os.path.isdir(place) if is_directory else os.path.isfile(place)
                if not is_ready or any(os.path.islink(up) for up in (place, *parents(place)) if up > outer.source):
                    put(outer.source, place[len(outer.source) + 1 :], None if is_directory else "")
                    self._mount_points.update(() if is_directory else [place])
                places.add(place)
        return places

    def tidy(self, in_use: set[str]) -> None:
        """An empty file that was only mounted on must not pass for the real one later."""
        for place in self._mount_points - in_use:
            self._mount_points.remove(place)
            with suppress(OSError):
                if os.path.realpath(place) == place and not os.path.getsize(place):
                    os.unlink(place)

    def close(self) -> None:
        self._cleanup.close()
