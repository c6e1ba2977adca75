"""What write and edit share: the hash check, the atomic write and the report."""

import hashlib
import io
import os
from abc import abstractmethod
from dataclasses import dataclass

from harness.errors import ToolError
from harness.events import Json
from harness.tools.base import ToolContext, ToolResult
from harness.tools.diffs import spliced, unified_diff
from harness.tools.files import PathTool, Target, explained, open_file, replace_file, require_text
from harness.tools.matching import Splice, line_number
from harness.tools.pages import Seen, last_seen, show_page
from harness.tools.syntax import new_syntax_error

_LARGEST_FILE = 1 << 30


@dataclass(frozen=True)
class Original:
    """A file just before a change."""

    target: Target
    data: bytes
    status: os.stat_result | None  # None if there is no file yet
    digest: str

    def diff(self, splices: list[Splice]) -> str:
        return unified_diff(self.target.name, self.data if self.status else None, splices)

    def refusal(self, why: str, context: ToolContext, near: int = 1) -> ToolError:
        """An error that shows the current text, so that the next try can work."""
        heading = f"Nothing was written: {self.target.name} {why}. Here is its text; try again with this in mind.\n"
        offset = 1 if len(self.data) < context.limit // 2 else max(1, near - 10)
        page = show_page(io.BytesIO(self.data), self.target, context, offset=offset, spare=len(heading))
        return ToolError(heading + page)


class ChangeTool(PathTool):
    changes_files = True

    @abstractmethod
    def splices(self, args: Json, original: Original, context: ToolContext) -> list[Splice]:
        """The change, in order and without overlaps."""

    @abstractmethod
    def report(self, original: Original, splices: list[Splice], context: ToolContext) -> str:
        """What the model is told of a change that was made."""

    def preview(self, args: Json, context: ToolContext) -> str:
        target = self.target(args, context)
        try:
            original, splices = self._plan(args, target, context)
        except ToolError:
            if context.policy.readable(target.path):
                raise
            # The error would tell of a file that the user has yet to let the model see.
            context.seen.pop(target.path, None)
            return ""
        if original.status:
            # The user approves a change to this version, and to no later one.
            context.seen.setdefault(target.path, Seen(original.digest))
        return original.diff(splices)

    def run(self, args: Json, context: ToolContext) -> ToolResult:
        target = self.target(args, context)
        original, splices = self._plan(args, target, context)
        pieces = list(spliced(original.data, splices, 0, len(original.data)))
        digest = hashlib.sha256()
        for piece in pieces:
            digest.update(piece)
        if original.status and digest.hexdigest() == original.digest:
            endings = " Its CRLF line endings are kept; change those with bash." if b"\r\n" in original.data else ""
            return ToolResult(f"No change: {target.name} already has this text.{endings}")
        with explained(target):
            replace_file(target, pieces, original.status)
        before = last_seen(target, context)
        seen = context.seen[target.path] = Seen(digest.hexdigest(), not original.data or bool(before and before.whole))
        text = f"{self.report(original, splices, context)}\n[hash {seen.hash}]"
        return ToolResult(text + new_syntax_error(target.name, original.data, pieces), diff=original.diff(splices))

    def _plan(self, args: Json, target: Target, context: ToolContext) -> tuple[Original, list[Splice]]:
        if target.source != target.path:
            raise ToolError(f"A dry run cannot change {target.name}, which is not in its copy of the project. Skip it.")
        original = _load(target, context)
        seen = last_seen(target, context)
        given = args.get("hash", "").strip().lower().removeprefix("hash").strip()
        changed = seen and seen.digest != original.digest
        if original.status and (changed or not original.digest.startswith(given)):
            why = "has changed since you saw it" if changed else "does not have that hash (you may leave hash out)"
            spot = original.data.find(args.get("old", "").strip().partition("\n")[0].encode())
            raise original.refusal(why, context, line_number(original.data, max(0, spot)))
        return original, self.splices(args, original, context)


def _load(target: Target, context: ToolContext) -> Original:
    with explained(target):
        try:
            file = open_file(target, context)
        except FileNotFoundError:
            return Original(target, b"", None, "")
        with file:
            require_text(file, target)
            status = os.fstat(file.fileno())
            if status.st_size > _LARGEST_FILE:
                raise ToolError(f"{target.name} is over 1 GiB, too large for this tool. Use bash with sed.")
            data = file.read()
    return Original(target, data, status, hashlib.sha256(data).hexdigest())
