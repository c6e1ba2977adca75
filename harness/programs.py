"""The outside programs that harness itself runs. It never takes one from the workspace."""

import os
from pathlib import Path

from harness.dirs import data_dir
from harness.errors import HarnessError


def program_prefix(name: str) -> Path:
    """Where `harness setup` installs `name`: one prefix each, because their libraries clash."""
    return data_dir() / "programs" / name


def find_program(name: str, workspace_root: Path | None = None) -> str | None:
    for directory in [*os.get_exec_path(), str(program_prefix(name) / "bin")]:
        path = os.path.join(directory, name)
        if not (os.path.isabs(directory) and os.path.isfile(path) and os.access(path, os.X_OK)):
            continue
        if workspace_root is None or not (_leads_into(directory, workspace_root) or _leads_into(path, workspace_root)):
            return path
    return None


def program_environment(workspace_root: Path) -> dict[str, str]:
    """The user's variables, less the search paths that lead into the workspace. An empty or relative entry does."""
    env = dict(os.environ)
    for name in [name for name in env if name == "PATH" or name.startswith(("LD_", "DYLD_"))]:
        entries = [each for each in env.pop(name).split(os.pathsep) if os.path.isabs(each)]
        if kept := [each for each in entries if not _leads_into(each, workspace_root)]:
            env[name] = os.pathsep.join(kept)
    return env


def _leads_into(path: str, root: Path) -> bool:
    return Path(path).is_relative_to(root) or Path(os.path.realpath(path)).is_relative_to(root)


def require_program(name: str, workspace_root: Path | None = None) -> str:
    if path := find_program(name, workspace_root):
        return path
    raise HarnessError(f"{name} is not installed. Run `harness setup`, or install it with your package manager.")
