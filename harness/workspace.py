"""The tree that the agent works in."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from harness.errors import UsageError


@dataclass(frozen=True)
class Workspace:
    root: Path  # rules are anchored here; links resolved
    cwd: Path  # commands and tool paths start here
    origin: Path | None = None  # in a dry run: the real tree, of which `root` is a throwaway view
    borrowed: tuple[str, ...] = ()  # in a dry run: large ignored paths, relative to the root, that were not copied

    @property
    def real_root(self) -> Path:
        return self.origin or self.root

    @property
    def real_cwd(self) -> Path:
        return self.real_root / self.cwd.relative_to(self.root)

    @property
    def key(self) -> str:
        """Names this workspace's state outside it."""
        return hashlib.sha256(os.fsencode(self.real_root)).hexdigest()[:16]

    def absolute(self, path: str) -> str:
        """`path` as a tool means it. `..` is kept, since after a link it does not undo the name before it."""
        return os.path.join(self.cwd, os.path.expanduser(path))

    def in_view(self, path: str) -> str:
        """In a dry run, the real tree's paths lead into the view, and `..` out of it leads beside the real tree."""
        if not self.origin:
            return path
        plain = Path(os.path.normpath(path))
        if not plain.is_relative_to(self.root) and (
            Path(path).is_relative_to(self.root) or plain.is_relative_to(self.root.parent)
        ):
            path = os.path.normpath(self.origin / os.path.relpath(plain, self.root))
        if Path(path).is_relative_to(self.origin):
            inside = str(self.root) + path[len(str(self.origin)) :]
            return inside if Path(os.path.normpath(inside)).is_relative_to(self.root) else path
        return path

    def display(self, path: str | Path) -> str:
        """The shortest spelling of `path` that a tool would take back."""
        inside = Path(os.path.normpath(path)).is_relative_to(self.root)
        return os.path.relpath(path, self.cwd) if inside else str(path)


def find_workspace(named: Path | None = None, start: Path | None = None) -> Workspace:
    """The git root above `start` (the current directory), or `start` itself, unless the user `named` another."""
    try:
        cwd = (start or Path.cwd()).resolve()
    except FileNotFoundError:
        raise UsageError("The current directory no longer exists. Change to a project's directory.") from None
    if named is not None:
        root = named.expanduser().resolve()
        if not root.is_dir():
            raise UsageError(f"--workspace {named} is not a directory. Name the project's directory.")
        return Workspace(root, cwd if cwd.is_relative_to(root) else root)
    home = Path.home().resolve()
    # A dotfiles repository in the home directory does not make all of it one project.
    candidates = [path for path in (cwd, *cwd.parents) if not home.is_relative_to(path)]
    if not candidates:
        raise UsageError(
            f"{cwd} is too wide to be a workspace. Change to a project's directory, or pass --workspace {cwd}."
        )
    return Workspace(next((path for path in candidates if (path / ".git").exists()), cwd), cwd)
