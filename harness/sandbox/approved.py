"""What one call opens in the sandbox, because of what it says and of the user's approval."""

import os
from collections.abc import Sequence
from functools import reduce
from operator import or_

from harness.effects import Access, Decision, Edit, Part, Reach, Read, Run, Verdict
from harness.paths import within
from harness.workspace import Workspace

# What harness does for a command's git: see git/keys.py, git/branches.py and plan/masks.py.
SIGN, FETCH, PUSH, APPROVED = KEYS = "sign", "fetch", "push", "approved"
BRANCH, STASH, CLEAN = "branch", "stash", "clean"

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
    parts = (_access_of(part, workspace, approved and part.decision == Decision.ASK) for part in verdict.parts)
    return reduce(or_, parts, Access())


def for_dry_run(access: Access) -> Access:
    """Nothing that could leave a trace beyond the throwaway view."""
    tidying = tuple(service for service in access.git if service in (STASH, CLEAN))
    return Access(read=access.read, read_unless_denied=access.read_unless_denied, env=access.env, git=tidying)


def _access_of(part: Part, workspace: Workspace, was_asked: bool) -> Access:
    match part.effect:
        case Run(argv=argv, cwd=cwd):
            needs = _git_needs(argv)
            is_named = PUSH in needs and part.decision == Decision.ALLOW and " push" in (part.rule or "")
            is_approved = (was_asked or is_named) and (FETCH in needs or PUSH in needs)
            access = Access(git=(*needs, APPROVED) if is_approved else needs)
            if was_asked and "/" in argv[0] and os.path.isfile(program := os.path.join(cwd, argv[0])):
                access |= Access(read_unless_denied=_names(program, workspace))
            return access
        case Read(path=path) if was_asked:
            return Access(read_unless_denied=_names(path, workspace))
        case Edit(path=path) if was_asked:
            return Access(write=_names(path, workspace), write_if_asked=(os.path.normpath(path),))
        case Edit(path=path) if part.decision == Decision.ALLOW:
            # In yolo mode an ask rule allows. The name as judged, not where a link might lead by now.
            plain = os.path.normpath(path)
            if within(plain, str(workspace.root)) and ".." not in path.split("/") and not os.path.isdir(plain):
                return Access(write_if_asked=(plain,))
        case Reach(address=address) if was_asked:
            return Access(net=(address,))
    return Access()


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
