"""A session's working sandbox: each command is planned, started, and cleaned up after."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from harness.effects import Access
from harness.paths import within
from harness.sandbox import environment
from harness.sandbox.backend import Backend, Launch
from harness.sandbox.git.repositories import Repositories
from harness.sandbox.git.services import GitServices
from harness.sandbox.git.settings import git_settings, run_by_git
from harness.sandbox.jobs.job import Job
from harness.sandbox.jobs.oversight import Oversight
from harness.sandbox.jobs.process import Completed, Cure, Process
from harness.sandbox.mounts import Mount
from harness.sandbox.net.network import Network
from harness.sandbox.places import Places
from harness.sandbox.plan import home
from harness.sandbox.plan.planner import Planner, Prepared
from harness.sandbox.plan.survey import Survey
from harness.workspace import Workspace

_HALF_DONE = r"unable to (unlink|create file) .*(Read-only file system|resource busy)"
AskHost = Callable[[str, int], bool]


class Confinement:
    def __init__(self, workspace: Workspace, survey: Survey, places: Places, backend: Backend) -> None:
        self._workspace = workspace
        self._survey = survey
        self._places = places
        self._backend = backend
        self._repositories = Repositories(workspace)
        self.oversight = Oversight(workspace, survey, self._repositories, places, backend)
        self._launches: list[Launch] = []
        self._settings, setting_files = git_settings(workspace)
        home.furnish(places, str(workspace.real_root), self._settings)
        hooks = os.path.expanduser(dict(self._settings).get("core.hookspath", ""))
        self._planner = Planner(workspace, survey, self._repositories, places, hooks)
        self.oversight.review()
        survey.guard_also(
            [*setting_files, *run_by_git(workspace.root, self._settings), *self._repositories.hook_targets()]
        )
        self._network = Network(backend, survey, self.oversight, sealed=workspace.origin is not None)

    def run(
        self,
        argv: Sequence[str],
        timeout: float,
        access: Access,
        read_only: bool,
        on_output: Callable[[str], None] | None,
        ask_host: AskHost | None,
    ) -> Completed:
        self.oversight.review()
        with closing(self._git_services(access)) as git:
            access |= git.access
            job, prepared = self._admit(access, read_only, git.mounts)
            if not read_only:
                git.lend_config(prepared.plan)
            env = self._variables(access) | git.variables
            with closing(self._backend.launch(prepared.plan, argv, env, job.label)) as launch:
                process = self._process_for(job, ask_host)
                git.serve(job.label, partial(self._network.may_reach, lambda each: each is job))
                try:
                    done = process.run(launch.argv, "/", launch.env, timeout, on_output)
                finally:
                    job.ask = None
                    self.oversight.review(prepared.opened)
                    config_notes = git.take_back()
                    prepared.deliver()
        self.keep_in_sight(staged.path for staged in prepared.staged)
        notes = [*done.notes, *prepared.notes, *config_notes, *self.oversight.take_notes()]
        notes += git.finish_push(done.output) or [*self._network.refusals(job), *self._explanations(done.output)]
        cures = self._cures(argv, done, job, prepared) if done.exit_code and not read_only else ()
        return replace(done, notes=tuple(notes), cures=cures)

    def server_command(self, argv: Sequence[str], access: Access) -> Launch:
        self.oversight.review()
        job, prepared = self._admit(access, False, [])
        self._launches.append(self._backend.launch(prepared.plan, argv, self._variables(access), job.label))
        self.oversight.expect_server(job)
        return self._launches[-1]

    def keep_in_sight(self, paths: Iterable[str]) -> None:
        """A script that the agent was allowed to write in the host's /tmp is there for its next command to run."""
        self._planner.own_files.update(path for path in paths if within(path, "/tmp"))

    def close(self) -> list[str]:
        self._network.close()
        self.oversight.close()
        for launch in self._launches:
            launch.close()
        return self.oversight.take_notes()

    def _admit(self, access: Access, read_only: bool, extra: list[Mount]) -> tuple[Job, Prepared]:
        prepared = self._planner.prepare(access, read_only=read_only, alone=not self.oversight.jobs, extra=extra)
        job = Job(access, prepared.restrictions, prepared.granted, prepared.mount_points)
        if not self.oversight.admit(job, prepared.plan):
            prepared.deliver()
            return self._admit(access, read_only, extra)
        prepared.plan.ports.update(self._network.open_ports(job))
        return job, prepared

    def _git_services(self, access: Access) -> GitServices:
        scratch = self._places.scratch
        return GitServices(access.git, self._workspace, self._repositories, self._settings, self._backend, scratch)

    def _process_for(self, job: Job, ask_host: AskHost | None) -> Process:
        process = Process(partial(self._backend.signal, job.label), partial(self._backend.adopt, job.label))
        job.ask = lambda host, port: ask_host is not None and process.ask(lambda: ask_host(host, port))
        return process

    def _variables(self, access: Access) -> dict[str, str]:
        places = self._places
        env = environment.scrubbed(access.env, confined=True) | environment.through_proxy(self._network.proxy_port)
        if os.geteuid() == 0:
            env.setdefault("TAR_OPTIONS", "--no-same-owner")  # root cannot give files away in there
        if os.path.isdir(rustup := f"{places.real_home}/.rustup"):
            env.setdefault("RUSTUP_HOME", rustup)
        return env | {"HOME": places.home, "TMPDIR": "/tmp"}

    def _explanations(self, output: str) -> Iterator[str]:
        if re.search(_HALF_DONE, output):
            yield (
                "Git could not update files that the rules protect, so they now show as changed. "
                "Do not commit them. Tell the user, who can run `git restore` on them."
            )
        elif "Read-only file system" in output or "Device or resource busy" in output:
            yield "The sandbox keeps protected files, and all outside the workspace, from being changed."
        if "Permission denied" in output and os.geteuid() == 0 != self._workspace.root.stat().st_uid:
            yield "In the sandbox root cannot write another user's files. The user should run harness as their owner."

    def _cures(self, argv: Sequence[str], done: Completed, job: Job, prepared: Prepared) -> tuple[Cure, ...]:
        from harness.sandbox.cures import Failure, cures

        survey = self._survey
        hidden = {path for path in survey.hidden if not prepared.plan.shows(path)}
        guarded = survey.guarded.difference(prepared.opened)
        failure = Failure(
            list(argv), done.output, survey.root, prepared.plan, survey.policy, job.access, hidden, guarded
        )
        return cures(failure)
