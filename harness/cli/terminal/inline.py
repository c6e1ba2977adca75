"""The Markdown inside one line: emphasis, code and links."""

import re

from markdown_it import MarkdownIt
from rich.text import Text

# No HTML and no entities: `&#x202e;` would bring back what `printable` took out.
_PARSER = MarkdownIt("zero").enable(["backticks", "emphasis", "escape", "link", "strikethrough"])
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "a": "underline"}
_OPENER = re.compile(r"[`\[]|(?<!\S)[*~]+[^\s*~]")


def inline(source: str, coloured: bool) -> Text:
    """A link's target is always written out, and never made clickable."""
    text = Text()
    opened: list[tuple[int, str]] = []
    for token in _PARSER.parseInline(source)[0].children or ():
        if token.nesting and token.markup.startswith("_"):
            text.append(token.markup)  # in talk about code, `__init__` is a name
        elif token.nesting > 0:
            opened.append((len(text), str(token.attrs.get("href", ""))))
        elif token.nesting < 0:
            start, target = opened.pop()
            text.stylize(_STYLES[token.tag], start)
            if target and target != text.plain[start:]:
                text.append(f" ({target})")
        elif token.type == "code_inline":
            text.append(token.content if coloured else f"`{token.content}`", "cyan")
        else:
            text.append(token.content)
    return text


def is_closed(source: str) -> bool:
    """Whether `source` will look the same whatever follows it."""
    tokens = _PARSER.parseInline(source)[0].children or ()
    return not any(token.type == "text" and _OPENER.search(token.content) for token in tokens)
