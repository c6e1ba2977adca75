"""Small files of harness's own, written whole or not at all."""

import os
from pathlib import Path

from harness.dirs import private, state_dir


def write_state(path: Path, text: str) -> None:
    private(state_dir())
    draft = private(path.parent) / f".{path.name}.{os.urandom(4).hex()}"
    try:
        draft.write_bytes(text.encode())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
