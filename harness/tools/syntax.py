"""Tells the model at once when its change has broken a Python, JSON or TOML file."""

import ast
import json
import os
import tomllib
import warnings
from collections.abc import Callable, Sequence

_LARGEST_CHECKED = 1 << 20
_PARSERS: dict[str, tuple[str, Callable[[bytes], object]]] = {
    ".py": ("Python", ast.parse),
    ".pyi": ("Python", ast.parse),
    ".json": ("JSON", json.loads),
    ".toml": ("TOML", lambda data: tomllib.loads(data.decode("utf-8-sig"))),
}


def new_syntax_error(name: str, before: bytes, after: Sequence[bytes | memoryview]) -> str:
    """A warning to add to the result, if the file no longer parses and did before."""
    known = _PARSERS.get(os.path.splitext(name)[1].lower())
    if not known or max(len(before), sum(map(len, after))) > _LARGEST_CHECKED:
        return ""
    language, parse = known
    error = _error(parse, b"".join(after))
    if not error or (before.strip() and _error(parse, before)):
        return ""
    return f"\nThe file now has a {language} syntax error: {error}. Fix it with edit."


def _error(parse: Callable[[bytes], object], data: bytes) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            parse(data)
    except SyntaxError as error:
        return f"{error.msg} (line {error.lineno})"
    except ValueError as error:
        return str(error)
    except (RecursionError, MemoryError):
        return "it is nested too deeply"
    return ""
