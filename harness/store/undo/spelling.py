"""Where letter case does not count, a file answers to many names. Checkpoints use only the one that it is listed by."""

import os
import unicodedata
from pathlib import Path


def ignores_case(root: Path) -> bool:
    try:
        with os.scandir(root) as entries:
            name = next(entry.name for entry in entries if entry.name.swapcase() != entry.name)
        return os.path.lexists(root / name.swapcase()) and name.swapcase() not in os.listdir(root)
    except (OSError, StopIteration):
        return False


def listed_spelling(root: Path, path: str) -> str:
    parts: list[str] = []
    for name in path.split("/"):
        directory = root.joinpath(*parts)
        names = os.listdir(directory) if os.path.lexists(directory / name) else [name]
        parts.append(name if name in names else next((each for each in names if _fold(each) == _fold(name)), name))
    return "/".join(parts)


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
