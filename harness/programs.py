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
        spellings = Path(directory), Path(directory).resolve(), Path(path).resolve()
        if workspace_root is None or not any(spelling.is_relative_to(workspace_root) for spelling in spellings):
            return path
    return None


def require_program(name: str, workspace_root: Path | None = None) -> str:
    if path := find_program(name, workspace_root):
        return path
    raise HarnessError(f"{name} is not installed. Run `harness setup`, or install it with your package manager.")
