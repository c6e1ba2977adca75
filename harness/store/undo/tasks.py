"""A session's side of undo. The checkpoints are opened only when something needs them, since that takes time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from harness.effects import Effect
from harness.tree import Tree
from harness.workspace import Workspace

if TYPE_CHECKING:
    from harness.store.undo.checkpoints import Checkpoints

LARGE_TREE = 20_000  # files
_NAMED = 10


class Tasks:
    def __init__(self, workspace: Workspace, tree: Tree, checkpoints: "Checkpoints | None" = None) -> None:
        """A dry run brings its own `checkpoints`."""
        self._workspace, self._tree, self._given = workspace, tree, checkpoints
        self._next: tuple[str, str] | None = None
        self._has_warned = checkpoints is not None

    @cached_property
    def checkpoints(self) -> "Checkpoints":
        from harness.store.undo.checkpoints import Checkpoints

        return self._given or Checkpoints(self._workspace, self._tree)

    @property
    def baseline_is_slow(self) -> bool:
        return len(self._tree.files()) > LARGE_TREE

    def begin(self, session: str, prompt: str) -> None:
        """Changes from here on are undone together."""
        self._next = session, prompt

    @contextmanager
    def recording(self, paths: Sequence[str] | None, effects: Sequence[Effect]) -> Iterator[Sequence[str]]:
        if self._next:
            self.checkpoints.begin_task(*self._next)
            self._next = None
        with self.checkpoints.recording(paths, effects) as changed:
            yield changed

    def take_warning(self) -> str:
        """Names, once, what undo could not bring back. It waits for the baseline."""
        if self._has_warned:
            return ""
        self._has_warned = True
        paths = self.checkpoints.too_large()
        more = f" and {len(paths) - _NAMED} more" if len(paths) > _NAMED else ""
        return f"Too large for undo to bring back: {', '.join(paths[:_NAMED])}{more}." if paths else ""

    def close(self) -> None:
        if "checkpoints" in vars(self):
            self.checkpoints.close()
