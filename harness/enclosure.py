"""All that one policy builds around a workspace: the sandbox, the secrets to blank, and the checkpoints."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.config.rules import parse_rule
from harness.config.saved import with_saved_rules
from harness.config.schema import CONVERSATION, Config, Rule
from harness.effects import Access, Decision, Effect, Mode
from harness.errors import HarnessError
from harness.policy.decide import Policy
from harness.redact.secrets import Secrets
from harness.sandbox.approved import for_dry_run
from harness.sandbox.runner import Completed, Sandbox
from harness.store.undo.tasks import Tasks
from harness.tree import Tree
from harness.workspace import Workspace

if TYPE_CHECKING:
    from harness.store.dry_run.run import DryRun
    from harness.store.undo.checkpoints import Checkpoints

_HEAD_START = 0.1  # seconds left to the first request before the warm-up competes with it


class Enclosure:
    def __init__(self, workspace: Workspace, config: Config, dry_run: "DryRun | None" = None) -> None:
        self.workspace = workspace
        self.config = config
        self.policy = Policy(workspace, config)
        self._tree = dry_run.tree if dry_run else Tree(workspace.root)
        self.sandbox = Sandbox(workspace, self.policy, self._tree, enabled=config.sandbox.enabled)
        self.tasks = Tasks(workspace, self._tree, dry_run.checkpoints if dry_run else None)
        self._secrets = Secrets(workspace, self.policy)
        self.redactor = self._secrets.redactor
        self._conversation_rules: tuple[Rule, ...] = ()
        self._warm_up: threading.Timer | None = None

    def warm_up(self, *, checkpoints: bool) -> None:
        """While the model reads the prompt, do what the first call would otherwise wait for."""

        # A fault is suppressed here, since the first call meets it too, and reports it.
        def work() -> None:
            with suppress(HarnessError, OSError):
                self.sandbox.prepare()
                if checkpoints:  # Seconds in a large tree. Only a call that changes files waits for it.
                    threading.Thread(target=take_baseline, args=[self.tasks.checkpoints], daemon=True).start()

        def take_baseline(checkpoints: "Checkpoints") -> None:
            with suppress(HarnessError, OSError):
                checkpoints.prepare()

        self.settle()
        self._warm_up = threading.Timer(_HEAD_START, work)
        self._warm_up.daemon = True
        self._warm_up.start()

    def settle(self) -> None:
        """Wait for the warm-up, or call it off if it has not begun."""
        if self._warm_up:
            self._warm_up.cancel()
            self._warm_up.join()
            self._warm_up = None

    def learn_secrets(self, on_long_wait: Callable[[], None] = lambda: None) -> None:
        self.settle()
        self._secrets.learn(self.sandbox.denied_files(), on_long_wait)

    def learn_granted(self, access: Access) -> None:
        self._secrets.learn_granted(access, confined=self.sandbox.confined)

    def reload_saved_rules(self) -> None:
        self.config = with_saved_rules(self.config, self.workspace)
        self._use(self._conversation_rules)
        self._secrets.search_by(self.policy)

    def allow(self, patterns: Sequence[str]) -> None:
        """Add allow rules for the rest of this conversation."""
        self._use((*self._conversation_rules, *(parse_rule(text, Decision.ALLOW, CONVERSATION) for text in patterns)))

    def forget(self, unwanted: Callable[[Rule], bool] = lambda rule: True) -> bool:
        """Drop rules of this conversation. Returns whether there were any."""
        before = self._conversation_rules
        self._use(tuple(rule for rule in before if not unwanted(rule)))
        return self._conversation_rules != before

    def _use(self, conversation_rules: tuple[Rule, ...]) -> None:
        self.settle()
        self._conversation_rules = conversation_rules
        self.policy = Policy(self.workspace, replace(self.config, rules=self.config.rules + conversation_rules))
        self.sandbox.policy = self.policy

    @contextmanager
    def recording(self, paths: Sequence[str] | None, effects: Sequence[Effect]) -> Iterator[Sequence[str]]:
        with self.tasks.recording(paths, effects) as changed:
            yield changed
        if paths:  # A file tool's, so the rules have judged them.
            self.sandbox.accept(paths)

    def run(
        self, argv: Sequence[str], *, timeout: float, deadline: float | None, access: Access, **options: Any
    ) -> Completed:
        if self.workspace.origin:
            access = for_dry_run(access)
        self.learn_granted(access)
        if deadline is not None:
            timeout = max(0.01, min(timeout, deadline - time.monotonic()))
        completed = self.sandbox.run(argv, timeout=timeout, access=access, **options)
        self.learn_secrets()
        return replace(completed, output=self.redactor.redact(completed.output))

    def resolve(self, path: str) -> str:
        """`path` with its links followed. In a dry run, the real tree's paths lead into the view."""
        return self.workspace.in_view(os.path.realpath(self.workspace.in_view(path)))

    def on_host(self, resolved: str, *, always_private: bool) -> str:
        """The file that a tool opens for `resolved`. In /tmp that is the one that a command would get."""
        if Path(resolved).is_relative_to("/tmp") and not self.holds(resolved) and self.sandbox.confined:
            private = str(Path(self.sandbox.tmp).resolve() / Path(resolved).relative_to("/tmp"))
            if always_private or os.path.isfile(private):
                return private
        return resolved

    def only_reads(self, effects: Sequence[Effect]) -> bool:
        return self.policy.decide(effects, Mode.PLAN, self.sandbox.confined).decision == Decision.ALLOW

    def holds(self, resolved: str) -> bool:
        return Path(resolved).is_relative_to(self.workspace.root)

    def close(self) -> Sequence[str]:
        """Returns the sandbox's last notes for the user."""
        self.settle()
        notes = self.sandbox.close()
        self.tasks.close()
        self._tree.close()
        return notes
