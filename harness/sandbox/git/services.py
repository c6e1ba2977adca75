"""What harness does outside the sandbox for one command's git: SSH, signatures and the branches' upstreams."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from harness.effects import Access
from harness.sandbox.approved import APPROVED, BRANCH, KEYS, PUSH, SIGN
from harness.sandbox.backend import Backend
from harness.sandbox.git.repositories import Repositories
from harness.sandbox.git.settings import GitSettings
from harness.sandbox.linux.bubblewrap import Bubblewrap
from harness.sandbox.mounts import Kind, Mount, Plan, same
from harness.workspace import Workspace

if TYPE_CHECKING:
    from harness.sandbox.git.branches import ConfigCopy
    from harness.sandbox.git.keys import Keys
    from harness.sandbox.git.remotes import Remotes


class GitServices:
    """`access`, `mounts` and `variables` are what the command gets for them."""

    def __init__(
        self,
        needs: tuple[str, ...],
        workspace: Workspace,
        repositories: Repositories,
        settings: GitSettings,
        backend: Backend,
        scratch: str,
    ) -> None:
        self.access = Access()
        self.mounts: list[Mount] = []
        self.variables: dict[str, str] = {}
        self._needs = needs
        self._workspace = workspace
        self._repositories = repositories
        self._scratch = scratch
        self._keys: Keys | None = None
        self._config: ConfigCopy | None = None
        services = set(needs).intersection(KEYS)
        signs = any(key.endswith(("gpgsign", "signingkey")) for key, _ in settings)
        if services and (services != {SIGN} or signs) and not workspace.origin and isinstance(backend, Bubblewrap):
            self._lend_keys(services, settings, backend)

    def lend_config(self, plan: Plan) -> None:
        mount = plan.mounts.get(f"{self._repositories.common}/config")
        if mount and mount.kind != Kind.MASK and (BRANCH in self._needs or PUSH in self._needs):
            from harness.sandbox.git.branches import ConfigCopy

            self._config = ConfigCopy(self._workspace.real_root, mount.path, self._scratch)
            if PUSH not in self._needs:
                self._config.lend(plan)

    def serve(self, label: str, may_reach: Callable[[str, int], bool]) -> None:
        if self._keys:
            self._keys.serve(label, may_reach)

    def take_back(self) -> list[str]:
        return self._config.take_back() if self._config else []

    def finish_push(self, output: str) -> list[str]:
        return self._config.finish_push(output) if self._config and PUSH in self._needs else []

    def close(self) -> None:
        if self._keys:
            self._keys.close()

    def _lend_keys(self, services: set[str], settings: GitSettings, backend: Bubblewrap) -> None:
        from harness.sandbox.git.keys import Keys
        from harness.sandbox.git.remotes import Remotes

        # In a repository that a command made, the remotes are not the user's choice.
        has_remotes = services != {SIGN} and self._repositories.common in self._repositories.settled
        remotes = Remotes(self._workspace.root) if has_remotes else None
        if remotes and APPROVED in services:
            self._open_remotes(remotes)
        self._keys = Keys(self._workspace.root, settings, services, remotes, backend, self._scratch)
        self.mounts.append(self._keys.mount)
        self.variables = self._keys.variables(self._repositories.own or "")

    def _open_remotes(self, remotes: "Remotes") -> None:
        """An approved fetch or push reaches the repository's own remotes with no second question."""
        self.access = Access(net=remotes.addresses())
        for directory in remotes.directories():
            self.mounts.append(same(Kind.WRITE if PUSH in self._needs else Kind.READ, directory))
            parts = (f"{directory}/hooks", f"{directory}/config")
            self.mounts += [same(Kind.READ, part) for part in parts if os.path.exists(part)]
