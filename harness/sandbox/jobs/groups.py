"""Process groups that must end with the session, where no namespace sees to that."""

import os
import subprocess
from contextlib import suppress

# Remembers the last line that it was sent, and acts when harness is gone, however that came about.
_REAPER = 'while read -r line; do groups=$line; done; for group in $groups; do kill -s KILL -- "-$group"; done'


def signal_group(group: int, number: int) -> bool:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
        return True
    return False


class Groups:
    def __init__(self) -> None:
        self._groups: list[int] = []
        self._reaper: subprocess.Popen[bytes] | None = None

    def add(self, group: int) -> None:
        self._reaper = self._reaper or subprocess.Popen(
            ["/bin/sh", "-c", _REAPER],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            cwd="/",
            env={},
            start_new_session=True,
        )
        self._groups.append(group)
        self.living()

    def living(self) -> list[int]:
        """Also forgets the rest, whose numbers the system may hand out again."""
        self._groups = [group for group in self._groups if signal_group(group, 0)]
        if self._reaper and self._reaper.stdin:
            with suppress(BrokenPipeError):
                self._reaper.stdin.write(" ".join(map(str, self._groups)).encode() + b"\n")
        return self._groups

    def close(self) -> None:
        if self._reaper:
            self.living()
            self._reaper.communicate()
            self._reaper = None
