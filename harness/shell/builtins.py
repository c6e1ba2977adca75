"""The shell's own commands that move it, set its variables or look at files."""

import os
import re
from collections.abc import Sequence
from itertools import pairwise

from harness.shell.expansion import Expansion
from harness.shell.findings import Findings
from harness.shell.options import Program, read_arguments
from harness.shell.state import State
from harness.shell.syntax import UNKNOWN, known
from harness.shell.variables import KEPT_BY_BASH

_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_READ = Program(text="-a -d -i -n -N -p -t -u")
_MAPFILE = Program(text="-d -n -O -s -u")
_FILE_TEST = re.compile("-[bcdefghkprsuwxGLNOS]")
_PLAIN_OPTION = re.compile(r"[-+][euxvEC]*o?|pipefail|errexit|nounset|xtrace|noclobber")
_GLOB_OPTION = re.compile("-[su]|(null|dot|fail|nocase)glob|globstar")
_COMPARISONS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")
DECLARERS = ("export", "local", "declare", "typeset", "readonly")
# These change what later words mean, in ways that are not followed.
_OPAQUE = ("alias", "enable", "hash", "let", "getopts", "fc", "compgen", "complete", "bind", "shopt")


def after_builtin(name: str, words: Sequence[str], state: State, findings: Findings) -> list[State] | None:
    """The states that a harmless builtin may leave, or None if `name` is not one."""
    if name in ("cd", "pushd", "popd"):
        return _move(name, words, state, findings)
    if name in ("alias", "hash", "dirs", "history") and not words:
        return [state]
    if name in DECLARERS:
        return _declare(name, words, state, findings)
    if name == "read":
        arguments = read_arguments(_READ, words)
        return [_forget([*arguments.operands, *arguments.values("-a"), "REPLY"], state, findings)]
    if name in ("mapfile", "readarray"):
        arguments = read_arguments(_MAPFILE, words)
        if not arguments.has_only(f"-t {_MAPFILE.text}"):
            findings.unknown("its callback can run commands")
        return [_forget(arguments.operands or ["MAPFILE"], state, findings)]
    if name == "unset":
        return [_forget([word for word in words if word != "-v"], state, findings)]
    if name == "printf" and len(words) > 1 and words[0].startswith(("-v", UNKNOWN)):
        return [_forget([words[0].removeprefix("-v") or words[1]], state, findings)]
    if name in ("test", "["):
        _note_test(words, state, findings)
    elif name == "printf" and len(words) > 1 and re.search(r"%[^a-zA-Z%]*[lhjzt]*n", " ".join(words[:2])):
        findings.unknown("%n sets a variable")
    elif name == "set":
        return [_set(words, state, findings)]
    elif name == "shift":
        return [state.with_arguments()]
    elif name == "shopt" and all(_is_glob_option(word, findings) for word in words):
        return [state.assign("GLOBIGNORE", UNKNOWN)]
    elif name in _OPAQUE or (name in ("wait", "jobs") and any(re.match("-.*[px]", word) for word in words)):
        findings.unknown(f"what {name} does to later commands is not followed")
    elif name not in ("exit", "return", "break", "continue"):
        return None
    return [state]


def _is_glob_option(word: str, findings: Findings) -> bool:
    # The scanner reads extended globs only in a line that spells the option out.
    return bool(_GLOB_OPTION.fullmatch(word)) or (word == "extglob" and word in findings.line)


def note_double_test(words: Sequence[str], expansion: Expansion, findings: Findings) -> None:
    """Inside [[ ]] a value is never taken for an operator, but numbers are compared as arithmetic."""
    for left, right in pairwise(words):
        if left in _COMPARISONS or right in _COMPARISONS:
            expansion.arithmetic(right if left in _COMPARISONS else left)
        elif known(left):
            _note_test([left, right], expansion.state, findings)


def _note_test(words: Sequence[str], state: State, findings: Findings) -> None:
    for operator, word in pairwise(words):
        if _FILE_TEST.fullmatch(operator):
            findings.file("list", word, state)
        elif operator in ("-v", "-R") and not _VARIABLE.fullmatch(word):
            findings.unknown("a subscript after -v can run commands")
        elif operator.endswith(UNKNOWN) and ("[" in word or word.startswith(UNKNOWN)):
            findings.unknown("an unquoted value may hold any test. Put it in double quotes", "read")


def _set(words: Sequence[str], state: State, findings: Findings) -> State:
    end = words.index("--") if "--" in words else len(words)
    if not all(map(_PLAIN_OPTION.fullmatch, words[:end])):
        findings.unknown("it changes how the shell reads later commands")
    return state.with_arguments(words[1:] if words[:1] == ("--",) else ())


def _forget(names: Sequence[str], state: State, findings: Findings) -> State:
    for name in names:
        if _VARIABLE.fullmatch(name):
            state = state.assign(name, UNKNOWN)
        else:
            findings.unknown("it sets something other than a plain variable")
    return state


def _declare(builtin: str, words: Sequence[str], state: State, findings: Findings) -> list[State]:
    before = state
    for word in words:
        name, equals, value = word.partition("=")
        if word in ("-p", "-x", "--") or (word in ("-f", "-F") and len(words) == 1):
            continue
        if not _VARIABLE.fullmatch(name) or builtin == "readonly" or _may_list_items(name, value, state):
            findings.unknown("it declares something other than a plain variable")
        else:
            exports = builtin == "export" or "-x" in words
            state = state.assign(name, value if equals else state.value(name) if exports else UNKNOWN, exports)
    # Outside a function `local` fails, and inside one the old value comes back.
    return [state] if builtin == "export" else [state, before]


def _may_list_items(name: str, value: str, state: State) -> bool:
    """For a variable that is an array already, bash reads a value like (...) as items, and runs what they hold."""
    may_be_array = state.get(name) is not None or KEPT_BY_BASH.fullmatch(name) or name == "DIRSTACK"
    return value.startswith("(") or (value.startswith(UNKNOWN) and bool(may_be_array))


def _move(name: str, words: Sequence[str], state: State, findings: Findings) -> list[State]:
    target = _destination(name, [word for word in words if word not in ("--", "-L")], state)
    given = state.path(target)
    if not known(given):
        findings.unknown("the folder is not known until it runs. Write it out", "read")
        return [state._replace(cwd=UNKNOWN).assign("OLDPWD", UNKNOWN), state]
    folder = "/" + os.path.normpath(given).lstrip("/")
    findings.file("read", folder, state)
    moved = state._replace(cwd=folder, succeeded=True).assign("OLDPWD", state.cwd)
    moved = moved._replace(exported=state.exported)
    moved = moved.assign("PWD", folder) if state.get("PWD") is not None else moved
    moved = moved.assign("DIRSTACK", state.cwd if name == "pushd" else UNKNOWN) if name != "cd" else moved
    is_there = os.path.isdir(given) and os.access(folder, os.X_OK) and os.path.isdir(folder)
    if (is_there or folder in findings.folders_made) and not findings.removes:
        return [moved]
    # bash falls back on the physical path where the logical one is missing.
    physical = [moved._replace(cwd=os.path.realpath(given))] if ".." in target.split("/") else []
    return [moved, *physical, state._replace(succeeded=False)]


def _destination(name: str, words: list[str], state: State) -> str:
    if name == "popd":
        return UNKNOWN if words else state.value("DIRSTACK")
    if not words:
        return state.value("HOME") if name == "cd" else UNKNOWN
    if words == ["-"]:
        return state.value("OLDPWD")
    plain = len(words) == 1 and not words[0].startswith(("-", "+")) and state.get("CDPATH") is None
    return words[0] if plain else UNKNOWN
