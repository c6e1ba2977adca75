"""Packages that the user has already downloaded, so that builds and hooks work with no network."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from harness.sandbox.files import put, read_regular
from harness.sandbox.mounts import Kind, Mount, same
from harness.sandbox.places import Places
from harness.sandbox.plan.home import on_host, pnpm_store

# Each is lent read-only, unless commands may reach a host with that word in its name: the registry, or a mirror of it.
_CACHES = {
    ".cargo/registry": "crates",
    ".cargo/git": "github",
    "go/pkg/mod": "golang",
    ".m2/repository": "maven",
    ".nuget/packages": "nuget",
    ".cache/node/corepack": "npm",
    ".cache/ms-playwright": "playwright",
}


class Downloads:
    def __init__(self, places: Places, root: str) -> None:
        found = {name: on_host(places.real_home, name) for name in _CACHES}
        self._caches = [
            (Mount(Kind.READ, f"{places.home}/{name}", path), _CACHES[name])
            for name, path in found.items()
            if os.path.isdir(path)
        ]
        self._always = [*_pre_commit_hooks(places, root), *_private_pnpm_store(places, root)]

    def mounts(self, allowed_hosts: Sequence[str]) -> list[Mount]:
        lent = [mount for mount, word in self._caches if not any(word in host or host == "*" for host in allowed_hosts)]
        return self._always + lent


def _private_pnpm_store(places: Places, root: str) -> Iterator[Mount]:
    """At the path of the user's own, which node_modules remembers and pnpm insists on."""
    store = pnpm_store(places.real_home)
    is_plain = store == f"{places.home}/.local/share/pnpm/store" and "PNPM_HOME" not in os.environ
    if not is_plain and os.path.isdir(store) and not store.startswith(f"{root}/"):
        os.makedirs(own := f"{places.private_home}.pnpm", exist_ok=True)
        yield Mount(Kind.WRITE, store, own)


def _pre_commit_hooks(places: Places, root: str) -> list[Mount]:
    """Just this repository's: the rest of pre-commit's cache holds patches from other projects."""
    cache = os.environ.get("PRE_COMMIT_HOME") or on_host(places.real_home, ".cache/pre-commit")
    if not (config := read_regular(f"{root}/.pre-commit-config.yaml")) or not os.path.isfile(f"{cache}/db.db"):
        return []
    import sqlite3

    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"{Path(cache).absolute().as_uri()}/db.db?mode=ro", uri=True)) as theirs,
        closing(sqlite3.connect(":memory:", isolation_level=None)) as ours,
    ):
        theirs.backup(ours)
        kept, addresses = [], re.findall(r"""\brepo: *["']?([^\s"',}]+)""", config)
        for repo, ref, path in ours.execute("SELECT repo, ref, path FROM repos").fetchall():
            # Additional dependencies follow the address, after a colon.
            is_named = any(f"{repo}:".startswith(f"{address}:") for address in addresses)
            if is_named and (ref in config or repo.startswith("local")) and os.path.isdir(path):
                kept.append(same(Kind.READ, path))
            else:
                ours.execute("DELETE FROM repos WHERE path = ?", [path])
        put(places.private_home, ".cache/pre-commit/db.db", os.fsdecode(ours.serialize()))
        return kept
    return []
