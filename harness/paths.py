"""Where one path lies from another, going by their text alone. Unlike pathlib, quick enough for a whole tree."""

from collections.abc import Container, Iterable, Iterator


def parents(path: str) -> Iterator[str]:
    """Nearest first, without `/`."""
    while path := path.rpartition("/")[0]:
        yield path


def nearest(path: str, among: Container[str]) -> str | None:
    """`path`, or the closest directory above it, that is one of `among`."""
    while path and path not in among:
        path = path.rpartition("/")[0]
    return path or None


def within(path: str, directory: str) -> bool:
    return path == directory or path.startswith(directory.rstrip("/") + "/")


def below(path: str, directory: str) -> str | None:
    """`path` relative to `directory`, "" for the directory itself, and None if it lies elsewhere."""
    directory = directory.rstrip("/")
    return path[len(directory) + 1 :] if within(path, directory) else None


def outermost(paths: Iterable[str]) -> set[str]:
    every = set(paths)
    return {path for path in every if every.isdisjoint(parents(path))}
