"""Setting aside what commands made where no mount could stop them: a mount needs something that already exists."""

import os
import shutil
import stat
import tempfile
import time
from collections.abc import Collection
from contextlib import suppress

from harness.dirs import private, state_dir
from harness.paths import outermost, within
from harness.sandbox.files import open_up
from harness.workspace import Workspace

_NAMED = 5


def set_aside(workspace: Workspace, paths: Collection[str], links: dict[str, str], scratch: str) -> str:
    """Move `paths` out of the workspace, put `links` back as they were, and say so."""
    root = str(workspace.root)
    shelf = scratch if workspace.origin else private(private(state_dir()) / "set-aside" / workspace.key)
    place = tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=shelf)
    offending = sorted(outermost([*paths, *links]))
    for path in offending:
        parent = os.path.dirname(path)
        open_up(parent, root if within(path, root) else parent, stat.S_IRWXU)
        if os.path.realpath(parent) != parent:
            continue
        if os.path.lexists(path):
            kept = place + path.removeprefix(root)
            os.makedirs(os.path.dirname(kept), exist_ok=True)
            _move(path, kept)
        if path in links:
            os.makedirs(parent, exist_ok=True)
            os.symlink(links[path], path)
    names = ", ".join(workspace.display(path) for path in offending[:_NAMED])
    more = f" and {len(offending) - _NAMED} more" if len(offending) > _NAMED else ""
    where = "" if workspace.origin else f" If it is the user's own work, they can move it back from {place}."
    return f"Set aside {names}{more}: the rules do not let commands create or replace that.{where}"


def _move(path: str, kept: str) -> None:
    try:
        shutil.move(path, kept)
    except OSError:
        # It could not be copied, as a FIFO cannot. Under another name it is just as harmless.
        with suppress(FileNotFoundError):
            os.rename(path, f"{path}.set-aside-{time.time_ns()}")
