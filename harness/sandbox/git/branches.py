"""Git notes each branch's upstream in its config, which commands cannot change. So git writes in a copy."""

import os
import re
import tempfile
from pathlib import Path

from harness.git import git
from harness.sandbox.files import read_regular
from harness.sandbox.git.settings import settings_in
from harness.sandbox.mounts import Kind, Mount, Plan, by_path

_INSIDE = "/run/harness-git"
_TRACKING = r"(?im)^branch '(\w[^'\s]*)' set up to track '([\w.-]+)/([^'\s]+)'\.$"

Settings = set[tuple[str, str]]


class ConfigCopy:
    def __init__(self, root: Path, config: str, scratch: str) -> None:
        self._root = root
        self._config = config
        self._place = tempfile.mkdtemp(dir=scratch)
        self._draft = f"{self._place}/draft"
        self._given = ""

    def lend(self, plan: Plan) -> None:
        """A mounted file cannot be replaced, as git would do; but git follows a link, and replaces its target."""
        self._given = read_regular(plan.mounts[self._config].source)
        os.mkdir(shared := f"{self._place}/shared")
        Path(shared, "config").write_bytes(os.fsencode(self._given))
        os.symlink(f"{_INSIDE}/config", link := f"{self._place}/link")
        plan.mounts.update(by_path([Mount(Kind.WRITE, _INSIDE, shared)]))
        plan.links.append(Mount(Kind.LINK, self._config, link))

    def take_back(self) -> list[str]:
        """Keeps what the command set for branches, and returns a note if it set anything else."""
        if (text := read_regular(f"{self._place}/shared/config")) == self._given or not text:
            return []
        before, after = self._parsed(self._given), self._parsed(text)
        if after and self._change(before - after, after - before):
            return []
        return ["Only the branches' upstreams were kept of the changes to .git/config: the rest needs approval."]

    def finish_push(self, output: str) -> list[str]:
        """A push gets no copy, where a hook could change what is pushed. Its `-u` is carried out from here."""
        wanted = re.findall(_TRACKING, output) if "could not write config file" in output else []
        notes = []
        for branch, remote, name in wanted:
            added = {(f"branch.{branch}.remote", remote), (f"branch.{branch}.merge", f"refs/heads/{name}")}
            if self._change(set(), added):
                notes.append(f"The config error is harmless: {branch} now tracks {remote}/{name}.")
        return notes

    def _change(self, removed: Settings, added: Settings) -> bool:
        """Whether all of it was harmless, and so was done."""
        real = self._parsed(os.fsdecode(Path(self._config).read_bytes()))
        remotes = {".", *(key[7:-4] for key, _ in real if re.fullmatch(r"remote\..+\.url", key))}
        renamed = {(key.rpartition(".")[2], value) for key, value in real if key.startswith("branch.")}

        def is_harmless(key: str, value: str) -> bool:
            name = key.rpartition(".")[2]
            return (name, value) in renamed or (value in remotes if name == "remote" else name in ("merge", "rebase"))

        steps: list[tuple[str, ...]] = [("--unset-all", key) for key, _ in removed if _is_of_a_branch(key)]
        steps += [("--replace-all", *each) for each in sorted(added) if _is_of_a_branch(each[0]) and is_harmless(*each)]
        for step in steps:
            git(self._root, "-C", "/", "config", "--file", self._draft, *step)
        if steps:
            # In place: a new file would take the mount away from every command that is still running.
            with open(self._config, "r+b") as file:
                file.write(Path(self._draft).read_bytes())
                file.truncate()
        return len(steps) == len(removed) + len(added)

    def _parsed(self, text: str) -> Settings:
        """Also makes `text` the draft that later steps change."""
        Path(self._draft).write_bytes(os.fsencode(text))
        return set(settings_in(self._root, self._draft) or ())


def _is_of_a_branch(key: str) -> bool:
    return key.startswith("branch.") and key.count(".") > 1
