"""Finding files with ripgrep: for grep, for glob, and for a path that is misspelt."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness.errors import HarnessError, ToolError
from harness.programs import program_environment, require_program
from harness.tools.base import ToolContext
from harness.tools.files import Target, open_directory

TIME_LIMIT = 120


def ripgrep(context: ToolContext) -> list[str]:
    return [require_program("rg", context.workspace.real_root), "--no-config", "--no-messages", "--null"]


def find_files(folder: Target, context: ToolContext, *options: str) -> list[str]:
    """The files under `folder` that git would not ignore and ripgrep's `options` select, relative to it."""
    argv = [*ripgrep(context), "--hidden", "--no-ignore-dot", "--glob=!.git", *options]
    root = context.workspace.root
    # Only outside git: in a repository this flag would let a .gitignore above it apply.
    if not (Path(folder.path).is_relative_to(root) and (root / ".git").exists()):
        argv += ["--no-require-git", *(["--no-ignore-parent"] if folder.path == str(root) else [])]
    with open_directory(folder.source) as directory:
        # Where the system can, start in the directory that was opened, not in whatever has its name by now.
        start = opened if os.path.exists(opened := f"/proc/self/fd/{directory}") else folder.source
        try:
            done = subprocess.run(
                [*argv, "."],
                cwd=start,
                env=program_environment(context.workspace.real_root),
                pass_fds=[directory],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=TIME_LIMIT,
            )
        except subprocess.TimeoutExpired:
            raise ToolError(f"The search took over {TIME_LIMIT} s. Search a smaller folder.") from None
    if done.returncode not in (0, 1, 2):  # found, not found, and some file could not be read
        raise ToolError(f"ripgrep failed: {os.fsdecode(done.stderr).strip() or done.returncode}. Tell the user.")
    return os.fsdecode(done.stdout.removeprefix(b"./").replace(b"\0./", b"\0")).split("\0")[:-1]


def within(folder: Target, relative: str, context: ToolContext) -> Target:
    name = context.workspace.display(os.path.join(context.workspace.cwd, folder.name, relative))
    return Target(name, os.path.join(folder.path, relative), os.path.join(folder.source, relative))


def shallow_first(paths: list[str]) -> list[str]:
    return sorted(sorted(paths), key=lambda path: path.count("/"))


def undenied_names(folder: Target, paths: list[str], context: ToolContext) -> Iterator[str]:
    for relative in shallow_first(paths):
        file = within(folder, relative, context)
        if not context.policy.read_denied(file.path):
            yield file.name


def missing(target: Target, context: ToolContext) -> ToolError:
    """The error for a file that is not there, with the likeliest ones that are."""
    from difflib import get_close_matches

    root = str(context.workspace.root)
    folder = Target(root, root, root)
    try:
        paths = find_files(folder, context, "--files")
    except HarnessError:
        paths = []
    name = os.path.basename(target.path).lower()
    by_name: dict[str, list[str]] = {}
    for path in paths:
        by_name.setdefault(path.rpartition("/")[2].lower(), []).append(path)
    alike = [name] if name in by_name else get_close_matches(name, [n for n in by_name if n[0] == name[:1]][:2000], 3)
    names = list(undenied_names(folder, [path for match in alike for path in by_name[match][:3]], context))
    advice = f"Did you mean {' or '.join(names[:3])}?" if names else "Find files with glob, or create it with write."
    return ToolError(f"{target.name} does not exist. {advice}")
