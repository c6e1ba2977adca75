"""The directories that a session's sandbox keeps on the host."""

import fcntl
import os
import tempfile
import time
from contextlib import suppress

from harness.dirs import cache_dir, private
from harness.sandbox.files import remove_tree
from harness.sandbox.mounts import within
from harness.workspace import Workspace

_SETTLING = 60  # seconds in which a new session's directory may not be locked yet


class Places:
    def __init__(self, workspace: Workspace) -> None:
        top = private(cache_dir() / "sandbox").resolve()
        self._sessions = str(private(top / "sessions"))
        self.scratch = tempfile.mkdtemp(dir=self._sessions)
        self._lock = os.open(self.scratch, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self.tmp, self.var_tmp, self.masks = (f"{self.scratch}/{name}" for name in ("tmp", "var-tmp", "masks"))
        for directory in (self.tmp, self.var_tmp, self.masks):
            os.mkdir(directory)
        self.private_home = str(private(top / "homes" / workspace.key))
        self.private = self.tmp, self.var_tmp, self.private_home
        self.real_home = os.path.normpath(os.path.expanduser("~"))
        # At the real home's path, so that the toolchains under it are where their scripts expect them.
        is_taken = within(os.path.realpath(self.real_home), str(workspace.real_root))
        self.home = "/run/home" if is_taken or self.real_home in ("/", "/tmp", "/var/tmp") else self.real_home

    def close(self) -> None:
        """Removes this session's directory, and those of sessions that were killed."""
        remove_tree(self.scratch)
        os.close(self._lock)
        with suppress(FileNotFoundError):
            for name in os.listdir(self._sessions):
                with suppress(OSError):
                    _remove_if_abandoned(f"{self._sessions}/{name}")


def _remove_if_abandoned(directory: str) -> None:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        if time.time() - os.fstat(descriptor).st_mtime > _SETTLING:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            remove_tree(directory)
    finally:
        os.close(descriptor)
