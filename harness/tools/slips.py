"""What models put into a file's text by mistake: line numbers, "the rest is unchanged", spaces in a recipe."""

import re
from itertools import chain

from harness.errors import ToolError
from harness.tools.base import ToolContext

# The patterns are compiled on first use, by `re`'s own cache.
_NUMBER = rb"(?m)^ *(\d{1,9})(\||\t|\xe2\x86\x92|: )"  # read's own form, and those of other agents
# Unlike `1: ` and an unpadded `1<tab>`, these forms are hardly ever content: read's own, and that of `cat -n`.
_PASTED_NUMBER = rb"(?m)^(?:(?=\d+\|)| {2,}(?=\d+(?:\t|\xe2\x86\x92)))(\d{1,9})"
_FOOTER = rb"\n\[(?:lines [-\d]+ of \d+, )?hash [0-9a-f]{8}[^\n]*\](?=\n?\Z)"
_REST = r"(?:keep )?(?:the )?(?:(?:rest|remainder)(?: of)?|remaining|existing|previous|original|other|unchanged)"
_CODE = r"(?:file|code|class|functions?|methods?|module|implementation|contents?|imports|lines|tests|config\w*)"
_SAME = r"(?:(?:is|are|remains?|stays?|goes) )?(?:unchanged|omitted|(?:the )?same|as before|as is|here)"
_DOTS = r"(?:\.\.\.|…)"
_NOTES = (
    rf"{_DOTS}[ (\[]*(?:{_REST} \w[\w ,'()]{{0,60}}|{_SAME})",
    rf"(?:{_REST}|everything else)(?: (?:the |your )?(?:\w+ )?{_CODE})?(?:,? \(?{_SAME}| ?{_DOTS})",
    rf"(?:the )?rest of (?:the |your )?{_CODE}",
)
_ELISION = rf"(?im)^[^\w\n\"']{{0,40}}(?:{'|'.join(_NOTES)})[^\w\n]{{0,40}}$"
# Where lines are lost, a vaguer comment is enough.
_HINT = r"\b(?:unchanged|omitted|same as|(?:stay|remain)s? the same|as before|no changes|rest of)\b"
_VAGUE_ELISION = rf"(?im)^[ \t]*(?:#|//|/\*|<!--|--)(?: *{_DOTS}|(?=.{{0,50}}$).*{_HINT}.*)[^\w\n]{{0,10}}$"
_RULE = rb"[^\s#:=][^#:=]*::?(?!:?=)[^=]*$"
_NOT_A_RECIPE = rb" +(?:#|(?:ifn?eq|ifn?def|else|endif|-?include|define|endef)\b|[\w.]+ +[:+?]?=|$)"


def first_number(text: bytes) -> int | None:
    """The line number that `text` starts with, if it does."""
    found = re.match(_NUMBER, text.lstrip(b"\r\n"))
    return int(found[1]) if found else None


def without_numbers(text: bytes, like: bytes = b"") -> bytes:
    """`text` without numbers of the form that `like`, or else it, uses first. Other forms are its own content."""
    first = re.search(_NUMBER, like or text)
    form = first[2] if first else None
    return re.sub(_NUMBER, lambda found: b"" if found[2] == form else found[0], re.sub(_FOOTER, b"", text))


def copies_numbers(text: bytes, replaced: list[bytes], first: int) -> bool:
    """Whether `text`, meant for the `replaced` lines that start at line `first`, has read's numbers in it."""
    numbered = re.findall(_PASTED_NUMBER + rb"(?:[|\t]|\xe2\x86\x92)(.*)", text)
    real = {number: line.strip() for number, line in enumerate(replaced if numbered else (), first) if line.strip()}
    if any(real.get(int(number)) == rest.strip() for number, rest in numbered):
        return True
    opening = re.match(_PASTED_NUMBER, text.lstrip(b"\r\n"))
    return bool(opening and int(opening[1]) == first) and not re.search(_PASTED_NUMBER, b"".join(replaced))


def check_unnumbered(text: bytes, original: bytes) -> None:
    """Refuses lines that look numbered, but by numbers that fit nothing, unless the file has such lines itself."""
    if re.match(_PASTED_NUMBER, text.lstrip(b"\r\n")) and not re.search(_PASTED_NUMBER, original):
        raise ToolError("Nothing was written: you copied the line numbers into new. Send only the text after the |.")


def check_new_text(text: bytes, original: bytes, context: ToolContext) -> None:
    """Refuses text that only stands for what the model could not see, or did not care to repeat."""
    written = text.decode()
    if context.redactor.holds_placeholder(written):
        raise ToolError(
            "Nothing was written: [redacted:...] hides a secret and must not go into a file. "
            "Use edit on just the text to change, with no [redacted:...] in old or new."
        )
    if "\ufffd" in written and original and "\ufffd".encode() not in original:
        raise ToolError(
            "Nothing was written: \ufffd stands for a byte that is not UTF-8. "
            "Use edit on just the text to change, with no \ufffd in old or new."
        )


def check_complete(text: bytes, replaced: bytes) -> None:
    patterns = [_ELISION, _VAGUE_ELISION] if text.count(b"\n") < replaced.count(b"\n") else [_ELISION]
    for found in chain.from_iterable(re.finditer(pattern, text.decode()) for pattern in patterns):
        if (line := found[0].strip()).encode() not in replaced:
            raise ToolError(
                f"Nothing was written: the line `{line}` would replace real text. "
                "Send the full text, or use edit on just the lines to change."
            )


def with_recipe_tabs(name: str, text: bytes, above: bytes, original: bytes) -> bytes:
    """`text`, which follows the text `above`, with a tab before each new recipe line if the file is a Makefile."""
    if not re.search(r"(?i)(?:^|/)(?:gnu)?makefile$|\.mk$", name) or b".RECIPEPREFIX" in original + text:
        return text
    *context, partial = above.split(b"\n")
    lines = [*context, *(partial + text).split(b"\n")]
    in_rule = continued = False
    for index, line in enumerate(lines):
        if not continued and line.startswith(b" "):
            ours = index >= len(context) + bool(partial) and b"\n" + line.rstrip() not in original
            if in_rule and ours and not re.match(_NOT_A_RECIPE, line.rstrip()):
                lines[index] = b"\t" + line.lstrip(b" ")
        elif not continued and line.strip() and not line.startswith((b"\t", b"#")):
            in_rule = bool(re.match(_RULE, line))
        continued = line.rstrip().endswith(b"\\")
    return b"\n".join(lines[len(context) :])[len(partial) :]
