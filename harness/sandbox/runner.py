"""Running commands: in the sandbox if there is one, and with a scrubbed environment either way."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from harness.effects import Access
from harness.errors import ToolError
from harness.paths import within
from harness.programs import find_program
from harness.sandbox import environment, selftest
from harness.sandbox.backend import Backend, Unavailable
from harness.sandbox.jobs.groups import Groups
from harness.sandbox.jobs.process import Completed, Cure, Process
from harness.sandbox.places import Places
from harness.sandbox.plan.survey import Survey
from harness.tree import Tree
from harness.workspace import Workspace

if TYPE_CHECKING:
    from harness.policy.decide import Policy
    from harness.sandbox.confinement import Confinement

__all__ = ["Completed", "Cure", "Sandbox", "probe"]

_NO_ACCESS = Access()


class Sandbox:
    def __init__(self, workspace: Workspace, policy: "Policy", tree: Tree, *, enabled: bool) -> None:
        self._workspace = workspace
        self._survey = Survey(str(workspace.root), policy, tree)
        self._enabled = enabled
        self._lock = threading.RLock()
        self._problem: str | None = None
        self._places: Places | None = None
        self._backend: Backend | None = None
        self._confinement: Confinement | None = None
        self._unconfined = Groups()
        self._denied: tuple[int, tuple[str, ...]] = -1, ()

    @property
    def problem(self) -> str:
        """Why commands are not confined, with the cure; empty if they are."""
        with self._lock:
            if self._problem is None:
                self._problem = self._start() if self._enabled else "The sandbox is switched off."
            return self._problem

    @property
    def confined(self) -> bool:
        return not self.problem

    @property
    def tmp(self) -> str:
        """Where the commands' /tmp is on the host."""
        return self._places.tmp if self.confined and self._places else "/tmp"

    @property
    def policy(self) -> "Policy":
        return self._survey.policy

    @policy.setter
    def policy(self, policy: "Policy") -> None:
        with self._lock:
            self._survey.rejudge(policy)

    def prepare(self) -> None:
        """Do ahead of time what the first command would wait for."""
        with self._lock:
            self._open()

    def denied_files(self) -> Sequence[str]:
        """The very same object for as long as none of them changes."""
        with self._lock:
            self._survey.update()
            if self._denied[0] != self._survey.version:
                self._denied = self._survey.version, tuple(sorted(self._survey.hidden))
            return self._denied[1]

    def accept(self, paths: Sequence[str]) -> None:
        """The gate itself has just written `paths`, so no command is to blame for them."""
        with self._lock:
            self._survey.update()
            self._survey.appeared.difference_update(paths)
            outside = [path for path in paths if not within(path, self._survey.root)]
            if outside and (confinement := self._open()):
                confinement.keep_in_sight(outside)

    def run(
        self,
        argv: Sequence[str],
        *,
        timeout: float,
        access: Access = _NO_ACCESS,
        read_only: bool = False,
        on_output: Callable[[str], None] | None = None,
        ask_host: Callable[[str, int], bool] | None = None,
    ) -> Completed:
        with self._lock:
            confinement = self._open()
            try:
                if not confinement:
                    return self._run_unconfined(argv, timeout, access, on_output)
                if not access.outside:
                    return confinement.run(argv, timeout, access, read_only, on_output, ask_host)
                confinement.oversight.review()
                done = self._run_unconfined(argv, timeout, access, on_output)
                confinement.oversight.review(trusting=True)
                return replace(done, notes=(*done.notes, *confinement.oversight.take_notes()))
            except (OSError, Unavailable) as error:
                raise ToolError(f"The sandbox failed: {error}. Tell the user.") from None

    def server_command(self, argv: Sequence[str], access: Access) -> tuple[list[str], dict[str, str]]:
        """How to start a program that lives as long as the session, and talks over its own input and output."""
        with self._lock:
            if access.outside or not (confinement := self._open()):
                return list(argv), environment.scrubbed(access.env)
            launch = confinement.server_command(argv, access)
            return launch.argv, launch.env

    def review(self) -> Sequence[str]:
        """Set aside now what a server may not have made. Returns the notes on that."""
        with self._lock:
            if not self._confinement:
                return ()
            self._confinement.oversight.review()
            return self._confinement.oversight.take_notes()

    def close(self) -> tuple[str, ...]:
        """Ends every process that commands left. Returns notes on what those did at the last."""
        with self._lock:
            self._unconfined.close()
            notes = self._stop()
            if self._places:
                self._places.close()
            self._places = self._problem = None
            return tuple(notes)

    def _start(self) -> str:
        try:
            self._places = self._places or Places(self._workspace)
        except OSError as error:
            return f"The sandbox has no place for its files: {error}. Set XDG_CACHE_HOME to a directory of your own."
        try:
            self._backend = _tested_backend(self._workspace.real_root, self._places)
        except (Unavailable, OSError) as error:
            return selftest.explain(str(error), find_program("bwrap", self._workspace.real_root))
        return ""

    def _stop(self) -> list[str]:
        confinement, backend, self._confinement, self._backend = self._confinement, self._backend, None, None
        if confinement:
            return confinement.close()
        if backend:
            backend.close()
        return []

    def _open(self) -> "Confinement | None":
        if not self.confined:
            return None
        if not (self._backend and self._backend.is_alive()):
            self._stop()
            # The call was judged as confined, so it must not run without.
            if problem := self._start():
                raise ToolError(f"Not run. {problem}")
        if not self._confinement:
            from harness.sandbox.confinement import Confinement

            assert self._places and self._backend
            try:
                self._confinement = Confinement(self._workspace, self._survey, self._places, self._backend)
            except (OSError, Unavailable) as error:
                raise ToolError(f"Not run: the sandbox could not be set up: {error}. Tell the user.") from None
        return self._confinement

    def _run_unconfined(
        self, argv: Sequence[str], timeout: float, access: Access, on_output: Callable[[str], None] | None
    ) -> Completed:
        env = environment.scrubbed(access.env)
        try:
            return Process(on_start=self._unconfined.add).run(argv, str(self._workspace.cwd), env, timeout, on_output)
        finally:
            self._unconfined.living()


def probe() -> str:
    """Empty if the sandbox works here; else the problem and its cure."""
    nowhere = Path(os.devnull)
    try:
        with closing(Places(Workspace(nowhere, nowhere))) as places:
            _tested_backend(None, places).close()
    except (Unavailable, OSError) as error:
        return selftest.explain(str(error), find_program("bwrap"))
    return ""


def _tested_backend(root: Path | None, places: Places) -> Backend:
    backend: Backend
    if sys.platform == "darwin":
        from harness.sandbox.seatbelt import Seatbelt

        backend = Seatbelt(places)
    else:
        from harness.sandbox.linux.bubblewrap import Bubblewrap

        backend = Bubblewrap(root, places.scratch)
    try:
        selftest.check(backend, places.scratch)
    except BaseException:
        backend.close()
        raise
    return backend
