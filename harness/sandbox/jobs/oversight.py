"""The jobs that live on between commands: they stay bound by the rules, and what they plant is taken back."""

import os
import signal
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from harness.paths import within
from harness.sandbox.backend import Backend
from harness.sandbox.files import status_of
from harness.sandbox.git.repositories import Repositories
from harness.sandbox.jobs.job import Job
from harness.sandbox.linux.bubblewrap import Bubblewrap
from harness.sandbox.mounts import Kind, Plan
from harness.sandbox.places import Places
from harness.sandbox.plan.survey import Survey
from harness.workspace import Workspace

if TYPE_CHECKING:
    from harness.sandbox.linux.rests import Rests

_SERVER_START = 10  # seconds after which a server that was never seen is taken to have failed


class Oversight:
    def __init__(
        self, workspace: Workspace, survey: Survey, repositories: Repositories, places: Places, backend: Backend
    ) -> None:
        self.jobs: list[Job] = []
        self._workspace = workspace
        self._survey = survey
        self._repositories = repositories
        self._places = places
        self._backend = backend
        self._rests: Rests | None = None
        self._starting: dict[str, float] = {}
        self._notes: list[str] = []  # kept until they can be told, since an interrupt returns nothing

    def admit(self, job: Job, plan: Plan) -> bool:
        """False if other jobs had to be stopped first, which leaves `plan` out of date."""
        # Those left hold every mount point in place, so none can swap a path while it is being mounted.
        if loose := [other for other in self._bind_like(job, plan) if not other.is_server]:
            self._stop(loose, "a file that the rules restrict has appeared or been replaced")
            self.review()
            return False
        self.jobs.append(job)
        self._stop_watching()
        return True

    def expect_server(self, job: Job) -> None:
        job.is_server = True
        self._starting[job.label] = time.time() + _SERVER_START
        self._watch_rests()

    def review(self, opened: Sequence[str] = (), *, trusting: bool = False) -> None:
        """Catch up with the workspace, and take back what the commands since the last look may not have done."""
        # Asked first: a job that ends after this is still suspected next time.
        suspects, running = ([] if trusting else self.jobs), self._backend.running() if self.jobs else set()
        self.jobs = [job for job in self.jobs if job.is_server or (job.label in running and not job.is_stopped)]
        # The file tools look in /tmp too, so there an empty file may not stay even for a job that is still running.
        held = {place for job in self.jobs for place in job.mount_points}
        self._places.tidy({place for place in held if not within(place, self._places.tmp)})
        paths, links = self._offences(suspects, opened)
        if paths or links:
            from harness.sandbox.jobs.aside import set_aside

            self._stop(self.jobs, "they may have made protected files")
            more_paths, links = self._offences(suspects, opened)
            self._notes.append(set_aside(self._workspace, paths | more_paths, links, self._places.scratch))
            self._offences([], ())
        self._watch_rests()

    def take_notes(self) -> list[str]:
        notes, self._notes = self._notes, []
        return self._backend.take_notes() + notes

    def close(self) -> None:
        """Ends every job."""
        if self.jobs:
            self.review()  # while they can still be seen to rest
        self._stop_watching()
        self._backend.close()
        if self.jobs:
            self.review()
            self._stop_watching()

    def _offences(self, suspects: list[Job], opened: Sequence[str]) -> tuple[set[str], dict[str, str]]:
        survey, repositories = self._survey, self._repositories
        survey.update()
        made = {*survey.appeared, *repositories.review(survey.git_candidates, suspect=bool(suspects))}
        survey.appeared.clear()
        paths = {
            path
            for path in made
            if any(job.may_have_made(path) for job in suspects)
            and not survey.is_opened(path, opened)
            and not repositories.is_harmless_pointer(path)
        }
        if paths and self._rests:
            paths -= self._rests.users_own(paths)
        links = {path: target for job in suspects for path, target in job.restrictions.links.items()}
        return paths, {path: to for path, to in links.items() if not os.path.islink(path) or os.readlink(path) != to}

    def _bind_like(self, newer: Job, plan: Plan) -> list[Job]:
        """Gives older jobs the mounts for what the user has since made or saved. Returns those that stay without."""
        lacking = {job: mounts for job in self.jobs if (mounts := job.lacks(newer, plan))}
        if not lacking or not isinstance(self._backend, Bubblewrap) or self._workspace.origin:
            return list(lacking)
        paths = {mount.path for mounts in lacking.values() for mount in mounts}
        pins = plan.pins(paths)
        watched = paths.union(*pins.values())
        before = _stamps(watched)
        if not all(map(newer.is_in_place, paths)):
            return list(lacking)
        # With these git does not stage a new mask.
        excludes = [
            mount for path, mount in plan.mounts.items() if mount.kind == Kind.COPY and path.endswith("/exclude")
        ]
        covered = [job for job, mounts in lacking.items() if self._backend.cover(job.label, mounts, pins)]
        if _stamps(watched) != before:  # a mount may have landed on a decoy
            return list(lacking)
        for job in covered:
            job.gained(lacking.pop(job), newer)
            self._backend.cover(job.label, excludes, {})
        return list(lacking)

    def _watch_rests(self) -> None:
        self._stop_watching()
        if self.jobs and isinstance(self._backend, Bubblewrap):
            from harness.sandbox.linux.rests import Rests

            self._rests = Rests(self._backend.processes, self._starting)

    def _stop_watching(self) -> None:
        if self._rests:
            self._rests.close()
            self._rests = None

    def _stop(self, jobs: list[Job], why: str) -> None:
        stopped = [job for job in jobs if not job.is_server]
        for job in stopped:
            self._backend.signal(job.label, signal.SIGKILL)
            job.is_stopped = True
        if stopped:
            self._notes.append(f"Background processes were stopped, because {why}. Start them again if needed.")


def _stamps(paths: Iterable[str]) -> dict[str, tuple[int, int]]:
    return {path: (status.st_ino, status.st_ctime_ns) for path in paths if (status := status_of(path, path))}
