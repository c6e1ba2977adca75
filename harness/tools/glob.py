"""glob: list files by name."""

import os

from harness.events import Json
from harness.tools.arguments import object_schema
from harness.tools.base import ToolContext, ToolResult
from harness.tools.files import PathTool, explained
from harness.tools.patterns import glob_pattern, split_glob
from harness.tools.search import find_files, undenied_names

_MOST_NAMES = 500


class GlobTool(PathTool):
    name = "glob"
    description = "List files by name, like *.py"
    parameters = object_schema({}, {"pattern": "string"})
    accepts = object_schema({}, {"pattern": "string", "path": "string"})

    def subject(self, args: Json) -> str:
        return super().subject({"path": _split(args)[0]})

    def run(self, args: Json, context: ToolContext) -> ToolResult:
        folder = self.target(args, context)
        with explained(folder):
            paths = find_files(folder, context, "--files") if os.path.isdir(folder.source) else []
        if glob := _split(args)[1]:
            paths = list(filter(glob_pattern(glob).fullmatch, paths))
        names: list[str] = []
        room = context.limit - 100
        for name in undenied_names(folder, paths, context):
            room -= len(name) + 1
            if room < 0 or len(names) == _MOST_NAMES:
                names.append(f"[{len(paths) - len(names)} more files. Use a narrower pattern, such as folder/*.py]")
                break
            names.append(name)
        return ToolResult("\n".join(names) or "No files match. Use a wider pattern, or none to list all files.")


def _split(args: Json) -> tuple[str, str]:
    folder, glob = split_glob(args.get("pattern", "").strip())
    return os.path.join(args["path"], folder) if args.get("path") else folder, glob
