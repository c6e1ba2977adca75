"""Git's settings: reading them, and the copies that commands get."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from harness.git import fields, git
from harness.workspace import Workspace

GitSettings = list[tuple[str, str]]

_KEPT_GIT_SETTINGS = (
    r"(user|author|committer|init|pull|push|fetch|merge|rebase|rerere|diff|log|status|safe|lfs)\..+"
    r"|filter\.lfs\..+|url\..+\.(push)?insteadof|commit\.(cleanup|verbose)|core\.(autocrlf|eol|safecrlf|quotepath|whitespace|hookspath)"
)
_SECRET_SETTING = r"(?im)^[ \t]*(extraheader|password|smtppass|token|oauth-?token)[ \t]*=.*\n?"


def git_settings(workspace: Workspace) -> tuple[GitSettings, list[str]]:
    """Git's settings for the workspace, later ones winning, and the files that they came from."""
    root = workspace.root
    records = fields(git(workspace.real_root, "-C", str(root), "config", "--list", "-z", "--show-origin").stdout)
    settings, files = [], set()
    for origin, entry in zip(records[::2], records[1::2], strict=True):
        if origin.startswith("file:"):
            key, has_value, value = entry.partition("\n")
            settings.append((key, value if has_value else "true"))
            files.add(origin.removeprefix("file:"))
    return settings, [os.path.realpath(root / file) for file in files]


def settings_in(root: Path, file: str) -> GitSettings | None:
    """None if git cannot read it. Asked from the file system's root, so that no repository's settings apply."""
    listed = git(root, "-C", "/", "config", "--file", file, "--list", "-z")
    return None if listed.returncode else [setting.partition("\n")[::2] for setting in fields(listed.stdout)]


def run_by_git(root: Path, settings: GitSettings) -> Iterator[str]:
    """Where the settings tell git to look for hooks, and for more settings."""
    for key, value in settings:
        if key == "core.hookspath":
            yield os.path.realpath(root / os.path.expanduser(value))
        elif re.fullmatch(r"include(if\..+)?\.path", key):
            yield os.path.realpath(root / ".git" / os.path.expanduser(value))


def gitconfig(settings: GitSettings) -> str:
    """The user's identity and habits; nothing that signs in or names a helper."""
    lines = []
    for key, value in settings:
        if re.fullmatch(_KEPT_GIT_SETTINGS, key) and not re.search(r"://\S*:\S*@|https?://\S*@", key + value):
            section, *subsection, name = key.split(".")
            header = f"{section} {_quoted('.'.join(subsection))}" if subsection else section
            lines.append(f"[{header}]\n\t{name} = {_quoted(value)}\n")
    return "".join(lines)


def without_credentials(git_config: str) -> str:
    return re.sub(r"(?i)(https?://)[^/\s@]+@", r"\1", re.sub(_SECRET_SETTING, "", git_config))


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
