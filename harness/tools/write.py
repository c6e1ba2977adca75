"""write: create a file, or replace one that the model has read whole."""

import codecs

from harness.errors import ToolError
from harness.events import Json
from harness.text import count
from harness.tools import slips
from harness.tools.arguments import object_schema
from harness.tools.base import ToolContext
from harness.tools.changes import ChangeTool, Original
from harness.tools.matching import Splice, split_lines
from harness.tools.pages import Seen, last_seen


class WriteTool(ChangeTool):
    name = "write"
    description = "Create or overwrite a file"
    parameters = object_schema({"path": "string", "content": "string"})
    accepts = object_schema({"path": "string", "content": "string"}, {"hash": "string"})

    def splices(self, args: Json, original: Original, context: ToolContext) -> list[Splice]:
        if args["path"].endswith("/"):
            raise ToolError(f"{args['path']} names a folder. Name a file in it; its folders are made for you.")
        if not original.status and args["path"] != args["path"].strip():
            raise ToolError("Nothing was written: path starts or ends with a space. Send it without.")
        data, content = original.data, args["content"].encode()
        if data:
            _require_read(original, context)
        if _is_pasted(content, data, context):
            content = slips.without_numbers(content)
        slips.check_new_text(content, data, context)
        if data:
            slips.check_complete(content, data)
        content = slips.with_recipe_tabs(original.target.name, content, b"", data)
        return [Splice(0, len(data), _saved_like(data, content))]

    def report(self, original: Original, splices: list[Splice], context: ToolContext) -> str:
        lines = count(len(split_lines(splices[0].text)), "line")
        return f"{'Wrote' if original.status else 'Created'} {original.target.name}, {lines}."


def _require_read(original: Original, context: ToolContext) -> None:
    seen = last_seen(original.target, context)
    if seen and seen.whole:
        return
    if not seen and len(original.data) < context.limit // 2:
        raise original.refusal("exists, and you have not read it", context)
    raise ToolError(
        f"Nothing was written: you have not read all of {original.target.name}, and write would replace all of it. "
        "Use edit to change a part, or read the whole file first."
    )


def _is_pasted(content: bytes, data: bytes, context: ToolContext) -> bool:
    """Whether `content` has read's line numbers in it, from this file or another."""
    if data:
        return slips.copies_numbers(content, split_lines(data.removeprefix(codecs.BOM_UTF8)), 1)
    openings = (seen.opening for seen in context.seen.values() if isinstance(seen, Seen) and seen.opening)
    return slips.first_number(content) == 1 and any(
        set(text.encode().split(b"\n")) & set(content.split(b"\n")) for text in openings
    )


def _saved_like(data: bytes, content: bytes) -> bytes:
    """`content` with the BOM and line endings of the `data` that it replaces, which the model never saw."""
    if b"\r\n" in data:
        known = {line.rstrip(b"\r\n"): line for line in split_lines(data) if line.endswith(b"\n")}
        usual = b"\r\n" if 2 * data.count(b"\r\n") >= data.count(b"\n") else b"\n"
        *lines, rest = content.replace(b"\r\n", b"\n").split(b"\n")
        content = b"".join(known.get(line, line + usual) for line in lines) + rest
    return codecs.BOM_UTF8 + content.removeprefix(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else content
