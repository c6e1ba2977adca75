"""Checks parsed TOML against the schema, forgiving letter case and stray spaces and nothing else."""

import math
from typing import Any

from harness.config.json_schema import Schema, document_schema
from harness.config.lines import KeyPath
from harness.config.spelling import advice, fold, nearest

_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "string": ((str,), "text in quotes"),
    "integer": ((int,), "a whole number, without quotes"),
    "number": ((int, float), "a number, without quotes"),
    "boolean": ((bool,), "true or false, without quotes"),
    "array": ((list,), 'a list, such as ["a", "b"]'),
    "object": ((dict,), "a table"),
}


class Fault(Exception):
    """What is wrong at one place in a file."""

    def __init__(self, path: KeyPath, message: str) -> None:
        super().__init__(message)
        self.path = path


def validate(value: Any, schema: Schema, path: KeyPath = ()) -> Any:
    """`value` with its keys and choices in their proper spelling, and tuples for lists."""
    kinds = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
    if not any(type(value) in _TYPES[kind][0] for kind in kinds):
        if schema.get("items", {}).get("type") == "object":
            raise Fault(path, f"{_name(path)} is a list of tables. Head each one with [[{_name(path)}]].")
        subject = f"each item of {_name(path)}" if isinstance(path[-1], int) else _name(path)
        raise Fault(path, f"{subject} must be {', or '.join(_TYPES[kind][1] for kind in kinds)}.")
    if isinstance(value, str):
        return _text(value, schema, path)
    if isinstance(value, dict):
        return _table(value, schema, path)
    if isinstance(value, list):
        if len(value) < schema.get("minItems", 0):
            raise Fault(path, f"{_name(path)} is empty. List the program and its arguments.")
        return tuple([validate(item, schema["items"], (*path, index)) for index, item in enumerate(value)])
    if not -math.inf < value < math.inf or value < schema.get("minimum", -math.inf):
        raise Fault(path, f"{_name(path)} cannot be {value}. Write a finite number that is not negative.")
    if value <= schema.get("exclusiveMinimum", -math.inf):
        raise Fault(path, f"{_name(path)} must be more than {schema['exclusiveMinimum']}.")
    return value


def _text(value: str, schema: Schema, path: KeyPath) -> str:
    if "\0" in value:
        raise Fault(path, f"{_name(path)} holds a NUL character. Remove it.")
    if path[-2:-1] == ("command",) and isinstance(path[-1], int) and path[-1] > 0:
        return value  # A program's argument may be empty, or a space.
    if not value.strip():
        raise Fault(path, f"{_name(path)} holds empty text. Fill it in or remove it.")
    if "enum" not in schema:
        return value.strip()
    choices: list[str] = schema["enum"]
    for choice in choices:
        if fold(choice) == fold(value):
            return choice
    raise Fault(path, f'{_name(path)} cannot be "{value}". {advice(value, choices)}')


def _table(table: dict[str, Any], schema: Schema, path: KeyPath) -> dict[str, Any]:
    known, others = schema.get("properties", {}), schema["additionalProperties"]
    checked = {}
    for written, value in table.items():
        key = written.strip().casefold() if written.strip().casefold() in known else written.strip()
        if key in checked:
            raise Fault((*path, key), f"{_name((*path, key))} is written twice, in two spellings. Merge them.")
        inner = known.get(key, others)
        if inner is False:
            raise Fault((*path, key), _unknown_key(key, list(known), path))
        checked[key] = value if inner is True else validate(value, inner, (*path, key))
    for key in schema.get("required", ()):
        if key not in checked:
            raise Fault(path, f'{_name(path)} needs "{key}". {known[key]["description"]}')
    return checked


def _unknown_key(key: str, known: list[str], path: KeyPath) -> str:
    problem = f'unknown key "{key}"' + (f" in [{_name(path)}]." if path else ".")
    if not nearest(key, known, cutoff=0.8):
        sections = document_schema()["properties"]
        if path and key in sections:
            place = "at the top, before any table" if key == "requires" else f"in a table of its own, [{key}]"
            return f"{problem} It belongs {place}."
        for section, schema in sections.items():
            if key.casefold() in schema.get("properties", {}):
                return f"{problem} It belongs under [{section}]."
    return f"{problem} {advice(key, known)}"


def _name(path: KeyPath) -> str:
    return ".".join(key for key in path if isinstance(key, str))
