"""The remotes that the user has configured for the workspace."""

import os
import re
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from harness.git import git

_PORTS = {"https": 443, "http": 80, "ssh": 22}


class Remotes:
    def __init__(self, root: Path) -> None:
        self._root = root
        listed = os.fsdecode(git(root, "remote", "--verbose").stdout)
        urls = set(re.findall(r"(?m)^[^\t]*\t(.+) \((?:fetch|push)\)", listed))
        self._urls = list(filter(None, map(_parsed, urls)))

    def has(self, login: str, port: str | None, path: str) -> bool:
        wanted = f"{login}:{port}" if port else login, path.lstrip("/")
        return any((url.netloc, url.path.lstrip("/")) == wanted for url in self._urls)

    def addresses(self) -> tuple[str, ...]:
        return tuple(f"{url.hostname}:{url.port or _PORTS[url.scheme]}" for url in self._urls if url.scheme in _PORTS)

    def directories(self) -> tuple[str, ...]:
        named = (os.path.normpath(self._root / url.path) for url in self._urls if url.scheme in ("", "file"))
        paths = (os.path.realpath(path) for path in named if not Path(path).is_relative_to(self._root))
        return tuple(path for path in paths if os.path.isfile(f"{path}/HEAD"))


def _parsed(url: str) -> SplitResult | None:
    """None for a mistyped one, such as `ssh://host:team/repo`, which is git's to complain of."""
    try:
        parts = urlsplit(re.sub(r"^([^/:]+):(?!//)/?", r"ssh://\1/", url))
        return parts if parts.port != 0 else None
    except ValueError:
        return None
