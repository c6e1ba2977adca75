"""The rules that "always allow" would save: the narrowest useful one for each part that asked."""

import os
import re

from harness.effects import Decision, Edit, Part, Reach, Read, Run, Use, Verdict
from harness.paths import below
from harness.policy.rulings import NO_SANDBOX
from harness.shell.programs import GIT, GIT_SHOWS, PROGRAMS
from harness.shell.wrappers import WRAPPERS
from harness.workspace import Workspace

# A rule for one of these would allow any code, or any destination.
_UNBOUNDED = re.compile(
    r"([ib]?python|pypy|ruby|irb|perl|php|lua|luajit|node|nodejs|[gmn]?awk|sed|R|Rscript|julia|java|jshell|groovy|scala"
    r"|tsx|ts-node|deno|osascript|tclsh|expect|elixir|iex|erl|ghci|runghc|racket|guile|gdb|lldb|n?vim?|ex|emacs"
    r"|(ba|da|a|z|k|c|tc|fi|pw|xon)?sh|nu|powershell|source|\.|eval|find|su|watch|parallel|script|tmux|screen|pipx"
    r"|curl|wget|https?|ssh|scp|sftp|rsync|rclone|nc|ncat|socat|ftp|telnet|(send)?mail|aws|gcloud|az|dd|rm|shred)"
    r"([\d.]+t?)?",
    re.IGNORECASE,
)
_UNBOUNDED_SUBCOMMAND = re.compile(
    r"(docker|podman|kubectl)( \w+)? (run|exec).*|uv tool run|(go|conda) run.*|gh api|git config|(yarn|pnpm) node"
)
_RUNNERS = ("run", "run-script", "exec", "x", "dlx")
# Their own subcommands differ too much for one rule.
_GROUPS = ("compose", "container", "stash", "remote", "submodule", "pip", "tool", "pr", "issue", "release", "repo")
_HAS_SUBCOMMANDS = re.compile(
    "git|npm|pnpm|yarn|bun|cargo|go|make|just|task|rake|uv|poetry|pdm|hatch|pipenv|pip3?|bundle|gem|docker|podman"
    "|kubectl|helm|gh|dotnet|mvnw?|gradlew?|terraform|apt|apt-get|brew|conda|ruff|mix|composer|swift|systemctl"
    r"|alembic|prisma|twine|rails|flask|django-admin|manage\.py|pulumi|tofu"
)
_NAME = re.compile(r"[\w@.:+/-]+", re.ASCII)


def patterns_for(verdict: Verdict, workspace: Workspace) -> tuple[str, ...]:
    """Empty unless every part that asked has a safe rule."""
    patterns = [_pattern(part, workspace) for part in verdict.parts if part.decision is not Decision.ALLOW]
    return tuple(dict.fromkeys(patterns)) if verdict.decision is Decision.ASK and all(patterns) else ()


def _pattern(part: Part, workspace: Workspace) -> str:
    # No allow rule outranks an ask rule, or stands in for a sandbox.
    if part.rule or NO_SANDBOX in part.reason:
        return ""
    match part.effect:
        case Run(argv=argv, taint=""):
            words = _command(argv)
            return f"Bash({' '.join(words)}:*)" if words and all(map(_NAME.fullmatch, words)) else ""
        case Read(path=path):
            return _file("Read", path, str(workspace.root))
        case Edit(path=path):
            return _file("Edit", path, str(workspace.root))
        case Reach(host=host, port=port) if re.fullmatch(r"[\w.-]+", host):
            usual = port is None or (port in (80, 443) and host not in ("localhost", "127.0.0.1"))
            return f"Net({host})" if usual else f"Net({host}:{port})"
        case Use(tool=tool):
            return tool
    return ""


def _command(argv: tuple[str, ...]) -> tuple[str, ...]:
    name = os.path.basename(argv[0])
    program = GIT.get(argv[1]) if name == "git" and argv[1:] and argv[1] not in GIT_SHOWS else PROGRAMS.get(name)
    # A read-only program asks only when a flag makes it run something.
    if _UNBOUNDED.fullmatch(name) or name in WRAPPERS or (program and program.harmless):
        return ()
    if not _HAS_SUBCOMMANDS.fullmatch(name):
        return argv[:1]
    length = 3 if argv[1:2] and argv[1] in _RUNNERS + _GROUPS and (name, argv[1]) != ("cargo", "run") else 2
    words = argv[:length]
    if len(words) < length or any(word.startswith("-") for word in words):
        return ()
    runs_an_interpreter = words[1] in _RUNNERS and (_UNBOUNDED.fullmatch(words[-1]) or words[-1] in WRAPPERS)
    return () if runs_an_interpreter or _UNBOUNDED_SUBCOMMAND.fullmatch(" ".join((name, *words[1:]))) else words


def _file(tool: str, path: str, root: str) -> str:
    """The file's folder inside the workspace; at its top, and outside it, only the file."""
    real = os.path.realpath(path)
    relative = below(real, root)
    too_wide = any(below(folder, real) is not None for folder in (root, os.path.realpath(os.path.expanduser("~"))))
    if too_wide or not real.isprintable() or real != real.strip():
        return ""
    escaped = re.sub(r"([*?\[\]\\()])", r"\\\1", real if relative is None else relative)
    if relative is None:
        return f"{tool}(/{escaped})"
    if below(os.path.normpath(path), root) != relative:
        return ""
    folder = os.path.dirname(escaped)
    if not folder:
        return f"{tool}(/{escaped})"
    return f"{tool}({'/' * (folder[0] in '!#~ ')}{folder}/**)"
