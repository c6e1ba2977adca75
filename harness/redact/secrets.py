"""One session's secrets: a redactor, kept up to date with all that the policy denies."""

import glob
import os
from collections.abc import Callable, Iterable, Mapping

from harness.effects import Access, Decision
from harness.policy.decide import Policy
from harness.redact.redactor import Redactor
from harness.redact.sources import SecretSources, Unlisted
from harness.workspace import Workspace


class Secrets:
    def __init__(self, workspace: Workspace, policy: Policy) -> None:
        self.redactor = Redactor(self._words_in_use)
        self._workspace = workspace
        self._sources = SecretSources(self.redactor)
        self.search_by(policy)

    def search_by(self, policy: Policy) -> None:
        """What earlier rules made secret stays so."""
        self._policy = policy
        self._unlisted = Unlisted(self._workspace, policy)

    def learn(self, denied_files: Iterable[str], on_long_wait: Callable[[], None]) -> None:
        self._sources.learn_files(denied_files)
        self._sources.learn_versions(self._unlisted.take(on_long_wait))

    def learn_granted(self, access: Access, *, confined: bool) -> None:
        """Learn those that a program with `access` can get at."""
        policy = self._policy
        if access.outside or not confined:
            self._sources.learn_files(policy.outside_paths("Read", Decision.DENY))
        patterns = [os.path.join(self._workspace.root, os.path.expanduser(path)) for path in access.read]
        granted = [path for pattern in patterns for path in {pattern, *glob.glob(pattern, include_hidden=True)}]
        self._sources.learn_files(path for path in granted if policy.read_denied(path, os.path.isdir(path)))

    def _words_in_use(self, names: Mapping[str, str]) -> set[str]:
        from harness.redact.project import words_in_use

        return words_in_use(self._workspace.real_root, self._policy, names)
