"""What one call opens in the sandbox, because of what it says and of the user's approval."""

import os
from collections.abc import Sequence

from harness.effects import Access, Decision, Edit, Reach, Read, Run, Verdict
from harness.workspace import Workspace

# Services of harness's own, named among a command's sockets. See keys.py.
SIGN, FETCH, PUSH, APPROVED = SERVICES = "git:sign", "git:fetch", "git:push", "git:approved"

_NEEDS = {
    **dict.fromkeys(("commit", "merge", "rebase", "cherry-pick", "revert", "tag", "am"), (SIGN,)),
    **dict.fromkeys(("fetch", "clone", "ls-remote", "remote", "submodule"), (FETCH,)),
    "pull": (FETCH, SIGN),
    "push": (PUSH,),
}
_GIT_OPTIONS_WITH_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")


def access_for(verdict: Verdict, workspace: Workspace, approved: bool) -> Access:
    access = Access()
    for part in verdict.parts:
        was_asked = approved and part.decision == Decision.ASK
        match part.effect:
            case Run(argv=argv) if needs := _git_needs(argv):
                access |= Access(sockets=(*needs, APPROVED) if was_asked and needs != (SIGN,) else needs)
            case Read(path=path) if was_asked:
                access |= Access(read=_names(path))
            case Edit(path=path) if was_asked:
                access |= Access(write=_names(path))
            case Reach(host=host, port=port) if was_asked:
                access |= Access(net=(f"{host}:{port}" if port else host,))
    return access


def _names(path: str) -> tuple[str, ...]:
    """Resolved now, so that a link that is changed while the user reads the question opens nothing else."""
    real = os.path.realpath(path)
    return (real,) if ".." in path.split("/") or os.path.normpath(path) == real else (real, os.path.normpath(path))


def _git_needs(argv: Sequence[str]) -> tuple[str, ...]:
    if not argv or os.path.basename(argv[0]) != "git":
        return ()
    words = iter(argv[1:])
    for word in words:
        if word in _GIT_OPTIONS_WITH_A_VALUE:
            next(words, None)
        elif not word.startswith("-"):
            return _NEEDS.get(word, ())
    return ()
