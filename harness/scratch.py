"""Directories that last as long as one run. Each is locked meanwhile, so an unlocked one is a killed run's."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from harness.locks import locked
from harness.programs import SYSTEM_PATH

# Unlike rmtree, rm copes with any depth. What it leaves is read-only, like Go's module cache.
_REMOVE = 'rm -rf "$@" || { chmod -R u+rwx "$@"; rm -rf "$@"; }'


@contextmanager
def scratch_directory(place: Path, is_large: Callable[[], bool] = lambda: False) -> Iterator[Path]:
    """A new directory in `place`. If it `is_large` in the end, it is removed in the background."""
    with ExitStack() as stack:
        with locked(place):  # or a sweep could take the new directory before it is locked
            directory = Path(tempfile.mkdtemp(dir=place)).resolve()
            lock = stack.enter_context(locked(directory))
            stack.callback(lambda: remove_tree(directory, [lock], wait=not is_large()))
            others = list(place.iterdir())
        for other in others:
            with suppress(OSError), locked(other, wait=False) as held:
                remove_tree(other, [held])
        yield directory


def remove_tree(directory: str | Path, locks: Sequence[int] = (), *, wait: bool = True) -> None:
    """The remover holds the `locks` too, so that the next run does not take the job on as well."""
    subprocess.run(
        ["/bin/sh", "-c", _REMOVE if wait else f"({_REMOVE}) &", "sh", directory],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env={"PATH": SYSTEM_PATH},
        pass_fds=locks,
        start_new_session=True,
    )
