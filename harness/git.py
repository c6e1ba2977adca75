"""Harness's own git calls. They run unconfined, so they run no program that a repository configures."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from harness.errors import HarnessError
from harness.programs import program_environment, require_program

_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=",
    "core.alternateRefsCommand=true",
    "diff.autoRefreshIndex=false",
    "diff.submodule=short",
    "status.submoduleSummary=false",
    "submodule.recurse=false",
    "log.showSignature=false",
    "gpg.program=false",
    "gpg.x509.program=false",
    "gpg.ssh.program=false",
    "safe.directory=*",  # another owner's repository is a danger only through what it would run
    "gc.auto=0",
    "maintenance.auto=false",
)
# An empty list of protocols also stops the fetch that a partial clone starts by itself.
_VARIABLES = {"GIT_OPTIONAL_LOCKS": "0", "GIT_ALLOW_PROTOCOL": "", "GIT_EDITOR": ":", "LC_ALL": "C"}
_INHERITED = {"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH"}

# A look into a submodule's working tree would run the filters of that submodule's own config.
_NO_SUBMODULES = "--ignore-submodules=dirty"
_NO_DRIVERS = ("--no-ext-diff", "--no-textconv")
_FLAGS = {
    **dict.fromkeys(("diff", "diff-files", "diff-index"), (*_NO_DRIVERS, _NO_SUBMODULES)),
    **dict.fromkeys(("diff-tree", "log", "show", "blame"), _NO_DRIVERS),
    "status": (_NO_SUBMODULES,),
}
_NEVER_FILTER = {
    "config",
    "rev-parse",
    "rev-list",
    "for-each-ref",
    "ls-tree",
    "merge-base",
    "fast-import",
    "check-ignore",
}


def git(
    root: Path, *args: str, input: bytes | None = None, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Run `git ARGS` in `root`. A failure is the caller's to judge; only a missing git raises.

    `root` is the real workspace, which git itself is never taken from. To work elsewhere, start ARGS with -C.
    """
    at = 0
    while at < len(args) - 1 and args[at].startswith("-"):
        at += 2 if args[at] in ("-c", "-C") else 1
    options, name, rest = args[:at], args[at], args[at + 1 :]
    settings = [*_SETTINGS, *(() if name in _NEVER_FILTER else _drivers_off(root, options, env))]
    inherited = {
        key: value
        for key, value in program_environment(root).items()
        if not key.startswith("GIT_") or key in _INHERITED
    }
    return subprocess.run(
        [
            require_program("git", root),
            "--no-pager",
            *(word for setting in settings for word in ("-c", setting)),
            *options,
            name,
            *_FLAGS.get(name, ()),
            *rest,
        ],
        cwd=root,
        input=input or b"",
        capture_output=True,
        env={**inherited, **_VARIABLES, **(env or {})},
    )


def fields(output: bytes) -> list[str]:
    """The records of a command that was given -z."""
    return os.fsdecode(output).split("\0")[:-1]


def git_directories(root: Path) -> tuple[Path, Path] | None:
    """The git directory of the working tree at `root`, and the one that it shares with other worktrees."""
    own = root / ".git"
    try:
        if own.is_file():
            own = root / os.fsdecode(own.read_bytes()).removeprefix("gitdir:").strip()
        link = own / "commondir"
        common = own / os.fsdecode(link.read_bytes()).strip() if link.is_file() else own
        return (own.resolve(), common.resolve()) if (own / "HEAD").is_file() and (common / "objects").is_dir() else None
    except (OSError, ValueError):
        return None


@contextmanager
def scratch_repository() -> Iterator[Path]:
    """An empty git directory, for using git on files that are in no repository or in one that is not ours."""
    with tempfile.TemporaryDirectory(prefix="harness-git-") as name:
        for part in ("objects", "refs", "info"):
            os.mkdir(os.path.join(name, part))
        Path(name, "HEAD").write_text("ref: refs/heads/main\n")
        yield Path(name)


def git_alone(root: Path, scratch: Path, *args: str, input: bytes | None = None) -> subprocess.CompletedProcess[bytes]:
    """Run git in a scratch repository, with none of the user's settings."""
    alone = {"GIT_DIR": str(scratch), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    return git(root, "-C", str(scratch), *args, input=input, env=alone)


def _drivers_off(root: Path, options: tuple[str, ...], env: Mapping[str, str] | None) -> list[str]:
    pattern = r"^(filter\..*\.(clean|smudge|process|required)|merge\..*\.driver|hook\..*\.command)$"
    keys = fields(git(root, *options, "config", "-z", "--name-only", "--get-regexp", pattern, env=env).stdout)
    if odd := next((key for key in keys if "=" in key), None):
        raise HarnessError(f"The git setting {odd} names a program that cannot be turned off. Rename or remove it.")
    return [f"{key}=" for key in keys]
