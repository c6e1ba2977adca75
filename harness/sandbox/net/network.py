"""Which of the session's commands may reach which host."""

from collections.abc import Callable, Iterator

from harness.effects import Decision
from harness.sandbox.backend import Backend
from harness.sandbox.jobs.job import Job, plain_host
from harness.sandbox.jobs.oversight import Oversight
from harness.sandbox.net.doors import Doors, host_ports
from harness.sandbox.plan.survey import Survey

_MOST_NOTES = 3


class Network:
    """A `sealed` one, as in a dry run, lets nothing through."""

    def __init__(self, backend: Backend, survey: Survey, oversight: Oversight, *, sealed: bool) -> None:
        self._backend = backend
        self._survey = survey
        self._oversight = oversight
        self._sealed = sealed
        self._doors = Doors(backend, self._may_connect)
        self.proxy_port = self._doors.proxy_port

    def open_ports(self, job: Job) -> set[int]:
        """Forwards the host's ports that any job may use. Returns those that `job` may."""
        if self._sealed:
            return set()
        policy = self._survey.policy
        in_use = host_ports() if policy.net("localhost", None) == Decision.ALLOW else []
        ruled = {*policy.local_ports(), *(port for port in in_use if policy.net("localhost", port) == Decision.ALLOW)}
        self._doors.forward(ruled.union(*(each.local_ports() for each in self._oversight.jobs)))
        return {*ruled, *job.local_ports(), self.proxy_port}

    def may_reach(self, is_client: Callable[[Job], bool], host: str, port: int) -> bool:
        host, jobs = plain_host(host), self._oversight.jobs
        decision = Decision.DENY if self._sealed else self._survey.policy.net(host, port)
        if decision == Decision.ALLOW:
            return True
        if decision == Decision.ASK and any(job.was_given(host, port) and is_client(job) for job in jobs):
            return True
        # A question is about the command that is running, so nothing in the background gets its answer.
        current = next((job for job in jobs if job.ask), None)
        if current is None or not (len(jobs) == 1 or is_client(current)):
            return False
        return current.asks_for(host, port) and not self._sealed

    def refusals(self, job: Job) -> Iterator[str]:
        for host, port in [address for address, allowed in job.answers.items() if not allowed][:_MOST_NOTES]:
            is_open_to_a_rule = self._survey.policy.net(host, port) == Decision.ASK and not self._sealed
            rule = f"Net({host}:{port})" if host == "localhost" else f"Net({host})"
            advice = f" The user can allow it with {rule}." if is_open_to_a_rule else ""
            yield f"The sandbox refused a connection to {host}:{port}.{advice}"

    def close(self) -> None:
        self._doors.close()

    def _may_connect(self, client_port: int, host: str, port: int) -> bool:
        return self.may_reach(lambda job: self._backend.holds(job.label, client_port), host, port)
