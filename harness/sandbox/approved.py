"""What one call opens in the sandbox, because of what it says and of the user's approval."""

import os
from collections.abc import Sequence

from harness.effects import Access, Decision, Edit, Reach, Read, Run, Verdict
from harness.sandbox.mounts import within
from harness.workspace import Workspace

UNLESS_DENIED = "approved:"  # before a path to read: unlike a grant, an approval lifts no deny rule
IF_ONLY_ASKED = "allowed:"  # before a path to write: lifts an ask rule on it, and nothing else
# Services of harness's own, named among a command's sockets. See keys.py, branches.py and masks.py.
SIGN, FETCH, PUSH, APPROVED = KEYS = "git:sign", "git:fetch", "git:push", "git:approved"
BRANCH, STASH, CLEAN = "git:branch", "git:stash", "git:clean"
SERVICES = (*KEYS, BRANCH, STASH, CLEAN)

_NEEDS = {
    **dict.fromkeys(("commit", "merge", "rebase", "cherry-pick", "revert", "tag", "am"), (SIGN,)),
    **dict.fromkeys(("fetch", "clone", "ls-remote", "remote", "submodule"), (FETCH,)),
    "pull": (FETCH, SIGN),
    "push": (PUSH,),
    **dict.fromkeys(("branch", "checkout", "switch", "worktree"), (BRANCH,)),
    "stash": (STASH,),
    "clean": (CLEAN,),
}
_NO_NEW_STASH = ("pop", "apply", "list", "show", "drop", "clear", "branch")
_GIT_OPTIONS_WITH_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")


def access_for(verdict: Verdict, workspace: Workspace, approved: bool) -> Access:
    access = Access()
    for part in verdict.parts:
        was_asked = approved and part.decision == Decision.ASK
        match part.effect:
            case Run(argv=argv, cwd=cwd):
                needs = _git_needs(argv)
                is_named = PUSH in needs and part.decision == Decision.ALLOW and " push" in (part.rule or "")
                is_approved = (was_asked or is_named) and (FETCH in needs or PUSH in needs)
                access |= Access(sockets=(*needs, APPROVED) if is_approved else needs)
                if was_asked and "/" in argv[0] and os.path.isfile(program := os.path.join(cwd, argv[0])):
                    access |= _reading(program, workspace)
            case Read(path=path) if was_asked:
                access |= _reading(path, workspace)
            case Edit(path=path) if was_asked:
                access |= Access(write=(*_names(path, workspace), IF_ONLY_ASKED + os.path.normpath(path)))
            case Edit(path=path) if part.decision == Decision.ALLOW:
                # In yolo mode an ask rule allows. The name as judged, not where a link might lead by now.
                is_plain = within(plain := os.path.normpath(path), str(workspace.root)) and ".." not in path.split("/")
                access |= Access(write=(IF_ONLY_ASKED + plain,) if is_plain and not os.path.isdir(plain) else ())
            case Reach(host=host, port=port) if was_asked:
                access |= Access(net=(f"{host}:{port}" if port else host,))
    return access


def _reading(path: str, workspace: Workspace) -> Access:
    return Access(read=tuple(UNLESS_DENIED + name for name in _names(path, workspace)))


def _names(path: str, workspace: Workspace) -> tuple[str, ...]:
    """Resolved now, so that a link that is changed while the user reads the question opens nothing else."""
    real, plain = os.path.realpath(path), os.path.normpath(path)
    is_a_fixed_alias = plain != real and ".." not in path.split("/") and not within(plain, str(workspace.root))
    return (real, plain) if is_a_fixed_alias else (real,)


def _git_needs(argv: Sequence[str]) -> tuple[str, ...]:
    if not argv or os.path.basename(argv[0]) != "git":
        return ()
    words = iter(argv[1:])
    for word in words:
        if word in _GIT_OPTIONS_WITH_A_VALUE:
            next(words, None)
        elif not word.startswith("-"):
            return () if word == "stash" and next(words, "") in _NO_NEW_STASH else _NEEDS.get(word, ())
    return ()
