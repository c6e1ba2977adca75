"""A session's working sandbox: each command is planned, started, and cleaned up after."""

import os
import re
import signal
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from harness.effects import Access, Decision
from harness.sandbox import environment, home
from harness.sandbox.approved import APPROVED, BRANCH, KEYS, PUSH, SIGN
from harness.sandbox.backend import Backend, Launch
from harness.sandbox.bubblewrap import Bubblewrap
from harness.sandbox.files import status_of
from harness.sandbox.jobs import Job, plain_host
from harness.sandbox.mounts import Kind, Mount, Plan, same, within
from harness.sandbox.network import Network, host_ports
from harness.sandbox.places import Places
from harness.sandbox.plan import Planner, Prepared
from harness.sandbox.process import Completed, Cure, Process
from harness.sandbox.repositories import Repositories
from harness.sandbox.survey import Survey
from harness.workspace import Workspace

if TYPE_CHECKING:
    from harness.sandbox.branches import ConfigCopy
    from harness.sandbox.keys import Keys
    from harness.sandbox.remotes import Remotes
    from harness.sandbox.rests import Rests

_HALF_DONE = r"unable to (unlink|create file) .*(Read-only file system|resource busy)"
AskHost = Callable[[str, int], bool]
_SERVER_START = 10  # seconds after which a server that was never seen is taken to have failed


class Confinement:
    def __init__(self, workspace: Workspace, survey: Survey, places: Places, backend: Backend) -> None:
        self._workspace = workspace
        self._survey = survey
        self._places = places
        self._backend = backend
        self._repositories = Repositories(workspace)
        self._jobs: list[Job] = []
        self._current: Job | None = None
        self._rests: Rests | None = None
        self._starting: dict[str, float] = {}
        self._launches: list[Launch] = []
        self._notes: list[str] = []  # kept until they can be told, since an interrupt returns nothing
        self._settings, setting_files = home.git_settings(workspace)
        home.furnish(places, str(workspace.real_root), self._settings)
        hooks = os.path.expanduser(dict(self._settings).get("core.hookspath", ""))
        self._planner = Planner(workspace, survey, self._repositories, places, hooks)
        self.review()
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
        self.review()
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
                self.review(prepared.opened)
                if config and PUSH not in access.sockets:
                    self._notes += config.take_back()
                for staged in prepared.staged:
                    staged.deliver()
        self.keep_in_sight(staged.path for staged in prepared.staged)
        notes = prepared.notes + self.take_notes()
        tracking = config.finish_push(done.output) if config and PUSH in access.sockets else []
        notes += tracking or self._refusals(job, done.output)
        cures = self._cures(argv, done, job, prepared) if done.exit_code and not read_only else ()
        return replace(done, notes=(*done.notes, *notes), cures=cures)

    def server_command(self, argv: Sequence[str], access: Access) -> Launch:
        self.review()
        job, prepared = self._admit(access, False, [])
        job.is_server = True
        self._starting[job.label] = time.time() + _SERVER_START
        self._launches.append(self._backend.launch(prepared.plan, argv, self._variables(access), job.label))
        self._watch_rests()
        return self._launches[-1]

    def review(self, opened: Sequence[str] = (), *, trusting: bool = False) -> None:
        """Catch up with the workspace, and take back what the commands since the last look may not have done."""
        # Asked first: a job that ends after this is still suspected next time.
        suspects, running = ([] if trusting else self._jobs), self._backend.running() if self._jobs else set()
        self._jobs = [job for job in self._jobs if job.is_server or (job.label in running and not job.is_stopped)]
        # The file tools look in /tmp too, so there an empty file may not stay even for a job that is still running.
        held = {place for job in self._jobs for place in job.mount_points}
        self._places.tidy({place for place in held if not within(place, self._places.tmp)})
        paths, links = self._offences(suspects, opened)
        if paths or links:
            from harness.sandbox.aside import set_aside

            self._stop(self._jobs, "they may have made protected files")
            more_paths, links = self._offences(suspects, opened)
            self._notes.append(set_aside(self._workspace, paths | more_paths, links, self._places.scratch))
            self._offences([], ())
        self._watch_rests()

    def take_notes(self) -> list[str]:
        notes, self._notes = self._notes, []
        return self._backend.take_notes() + notes

    def keep_in_sight(self, paths: Iterable[str]) -> None:
        """A script that the agent was allowed to write in the host's /tmp is there for its next command to run."""
        self._planner.own_files.update(path for path in paths if within(path, "/tmp"))

    def close(self) -> list[str]:
        if self._jobs:
            self.review()
        self._stop_watching()
        self._network.close()
        self._backend.close()
        for launch in self._launches:
            launch.close()
        if self._jobs:
            self.review()
            self._stop_watching()
        return self.take_notes()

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

    def _admit(self, access: Access, read_only: bool, extra: list[Mount]) -> tuple[Job, Prepared]:
        prepared = self._planner.prepare(access, read_only=read_only, alone=not self._jobs, extra=extra)
        job = Job(access, prepared.restrictions, prepared.granted, prepared.mount_points)
        # Those left hold every mount point in place, so none can swap a path while it is being mounted.
        if loose := [other for other in self._bind_like(job, prepared.plan) if not other.is_server]:
            for staged in prepared.staged:
                staged.deliver()
            self._stop(loose, "a file that the rules restrict has appeared or been replaced")
            self.review()
            return self._admit(access, read_only, extra)
        self._jobs.append(job)
        self._stop_watching()
        if not self._workspace.origin:
            granted = (port for each in self._jobs for port in each.local_ports())
            policy = self._survey.policy
            in_use = host_ports() if policy.net("localhost", None) == Decision.ALLOW else []
            ruled = policy.local_ports() + [port for port in in_use if policy.net("localhost", port) == Decision.ALLOW]
            self._network.forward({*ruled, *granted})
            prepared.plan.ports.update(ruled, job.local_ports(), [self._network.proxy_port])
        return job, prepared

    def _bind_like(self, newer: Job, plan: Plan) -> list[Job]:
        """Gives older jobs the mounts for what the user has since made or saved. Returns those that stay without."""
        lacking = {job: mounts for job in self._jobs if (mounts := job.lacks(newer, plan))}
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
        if self._jobs and isinstance(self._backend, Bubblewrap):
            from harness.sandbox.rests import Rests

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

    def _variables(self, access: Access) -> dict[str, str]:
        places = self._places
        env = environment.scrubbed(access.env, confined=True) | environment.through_proxy(self._network.proxy_port)
        if os.geteuid() == 0:
            env.setdefault("TAR_OPTIONS", "--no-same-owner")  # root cannot give files away in there
        if os.path.isdir(rustup := f"{places.real_home}/.rustup"):
            env.setdefault("RUSTUP_HOME", rustup)
        return env | {"HOME": places.home, "TMPDIR": "/tmp"}

    def _keys_for(self, access: Access, stack: ExitStack) -> tuple["Keys | None", "Remotes | None"]:
        services = set(access.sockets).intersection(KEYS)
        signs = any(key.endswith(("gpgsign", "signingkey")) for key, _ in self._settings)
        is_needed = services and (services != {SIGN} or signs) and not self._workspace.origin
        if not is_needed or not isinstance(self._backend, Bubblewrap):
            return None, None
        from harness.sandbox.keys import Keys
        from harness.sandbox.remotes import Remotes

        keys = Keys(self._workspace.root, self._settings, services, self._places.scratch, self._backend.bash)
        stack.callback(keys.close)
        # In a repository that a command made, the remotes are not the user's choice.
        has_remotes = services != {SIGN} and self._repositories.common in self._repositories.settled
        return keys, Remotes(self._workspace.root) if has_remotes else None

    def _config_for(self, access: Access, plan: Plan, read_only: bool) -> "ConfigCopy | None":
        mount = plan.mounts.get(f"{self._repositories.common}/config")
        if read_only or not mount or mount.kind == Kind.MASK or {BRANCH, PUSH}.isdisjoint(access.sockets):
            return None
        from harness.sandbox.branches import ConfigCopy

        config = ConfigCopy(self._workspace.real_root, mount.path, self._places.scratch)
        if PUSH not in access.sockets:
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
                (job.is_granted(host, port) or job.answers.get((host, port))) and is_client(job) for job in self._jobs
            ):
                return True
        # A question is about the command that is running, so nothing in the background gets its answer.
        is_current = current is not None and (self._jobs == [current] or is_client(current))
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


def _stamps(paths: Iterable[str]) -> dict[str, tuple[int, int]]:
    return {path: (status.st_ino, status.st_ctime_ns) for path in paths if (status := status_of(path, path))}


def _with_remotes(access: Access, remotes: "Remotes | None") -> tuple[Access, list[Mount]]:
    """An approved fetch or push reaches the repository's own remotes with no second question."""
    if not remotes or APPROVED not in access.sockets:
        return access, []
    kind = Kind.WRITE if PUSH in access.sockets else Kind.READ
    mounts = [same(kind, path) for path in remotes.directories()]
    parts = (f"{path}/{name}" for path in remotes.directories() for name in ("hooks", "config"))
    return access | Access(net=remotes.addresses()), mounts + [same(Kind.READ, p) for p in parts if os.path.exists(p)]
