"""The line of each key and list item in a TOML text, which tomllib does not keep."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator

KeyPath = tuple[str | int, ...]

_TOKEN = re.compile(
    r'''\#[^\n]* | """(?:\\.|[^\\])*?"{3,5} | "[^"\\]*(?:\\.[^"\\]*)*"'''
    r"""| '''.*?'{3,5} | '[^']*' | [\[\]{}=,\n] | [^\s\[\]{}=,\#"']+""",
    re.VERBOSE | re.DOTALL,
)


class Lines:
    """Reads a text that tomllib has accepted. Keys are looked up whatever their letter case."""

    def __init__(self, text: str) -> None:
        self._found: dict[KeyPath, int] = {}
        self._line = 1
        self._tokens = self._scan(text)
        self._document()

    def of(self, path: KeyPath) -> int:
        """The line of `path`, or else of the nearest table that would hold it."""
        path = _folded(path)
        while path and path not in self._found:
            path = path[:-1]
        return self._found.get(path, 1)

    def _scan(self, text: str) -> Iterator[str]:
        for token in _TOKEN.findall(text):
            if token[0] != "#":
                yield token
            self._line += token.count("\n")

    def _document(self) -> None:
        table: KeyPath = ()
        repeats: Counter[KeyPath] = Counter()
        for token in self._tokens:
            if token == "[":
                first = next(self._tokens)
                *parents, name = self._key(next(self._tokens) if first == "[" else first, "]")
                table = ()
                for parent in parents:
                    table += (parent,)
                    table += (repeats[table] - 1,) if table in repeats else ()
                table += (name,)
                if first == "[":
                    repeats[table] += 1
                    table += (repeats[table] - 1,)
                self._note(table)
            elif token not in "]\n":
                self._pair(table, token)
                # The rest of a date with a space in it, if anything.
                while next(self._tokens, "\n") != "\n":
                    pass

    def _key(self, first: str, end: str) -> KeyPath:
        written = first + "".join(iter(self._tokens.__next__, end))
        if "'" not in written and '"' not in written:
            return _folded(tuple(written.split(".")))
        path: KeyPath = ()
        nested = tomllib.loads(f"{written} = 0")
        while nested:
            name, nested = nested.popitem()
            path += (name,)
        return _folded(path)

    def _pair(self, table: KeyPath, first: str) -> None:
        path = table + self._key(first, "=")
        self._note(path)
        self._value(path, next(self._tokens))

    def _value(self, path: KeyPath, first: str) -> None:
        if first not in "[{":
            return
        index, expecting = 0, True
        for token in iter(self._tokens.__next__, "]" if first == "[" else "}"):
            if token == ",":
                index, expecting = index + 1, True
            elif expecting and token != "\n":
                expecting = False
                if first == "{":
                    self._pair(path, token)
                else:
                    self._found[(*path, index)] = self._line
                    self._value((*path, index), token)

    def _note(self, path: KeyPath) -> None:
        for length in range(1, len(path)):
            self._found.setdefault(path[:length], self._line)
        self._found[path] = self._line


def _folded(path: KeyPath) -> KeyPath:
    return tuple([key.strip().casefold() if isinstance(key, str) else key for key in path])
