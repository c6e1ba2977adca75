"""Matching hosts against Net rules."""

import re
from contextlib import suppress

from harness.config.schema import Rule
from harness.effects import Decision


def split_port(pattern: str) -> tuple[str, int | None]:
    found = re.fullmatch(r"(.*):(\d+)", pattern)
    return (canonical(found[1]), int(found[2])) if found else (canonical(pattern), None)


def canonical(host: str) -> str:
    host = host.lower().strip("[]").rstrip(".")
    if not host.isascii():
        with suppress(UnicodeError):
            host = host.encode("idna").decode()
    return "localhost" if host in ("127.0.0.1", "::1") else host


def covers(rule: Rule, host: str, port: int | None) -> bool:
    wanted, wanted_port = split_port(rule.pattern or "*")
    host = canonical(host)
    if wanted_port not in (None, port):
        return False
    if wanted == "*":
        # "Any host" means the internet, not this machine's services or a bare address.
        return rule.decision is not Decision.ALLOW or is_public_name(host)
    subdomains = wanted.startswith("*.")
    labels = re.escape(wanted.removeprefix("*.")).replace(r"\*", "[^.]*")
    return bool(re.fullmatch((r".+\." if subdomains else "") + labels, host))


def is_public_name(host: str) -> bool:
    return bool(re.fullmatch(r"[\w.-]+\.(?!localhost$)[a-z][\w-]*", host))
