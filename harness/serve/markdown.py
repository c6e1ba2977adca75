"""Other people's text inside Markdown that a browser will render."""

import re


def code_span(line: str) -> str:
    ticks = _backticks(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line or not line else f"`{line}`"


def code_block(text: str, language: str) -> str:
    fence = _backticks(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def _backticks(text: str, least: int) -> str:
    """More than in any run in `text`, so that it cannot close them."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def without_images(markdown: str, before: str = "") -> str:
    """A browser fetches an image at once, so its address could carry code out. In source, the space is harmless."""
    return (before[-1:] + markdown).replace("![", "! [")[len(before[-1:]) :]
