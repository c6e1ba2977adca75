"""Guessing from a failed command what the sandbox withheld, and the narrowest way to give it."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import tomli_w

from harness.dirs import cache_dir, config_dir, state_dir
from harness.effects import Access, Decision
from harness.paths import nearest, within
from harness.sandbox.environment import is_withheld
from harness.sandbox.files import is_socket, read_regular
from harness.sandbox.jobs.process import Cure
from harness.sandbox.mounts import Plan
from harness.sandbox.net.doors import is_in_use

if TYPE_CHECKING:
    from harness.policy.decide import Policy

_REFUSED_CONNECTION = (
    r"(?i)connection refused|ECONNREFUSED|(failed|unable|could ?n.t|could not|can.?t|cannot) (to )?connect|error 111"
)
_PORT = r"(?i)(?:(?:localhost|127\.0\.0\.1|::1\]?)['\"]?(?::|, ?(?:port=)?)|\bport )(\d{2,5})\b"
_USUAL_PORTS = {"postgres": 5432, "psycopg": 5432, "mysql": 3306, "redis": 6379, "mongo": 27017}
_MISSING = r"(?i)no such file|not found|ENOENT|can.?t (open|find)|cannot (open|find|connect|access)|does not exist"
_BLOCKED = r"(?i)read-only file system|resource busy|EROFS|EBUSY|could not write config|operation not permitted"
_ONLY_OUTSIDE = (
    r"(?i)could not resolve host|failure in name resolution|network is unreachable|EAI_AGAIN|ENETUNREACH"
    r"|could not read Username|failed to sign|no new privileges|docker daemon|no usable sandbox|new namespace"
    r"|(node_modules|site-packages).*resource busy|EBUSY.*node_modules"
    r"|unshare failed|cannot open display|\b(401|E401)\b.*(unauthorized|authenticat)"
)
_PATH = r"(?<![\w.~:/])(?:unix://)?((?:\.\.|/[\w.@+-]+)(?:/[\w.@+-]+)+)"
_NOT_THE_HOSTS = {"/proc", "/dev", "/sys"}
_MOST = 3  # of each kind; a longer list is not a diagnosis


@dataclass(frozen=True)
class Failure:
    argv: list[str]
    output: str
    root: str
    plan: Plan
    policy: "Policy"
    access: Access
    hidden: set[str]  # the files that were masked
    guarded: set[str]  # the files that would have asked


def cures(failure: Failure) -> tuple[Cure, ...]:
    """Narrowest first. Hosts are not among them: the proxy has already asked."""
    files, variables = _hidden_files(failure), _variables(failure)
    outside, sockets = _unseen(failure)
    ports = tuple(f"localhost:{port}" for port in _ports(failure))
    found = []
    grant = {"read": files + outside, "env": variables, "net": ports, "sockets": sockets}
    if grant := {key: values for key, values in grant.items() if values}:
        verbs = {"read": "read", "env": "see the variable", "net": "reach", "sockets": "use the socket"}
        wishes = " and ".join(f"{verbs[key]} {', '.join(values)}" for key, values in grant.items())
        access = Access(read=files + outside, env=variables, net=ports, sockets=sockets)
        found.append(Cure(f"Run it again, and let it {wishes}.", access, _toml(failure, grant)))
    if locked := _guarded_files(failure):
        found.append(Cure(f"Run it again, and let it change {', '.join(locked)}.", Access(write=locked)))
    if found or re.search(_ONLY_OUTSIDE, failure.output) or _hit_a_wall(failure):
        command = _command(failure.argv).removesuffix(":*")
        found.append(Cure(f"Run `{command}` once outside the sandbox, where no rule binds it.", Access(outside=True)))
    return tuple(found)


def _hidden_files(failure: Failure) -> tuple[str, ...]:
    """Those that the output names, or whose variables it misses."""
    words = set(re.findall(r"[\w.@+-]*\w", failure.output))
    found = []
    for path in sorted(failure.hidden, key=len)[:200]:
        name = os.path.basename(path)
        is_env = name.startswith(".env") or name.endswith(".env")
        keys = re.findall(r"(?m)^(?:export +)?([A-Z][A-Z0-9_]{3,}) *=", read_regular(path)) if is_env else []
        relative = os.path.relpath(path, failure.root)
        if relative in failure.output or ("." in name and name in words) or words.intersection(keys):
            found.append(relative)
    return tuple(found[:_MOST])


def _variables(failure: Failure) -> tuple[str, ...]:
    words = set(re.findall(r"\w+", failure.output)) - set(failure.access.env)
    return tuple(sorted(name for name in words if name in os.environ and is_withheld(name, os.environ[name]))[:_MOST])


def _ports(failure: Failure) -> list[int]:
    if not re.search(_REFUSED_CONNECTION, failure.output):
        return []
    named = {int(port) for port in re.findall(_PORT, failure.output) if int(port) < 65536}
    ports = named or {port for name, port in _USUAL_PORTS.items() if name in failure.output.lower()}
    closed = (port for port in sorted(ports) if f"localhost:{port}" not in failure.access.net)
    curable = [port for port in closed if failure.policy.net("localhost", port) == Decision.ASK and is_in_use(port)]
    return curable[:_MOST]


def _unseen(failure: Failure) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Files and sockets that the host has and the command missed. Output can lie, so none that a rule denies."""
    files, sockets, home = [], [], os.path.expanduser("~")
    never = {*_NOT_THE_HOSTS, failure.root, *map(str, (cache_dir(), config_dir(), state_dir()))}
    for path in _paths_in(failure, f"{_MISSING}|{_REFUSED_CONNECTION.removeprefix('(?i)')}"):
        real = os.path.realpath(path)
        if not os.path.exists(real) or failure.plan.shows(real) or nearest(real, never) or within(home, real):
            continue
        if is_socket(real):
            sockets.append(path)
        elif not failure.policy.read_denied(real, os.path.isdir(real)) and not within(failure.root, real):
            files.append("~" + path[len(home) :] if within(path, home) else path)
    return tuple(files[:_MOST]), tuple(sockets[:_MOST])


def _guarded_files(failure: Failure) -> tuple[str, ...]:
    lines = "\n".join(_lines(failure.output, _BLOCKED))
    paths = {path for path in failure.guarded if os.path.basename(path) in lines} if lines else set()
    if "config file" in lines and ".git/config" in lines:
        paths.add(f"{failure.root}/.git/config")
    return tuple(os.path.relpath(path, failure.root) for path in sorted(paths, key=len)[:_MOST])


def _hit_a_wall(failure: Failure) -> bool:
    """A write that only the sandbox refused. One that a deny rule refuses has no cure."""
    paths = _paths_in(failure, _BLOCKED)
    return any(not within(path, failure.root) and not failure.policy.edit_denied(path) for path in paths)


def _lines(output: str, pattern: str) -> Iterator[str]:
    return (line[:2000] for line in output.splitlines() if re.search(pattern, line[:2000]))


def _paths_in(failure: Failure, complaint: str) -> list[str]:
    found = (path.rstrip(".") for line in _lines(failure.output, complaint) for path in re.findall(_PATH, line))
    return [os.path.normpath(os.path.join(failure.plan.cwd, path)) for path in list(dict.fromkeys(found))[:50]]


def _toml(failure: Failure, grant: dict[str, tuple[str, ...]]) -> str:
    """Each list on one line, as people write them."""
    lines = (f"{key} = [{', '.join(map(_string, values))}]" for key, values in grant.items())
    return "\n".join(["[[sandbox.grant]]", f"command = {_string(_command(failure.argv))}", *lines])


def _string(text: str) -> str:
    return tomli_w.dumps({"v": text}).removeprefix("v = ").strip()


def _command(argv: list[str]) -> str:
    """The pattern that a grant would name: `cd api && python manage.py test -v` is `python manage.py test:*`."""
    line = argv[-1] if os.path.basename(argv[0]) in ("bash", "sh") and "-c" in argv else shlex.join(argv)
    line = re.sub(r"^\s*((cd \S+ *(&&|;)|\w+=\S*|timeout \d+\w?) *)*", "", line)
    words = re.match(r"[\w./+-]+( -m)?( [A-Za-z_][\w./:+-]*(?!\S)){0,2}", line)
    return f"{words[0]}:*" if words else line
