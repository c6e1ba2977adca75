"""What set-up needs from the person running it, and the checks that come before a download."""

import shutil
from collections import Counter
from pathlib import Path
from typing import Protocol

from harness.errors import HarnessError

LARGE_DOWNLOAD = 100 * 10**6


class User(Protocol):
    present: bool  # somebody can answer a question

    def say(self, text: str) -> None: ...

    def progress(self, label: str, done: int, total: int) -> None: ...

    def ask(self, question: str) -> bool:
        """A person's answer. Only call it when one is `present`."""

    def confirm_download(self, what: str) -> None:
        """Raises Declined unless the user agrees, now or by --yes."""


class Declined(HarnessError):
    pass


def size_text(size: float) -> str:
    return f"{size / 10**9:.1f} GB" if size >= 10**9 else f"{size / 10**6:.0f} MB"


def require_room(purpose: str, *needs: tuple[Path, int]) -> None:
    """Each need is a directory and a number of bytes. Those on one disk add up."""
    totals: Counter[int] = Counter()
    for directory, size in needs:
        existing = next(path for path in (directory, *directory.parents) if path.exists())
        disk = existing.stat().st_dev
        totals[disk] += size
        if (free := shutil.disk_usage(existing).free) < totals[disk]:
            raise HarnessError(
                f"{purpose} needs {size_text(totals[disk])} on the disk of {directory}, and {size_text(free)} is "
                "free. Free some, then run `harness setup` again."
            )
