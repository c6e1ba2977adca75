"""Names as people type them."""

from collections.abc import Iterable


def fold(name: str) -> str:
    """Equal for `accept-edits`, `acceptEdits` and ` Accept_Edits `."""
    return name.strip().casefold().replace("_", "").replace("-", "")


def nearest(name: str, names: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches

    folded = {fold(known): known for known in reversed(list(names))}
    close = get_close_matches(fold(name), folded, n=1, cutoff=cutoff)
    return folded[close[0]] if close else None


def advice(name: str, names: Iterable[str]) -> str:
    """What to write in place of the unknown `name`."""
    names = list(names)
    close = nearest(name, names)
    return f'Did you mean "{close}"?' if close else f"Use one of: {', '.join(names)}."
