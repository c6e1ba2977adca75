"""A session's working sandbox: each command is planned, started, and cleaned up after."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from harness.effects import Access, Decision
from harness.sandbox import environment
from harness.sandbox.approved import APPROVED, BRANCH, KEYS, PUSH, SIGN
from harness.sandbox.backend import Backend, Launch
from harness.sandbox.git.repositories import Repositories
from harness.sandbox.jobs.job import Job, plain_host
from harness.sandbox.jobs.oversight import Oversight
from harness.sandbox.jobs.process import Completed, Cure, Process
from harness.sandbox.linux.bubblewrap import Bubblewrap
from harness.sandbox.mounts import Kind, Mount, Plan, same, within
from harness.sandbox.network import Network, host_ports
from harness.sandbox.places import Places
from harness.sandbox.plan import home
from harness.sandbox.plan.planner import Planner, Prepared
from harness.sandbox.plan.survey import Survey
from harness.workspace import Workspace

if TYPE_CHECKING:
    from harness.sandbox.git.branches import ConfigCopy
    from harness.sandbox.git.keys import Keys
    from harness.sandbox.git.remotes import Remotes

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
        self._current: Job | None = None
        self._launches: list[Launch] = []
        self._settings, setting_files = home.git_settings(workspace)
        home.furnish(places, str(workspace.real_root), self._settings)
        hooks = os.path.expanduser(dict(self._settings).get("core.hookspath", ""))
        self._planner = Planner(workspace, survey, self._repositories, places, hooks)
        self.oversight.review()
        survey.guard_also([*setting_files, *home.run_by_git(workspace.root, self._settings)])
        survey.guard_also(self._repositories.hook_targets())
        self._network = Network(backend, self._may_connect)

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
        with ExitStack() as stack:
            keys, remotes = self._keys_for(access, stack)
            access, extra = _with_remotes(access, remotes)
            job, prepared = self._admit(access, read_only, [*extra, keys.mount] if keys else extra)
            env = self._variables(access) | (keys.variables(self._repositories.own or "") if keys else {})
            config = self._config_for(access, prepared.plan, read_only)
            launch = self._backend.launch(prepared.plan, argv, env, job.label)
            stack.callback(launch.close)
            process = Process(partial(self._backend.signal, job.label), partial(self._backend.adopt, job.label))
            job.ask = lambda host, port: ask_host is not None and process.ask(lambda: ask_host(host, port))
            self._current = job
            if keys and isinstance(self._backend, Bubblewrap):
                keys.serve(self._backend.processes, job.label, remotes, partial(self._may_reach, lambda j: j is job))
            try:
                done = process.run(launch.argv, "/", launch.env, timeout, on_output)
            finally:
                job.ask = self._current = None
                self.oversight.review(prepared.opened)
                kept = config.take_back() if config else []
                for staged in prepared.staged:
                    staged.deliver()
        self.keep_in_sight(staged.path for staged in prepared.staged)
        notes = prepared.notes + kept + self.oversight.take_notes()
        tracking = config.finish_push(done.output) if config and PUSH in access.git else []
        notes += tracking or self._refusals(job, done.output)
        cures = self._cures(argv, done, job, prepared) if done.exit_code and not read_only else ()
        return replace(done, notes=(*done.notes, *notes), cures=cures)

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
            for staged in prepared.staged:
                staged.deliver()
            return self._admit(access, read_only, extra)
        if not self._workspace.origin:
            granted = (port for each in self.oversight.jobs for port in each.local_ports())
            policy = self._survey.policy
            in_use = host_ports() if policy.net("localhost", None) == Decision.ALLOW else []
            ruled = policy.local_ports() + [port for port in in_use if policy.net("localhost", port) == Decision.ALLOW]
            self._network.forward({*ruled, *granted})
            prepared.plan.ports.update(ruled, job.local_ports(), [self._network.proxy_port])
        return job, prepared

    def _variables(self, access: Access) -> dict[str, str]:
        places = self._places
        env = environment.scrubbed(access.env, confined=True) | environment.through_proxy(self._network.proxy_port)
        if os.geteuid() == 0:
            env.setdefault("TAR_OPTIONS", "--no-same-owner")  # root cannot give files away in there
        if os.path.isdir(rustup := f"{places.real_home}/.rustup"):
            env.setdefault("RUSTUP_HOME", rustup)
        return env | {"HOME": places.home, "TMPDIR": "/tmp"}

    def _keys_for(self, access: Access, stack: ExitStack) -> tuple["Keys | None", "Remotes | None"]:
        services = set(access.git).intersection(KEYS)
        signs = any(key.endswith(("gpgsign", "signingkey")) for key, _ in self._settings)
        is_needed = services and (services != {SIGN} or signs) and not self._workspace.origin
        if not is_needed or not isinstance(self._backend, Bubblewrap):
            return None, None
        from harness.sandbox.git.keys import Keys
        from harness.sandbox.git.remotes import Remotes

        keys = Keys(self._workspace.root, self._settings, services, self._places.scratch, self._backend.bash)
        stack.callback(keys.close)
        # In a repository that a command made, the remotes are not the user's choice.
        has_remotes = services != {SIGN} and self._repositories.common in self._repositories.settled
        return keys, Remotes(self._workspace.root) if has_remotes else None

    def _config_for(self, access: Access, plan: Plan, read_only: bool) -> "ConfigCopy | None":
        mount = plan.mounts.get(f"{self._repositories.common}/config")
        if read_only or not mount or mount.kind == Kind.MASK or {BRANCH, PUSH}.isdisjoint(access.git):
            return None
        from harness.sandbox.git.branches import ConfigCopy

        config = ConfigCopy(self._workspace.real_root, mount.path, self._places.scratch)
        if PUSH not in access.git:
            config.lend(plan)
        return config

    def _may_connect(self, client_port: int, host: str, port: int) -> bool:
        return self._may_reach(lambda job: self._backend.holds(job.label, client_port), host, port)

    def _may_reach(self, is_client: Callable[[Job], bool], host: str, port: int) -> bool:
        host, policy, current = plain_host(host), self._survey.policy, self._current
        decision = policy.net(host, port)
        if not self._workspace.origin and decision != Decision.DENY:
            if decision == Decision.ALLOW:
                return True
            if any(
                (job.is_granted(host, port) or job.answers.get((host, port))) and is_client(job)
                for job in self.oversight.jobs
            ):
                return True
        # A question is about the command that is running, so nothing in the background gets its answer.
        is_current = current is not None and (self.oversight.jobs == [current] or is_client(current))
        return current is not None and is_current and current.asks_for(host, port) and not self._workspace.origin

    def _refusals(self, job: Job, output: str) -> Iterator[str]:
        for host, port in [address for address, allowed in job.answers.items() if not allowed][:3]:
            is_open_to_a_rule = self._survey.policy.net(host, port) == Decision.ASK and not self._workspace.origin
            rule = f"Net({host}:{port})" if host == "localhost" else f"Net({host})"
            advice = f" The user can allow it with {rule}." if is_open_to_a_rule else ""
            yield f"The sandbox refused a connection to {host}:{port}.{advice}"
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


def _with_remotes(access: Access, remotes: "Remotes | None") -> tuple[Access, list[Mount]]:
    """An approved fetch or push reaches the repository's own remotes with no second question."""
    if not remotes or APPROVED not in access.git:
        return access, []
    kind = Kind.WRITE if PUSH in access.git else Kind.READ
    mounts = [same(kind, path) for path in remotes.directories()]
    parts = (f"{path}/{name}" for path in remotes.directories() for name in ("hooks", "config"))
    return access | Access(net=remotes.addresses()), mounts + [same(Kind.READ, p) for p in parts if os.path.exists(p)]
