"""The outside programs that harness itself runs. It never takes one from the workspace."""

import os
import sys
from pathlib import Path

from harness.dirs import data_dir
from harness.errors import HarnessError

SYSTEM_PATH = f"{os.defpath}:/run/current-system/sw/bin"
SANDBOX_PROGRAMS = ("bwrap",) if sys.platform == "linux" else ()
SESSION_PROGRAMS = ("rg", *SANDBOX_PROGRAMS)  # what `harness setup` can install for the tools


def program_prefix(name: str) -> Path:
    """Where `harness setup` installs `name`: one prefix each, because their libraries clash."""
    return data_dir() / "programs" / name


def find_program(name: str, workspace_root: Path | None = None) -> str | None:
    for directory in [*os.get_exec_path(), str(program_prefix(name) / "bin")]:
        path = os.path.join(directory, name)
        if not (os.path.isabs(directory) and os.path.isfile(path) and os.access(path, os.X_OK)):
            continue
        if workspace_root is None or not leads_into(path, workspace_root):
            return path
    return None


def program_environment(workspace_root: Path, *, every_variable: bool = False) -> dict[str, str]:
    """The user's variables, less the search paths that lead into the workspace. An empty or relative entry does.

    `every_variable` is for an unknown program, which may load from PYTHONPATH, NODE_OPTIONS or anything else.
    """
    env = dict(os.environ)
    for name in list(env):
        is_search_path = name == "PATH" or name.startswith(("LD_", "DYLD_"))
        if is_search_path or every_variable:
            entries = [each for each in env.pop(name).split(os.pathsep) if os.path.isabs(each) or not is_search_path]
            if kept := [each for each in entries if not _names_path_in(each, workspace_root)]:
                env[name] = os.pathsep.join(kept)
    return env


def _names_path_in(text: str, root: Path) -> bool:
    return any(leads_into(word, root) for word in {text, *text.replace("=", " ").split()} if os.path.isabs(word))


def leads_into(path: str, root: Path) -> bool:
    """Whether the absolute `path` enters `root` at any step, even if a link there leads out again."""
    inside, reached = os.path.join(root, ""), "/"
    for name in path.split("/"):
        reached = os.path.normpath(os.path.join(reached, name))
        if os.path.islink(reached):
            reached = os.path.realpath(reached)
        if f"{reached}/".startswith(inside):
            return True
    return False


def require_program(name: str, workspace_root: Path | None = None) -> str:
    if path := find_program(name, workspace_root):
        return path
    raise HarnessError(f"{name} is not installed. Run `harness setup`, or install it with your package manager.")
