"""edit: replace a piece of a file's text."""

from collections.abc import Iterator
from itertools import islice

from harness.errors import ToolError
from harness.events import Json
from harness.tools import slips
from harness.tools.arguments import object_schema
from harness.tools.base import ToolContext
from harness.tools.changes import ChangeTool, Original
from harness.tools.diffs import changed_regions
from harness.tools.matching import Splice, find_splices, line_end, line_number, line_start, split_lines
from harness.tools.pages import numbered
from harness.tools.search import missing

_MOST_REPLACED = 100_000
_MOST_COUNTED = 100
_MOST_SHOWN = 5
_EXCERPT_LINES = 12
_SEARCHED_FOR_LIKENESS = 1 << 20
_NEAR = 4096


class EditTool(ChangeTool):
    name = "edit"
    description = "Replace exact old text in a file with new"
    parameters = object_schema(
        {"path": "string", "old": "string", "new": "string"}, {"hash": "string", "all": "boolean"}
    )

    def splices(self, args: Json, original: Original, context: ToolContext) -> list[Splice]:
        data, name = original.data, original.target.name
        old, new = args["old"].encode(), args["new"].encode()
        slips.check_new_text(new, data, context)
        if not old and not data:
            return [Splice(0, 0, new)]
        if not original.status:
            raise missing(original.target, context)
        if not old:
            raise original.refusal("is not empty, so old must be some of its text", context)
        if old == new:
            raise ToolError("Nothing was written: old and new are the same. Put the changed text in new.")
        splices = _matches(data, old, new, _MOST_REPLACED + 1 if args.get("all") else _MOST_COUNTED, context)
        if not splices:
            raise _not_found(original, old, new, context)
        if len(splices) > 1 and not args.get("all"):
            raise _ambiguous(original, splices, context)
        if len(splices) > _MOST_REPLACED:
            raise ToolError(f"Nothing was written: old is in {name} over {_MOST_REPLACED} times. Use bash with sed.")
        if old.count(b"\n") > new.count(b"\n"):
            slips.check_complete(new, old)
        return list(_apart(splices, original))

    def report(self, original: Original, splices: list[Splice], context: ToolContext) -> str:
        places = f" in {len(splices)} places" if len(splices) > 1 else ""
        regions = islice(changed_regions(original.data, splices, 1), 3)
        excerpts = [numbered(split_lines(after)[:_EXCERPT_LINES], first, context) for _, first, _, after in regions]
        return "\n".join([f"Edited {original.target.name}{places}:", *filter(None, excerpts)])


def _matches(data: bytes, old: bytes, new: bytes, most: int, context: ToolContext) -> list[Splice]:
    splices = find_splices(data, old, new, most)
    if splices:
        start, end, _ = splices[0]
        replaced = split_lines(data[line_start(data, start) : line_end(data, max(start, end - 1))])
        if slips.copies_numbers(new, replaced, line_number(data, start)):
            splices = find_splices(data, old, slips.without_numbers(new), most)
        elif not slips.first_number(old):
            slips.check_unnumbered(new, data)
    elif (number := slips.first_number(old)) and (bare := slips.without_numbers(old)).strip():
        splices = find_splices(data, bare, slips.without_numbers(new, old), most)
        # The copied number also says which of several matches is meant, unless all of them are.
        if len(splices) > 1 and most <= _MOST_COUNTED:
            splices = [splice for splice in splices if line_number(data, splice.start) == number] or splices
    return [splice for splice in splices if not _splits_secret(data, splice, context)]


def _apart(splices: list[Splice], original: Original) -> Iterator[Splice]:
    """Those that overlap no earlier one, as they are to be written."""
    data, reached = original.data, 0
    for start, end, text in splices:
        if start >= reached:
            above = data[max(0, start - _NEAR) : start] if b" " in text else b""
            yield Splice(start, end, slips.with_recipe_tabs(original.target.name, text, above, data))
            reached = end


def _splits_secret(data: bytes, splice: Splice, context: ToolContext) -> bool:
    """The model cannot have meant text inside a secret, which it never saw. A changed secret would also show."""
    start, end, _ = splice
    before = data[max(0, start - _NEAR) : start].rpartition(b"\n")[2]
    parts = [
        part.decode(errors="replace") for part in (before, data[start:end], data[end : end + _NEAR].partition(b"\n")[0])
    ]
    redacted = context.redactor.redact(whole := "".join(parts))
    return redacted != whole and redacted != "".join(map(context.redactor.redact, parts))


def _ambiguous(original: Original, splices: list[Splice], context: ToolContext) -> ToolError:
    data = original.data
    starts = sorted({line_start(data, splice.start) for splice in splices[:_MOST_SHOWN]})
    lines = [numbered([data[start : line_end(data, start)]], line_number(data, start), context) for start in starts]
    count = len(splices) if len(splices) < _MOST_COUNTED else f"{_MOST_COUNTED} or more"
    return ToolError(
        f"Nothing was written: old is in {original.target.name} {count} times. "
        "Add the line before or after it to old and new, or set all to true. It is at:\n" + "\n".join(lines)
    )


def _not_found(original: Original, old: bytes, new: bytes, context: ToolContext) -> ToolError:
    data, name = original.data, original.target.name
    if context.redactor.holds_placeholder(old.decode()):
        return ToolError(
            "Nothing was written: [redacted:...] hides a secret and is not the file's real text. "
            "Use text before or after it as old."
        )
    first, lines, likeness = _closest(data, slips.without_numbers(old))
    new = slips.without_numbers(new, old)
    applied = _matches(data, new, new, 2, context) if new.strip() else []
    if len(applied) == 1 and (likeness < 0.9 or new.strip() in b"".join(lines) or b"\n" in new.strip()):
        start, end, _ = applied[0]
        lines = split_lines(data[line_start(data, start) : line_end(data, end - 1)])
        first = line_number(data, start)
        cause = f"old is not in {name}, but new is: the edit is already applied, or old and new are swapped"
    elif slips.first_number(old):
        cause = f"you copied the line numbers into old. Copy only the text after the |, from these lines of {name}"
    elif likeness > 0.5:
        cause = f"old is not in {name}. Copy it exactly from the closest lines, without the numbers"
    else:
        return original.refusal("does not contain old, which must be an exact copy", context)
    return ToolError(f"Nothing was written: {cause}:\n{numbered(lines[:_EXCERPT_LINES], first, context)}")


def _closest(data: bytes, old: bytes) -> tuple[int, list[bytes], float]:
    """The first line number, the lines and the likeness of the passage that is most like `old`."""
    from difflib import SequenceMatcher, get_close_matches

    wanted = [line.strip()[:200] for line in old.strip().split(b"\n")]
    anchor = max(wanted, key=len)
    # In a large file, look only around the first line of `old` that is there.
    spot = next((spot for line in wanted[:10] if line and (spot := data.find(line)) >= 0), 0)
    start = line_start(data, max(0, spot - _SEARCHED_FOR_LIKENESS // 2))
    lines = split_lines(data[start : line_end(data, start + _SEARCHED_FOR_LIKENESS)])
    bodies = [line.strip()[:200] for line in lines]
    words = set(anchor.split())
    likely = sorted(set(bodies), key=lambda body: (-len(words.intersection(body.split())), body))[:500]
    best = next(iter(get_close_matches(anchor, likely, 1, 0)), b"")
    index = max(0, bodies.index(best) - wanted.index(anchor)) if best else 0
    likeness = SequenceMatcher(None, anchor, best).ratio()
    return line_number(data, start) + index, lines[index : index + len(wanted)], likeness
