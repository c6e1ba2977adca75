"""The directory that holds a view. It is locked while its run lives, so an unlocked one is a killed run's."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from harness.dirs import cache_dir, private
from harness.errors import UsageError
from harness.programs import program_environment
from harness.store.locks import locked

# Unlike rmtree, rm copes with any depth. What it leaves is read-only, like Go's module cache.
_REMOVE = 'rm -rf "$@" || { chmod -R u+rwx "$@"; rm -rf "$@"; }'


@contextmanager
def scratch_directory(origin: Path, is_large: Callable[[], bool]) -> Iterator[Path]:
    """If it `is_large` in the end, it is removed in the background."""
    places = cache_dir() / "dry-runs", Path(tempfile.gettempdir(), f"harness-dry-runs-{os.getuid()}")
    place = next((place for place in places if not place.resolve().is_relative_to(origin)), None)
    if place is None or private(place).lstat().st_uid != os.geteuid():
        raise UsageError(f"A dry run needs a directory of your own outside {origin}. Set XDG_CACHE_HOME to one.")
    with ExitStack() as stack:
        with locked(place):  # or a sweep could take the new directory before it is locked
            directory = Path(tempfile.mkdtemp(dir=place)).resolve()
            lock = stack.enter_context(locked(directory))
            stack.callback(lambda: _remove(directory, lock, origin, wait=not is_large()))
            others = list(place.iterdir())
        for other in others:
            with suppress(OSError), locked(other, wait=False) as held:
                _remove(other, held, origin, wait=True)
        yield directory


def _remove(directory: Path, lock: int, origin: Path, *, wait: bool) -> None:
    """The remover holds the `lock` too, so that the next run does not take the job on as well."""
    subprocess.run(
        ["/bin/sh", "-c", _REMOVE if wait else f"({_REMOVE}) &", "sh", directory],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env=program_environment(origin),
        pass_fds=[lock],
        start_new_session=True,
    )
