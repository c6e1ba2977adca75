"""grep: search files' text. One pass finds the files; a second shows lines, only of those that may be shown."""

import os
import re
import subprocess
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import islice

from harness.effects import Mode, Read
from harness.errors import ToolError
from harness.events import Json
from harness.programs import program_environment
from harness.tools.arguments import object_schema
from harness.tools.base import ToolContext, ToolResult
from harness.tools.files import PathTool, Target, explained, open_file
from harness.tools.pages import shown_line
from harness.tools.patterns import glob_pattern, split_glob
from harness.tools.search import find_files, missing, ripgrep, shallow_first, within

_MOST_LINES = 200
_FILES_AT_ONCE = 100
_WIDTH = 300
_LONGEST_LINE = 4 << 20
_LONGEST_PATTERN = 10_000


class GrepTool(PathTool):
    name = "grep"
    description = "Search file contents by regex"
    parameters = object_schema({"pattern": "string"}, {"path": "string", "glob": "string"})

    def subject(self, args: Json) -> str:
        return super().subject({"path": _scope(args)[0]})

    def run(self, args: Json, context: ToolContext) -> ToolResult:
        target, pattern = self.target(args, context), args["pattern"].strip("\r\n")
        if "\n" in pattern or "\0" in pattern or len(pattern) > _LONGEST_PATTERN:
            raise ToolError("grep matches one line at a time. Use a shorter pattern, with no line break.")
        if not os.path.lexists(target.source):
            raise missing(target, context)
        readings = list(_readings(pattern))
        for reading in readings:
            options = [*reading, "--smart-case", "--crlf"]
            with explained(target), closing(_search(target, _scope(args)[1], options, context)) as rows:
                if text := _fitted(rows, context.limit):
                    return ToolResult(text)
        if len(readings) > 1:
            _require_regex(pattern, context)
        place = "" if target.name == "." else f" in {target.name}"
        return ToolResult(f"No matches{place}. Files that git ignores or the rules guard are skipped.")


def _readings(pattern: str) -> Iterator[list[str]]:
    """Ripgrep's options for each thing that a model may mean by `pattern`, the likeliest first."""
    yield [f"--regexp={pattern}"]
    if set(pattern) & set("\\.+*?()|[]{}^$"):  # `print(` or `a[0]`, as it stands
        yield ["--fixed-strings", f"--regexp={pattern}"]
    if re.fullmatch(r"\w[\w .]*(\\\|\w[\w .]*)+", pattern):  # `this\|that`, as GNU grep takes it
        yield ["--regexp=" + pattern.replace("\\|", "|")]


def _scope(args: Json) -> tuple[str, str]:
    """The path and the glob. Models also put the glob in the path."""
    path, glob = args.get("path", ""), args.get("glob", "").strip()
    return split_glob(path) if "*" in path and not glob else (path, glob)


def _require_regex(pattern: str, context: ToolContext) -> None:
    argv = [*ripgrep(context), f"--regexp={pattern}", os.devnull]
    env = program_environment(context.workspace.real_root)
    if complaint := subprocess.run(argv, input=b"", capture_output=True, env=env).stderr.decode(errors="replace"):
        cause = complaint.rpartition("error: ")[2].partition("\n")[0]
        raise ToolError(f"No file has that text, and it is not a valid regex: {cause}. Use a simpler pattern.")


def _fitted(rows: Iterator[str], limit: int) -> str:
    kept: list[str] = []
    for row in rows:
        limit -= len(row) + 1
        if limit < 100 or len(kept) == _MOST_LINES:
            kept.append("[There are more matches. Narrow the pattern, or give a path or a glob.]")
            break
        kept.append(row)
    return "\n".join(kept)


def _search(target: Target, glob: str, options: list[str], context: ToolContext) -> Generator[str, None, None]:
    if not os.path.isdir(target.source):
        with open_file(target, context) as file:
            yield from _lines({file.fileno(): target.name}, options, context)
        return
    paths = find_files(target, context, "--files-with-matches", *options)
    if glob:
        pattern = glob_pattern(glob.removeprefix("!"))
        # A glob may start at the searched folder or, like a path, at the current one.
        paths = [
            path
            for path in paths
            if bool(pattern.fullmatch(path) or pattern.fullmatch(f"{target.name}/{path}")) != glob.startswith("!")
        ]
    files = _showable(target, paths, context)
    while batch := list(islice(files, _FILES_AT_ONCE)):
        with ExitStack() as stack:
            names = {}
            for found in batch:
                with suppress(OSError, ToolError):
                    names[stack.enter_context(open_file(found, context)).fileno()] = found.name
            if names:
                yield from _lines(names, options, context)


def _showable(folder: Target, paths: list[str], context: ToolContext) -> Iterator[Target]:
    policy = context.policy
    # If the folder itself had to be approved, that covers the files which ask for the same reason and no other.
    approved = None if policy.readable(folder.path) else policy.decide([Read(folder.path)], Mode.DEFAULT)
    for relative in shallow_first(paths):
        file = within(folder, relative, context)
        if policy.readable(file.path) or (
            approved
            and not policy.read_denied(file.path)
            and policy.decide([Read(file.path)], Mode.DEFAULT).rule == approved.rule
        ):
            yield file


def _lines(names: dict[int, str], options: list[str], context: ToolContext) -> Iterator[str]:
    """The matching lines of files that are already open, given by descriptor."""
    argv = [*ripgrep(context), "--threads=1", "--with-filename", "--line-number", "--column", "--no-heading"]
    argv += [f"--max-count={_MOST_LINES + 1}", f"--max-columns={_LONGEST_LINE}", *options]
    argv += [f"/dev/fd/{descriptor}" for descriptor in names]
    null, env = subprocess.DEVNULL, program_environment(context.workspace.real_root)
    with subprocess.Popen(
        argv, pass_fds=list(names), stdin=null, stdout=subprocess.PIPE, stderr=null, env=env
    ) as process:
        try:
            for row in process.stdout or ():
                path, _, match = row.removeprefix(b"/dev/fd/").partition(b"\0")
                name = names[int(path.partition(b":")[0])]
                number, _, match = match.partition(b":")
                column, _, line = match.partition(b":")
                if column.isdigit():
                    text, _ = shown_line(line, context, _WIDTH, max(0, int(column) - _WIDTH // 2))
                    yield f"{name}:{int(number)}:{text}"
                else:
                    yield f"{name}: binary file matches"
        finally:
            process.kill()
