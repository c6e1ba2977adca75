"""Programs that can change or run things, and the forms in which they only look."""

import re
from collections.abc import Sequence
from functools import partial

from harness.shell.options import Program, read_arguments
from harness.shell.syntax import known

_ABOUT = "--version|--help"
_CARGO_VERBS = "add|bench|build|check|clean|doc|init|install|metadata|new|publish|remove|run|test|tree|update"
# The whole of the arguments, as a regex. yarn, pnpm, poetry, pytest, bundle, mvn, gradle and dotnet are left out:
# even for a version they may load code that the project names. So may an alias, hence the list of cargo's own verbs.
_VERSIONS_AND_HELP = {
    "gcc g++ cc c++ clang clang++ ld cmake ninja gdb bash zsh deno black mypy isort eslint prettier jq rg fd": _ABOUT,
    "tar unzip gzip curl wget rsync sqlite3 psql rm chmod ln patch parallel watch xargs awk pandoc shellcheck": _ABOUT,
    "python rustc rustup rustfmt": f"{_ABOUT}|-h|-VV?|-vV|--version --verbose",
    "node make ruby gem perl php bun tsc": f"{_ABOUT}|-h|-v",
    "java javac": f"{_ABOUT}|-version",
    "cargo": f"{_ABOUT}|-h|-V|-vV|version|help|--list|({_CARGO_VERBS}) (--help|-h)",
    "pip uv ruff": f"{_ABOUT}|-h|-V|[a-z]+ --help",
    "npm docker podman": f"{_ABOUT}|-v|[a-z]+ --help",
    "gh helm kubectl": f"{_ABOUT}|version --client|[a-z]+ --help",
    "go": r"version|help( [a-z]+)*",
    "git": r"--help|-h|help( -a| -g| --all)?|submodule|notes",
    "umask": "(-S)?",
    "ulimit": "-[a-zA-Z]+",
}
_ANSWERS = {name: pattern for names, pattern in _VERSIONS_AND_HELP.items() for name in names.split()}
_NO_FILES = Program("text", True)

_PORT_FILTER = r"[sd]port|state|listening|established|[\s\d=:()]"
_look = partial(Program, harmless=True)
_NPM = _look("text", text="--depth --omit", only="--depth --omit --all -a --json --long -l --parseable -p")
_PIP = _look("text", text="--format", only="--format --all -l --local -f --files -v --verbose --not-required")
_FORMS = {
    # An archive named host:file is fetched by a remote shell.
    "tar": _look(
        "read guess",
        needs="-t --list",
        only="-t -f -v -z -j -J --list --file --verbose --gzip",
        unsafe_operand=".*:.*",
    ),
    # After the archive's name, -l is no flag.
    "unzip": _look("read text", needs="-l -v -t -p", only="-l -v -t -p -q", unsafe_operand="-.*", stops=True),
    **dict.fromkeys(["gzip", "gunzip"], _look("read", needs="-c -l -t", only="-c -l -t -d -v -k -q -9")),
    **dict.fromkeys(["bzip2", "xz"], _look("read", needs="-c", only="-c -d -v -k -q -9")),
    **dict.fromkeys(["npm ls", "npm list", "npm explain", "npm root", "npm prefix"], _NPM),
    **dict.fromkeys(["pip list", "pip show", "pip freeze", "pip check"], _PIP),
    # ss and lsof look up a host that a filter names.
    "ss": _look("text", only="-a -l -n -p -t -u -x -4 -6", unsafe_operand=f"(?!({_PORT_FILTER})*$).*"),
    "netstat": _look("text", only="-a -l -n -p -t -u -r"),
    "lsof": _look("list", text="-p", attached="-i -s", only="-i -n -p -s -t -P", unsafe_operand=r"\+.*|.*@.*"),
    "go env": _look("text", only="-j -s -o -n"),  # -json
    "git apply": _look(
        "read", needs="--check --stat --numstat --summary", only="--check --stat --numstat --summary -v"
    ),
    "git format-patch": _look("read", needs="--stdout", only="--stdout -0 -1 -2 -3 -4 -5 -6 -7 -8 -9"),
    "git hash-object": _look("read", only="--stdin --no-filters"),
    "git fsck": _look("text", only="--full --strict --unreachable --dangling --no-dangling --no-reflogs"),
}


def as_query(name: str, words: Sequence[str]) -> tuple[Program, Sequence[str]] | None:
    """If the command only looks: the layout of its arguments, and those arguments."""
    name = re.sub(r"^(python|pip)[\d.]+$", r"\1", name)
    if name in _ANSWERS and re.fullmatch(_ANSWERS[name], " ".join(words)) and " " not in "".join(words):
        return _NO_FILES, ()
    if name == "tar" and words and words[0].isalpha():
        words = [f"-{words[0]}", *words[1:]]
    if words and f"{name} {words[0]}" in _FORMS:
        name, words = f"{name} {words[0]}", words[1:]
    form = _FORMS.get(name)
    return (form, words) if form and known("".join(words)) and _fits(form, words) else None


def _fits(form: Program, words: Sequence[str]) -> bool:
    arguments = read_arguments(form, words)
    has_stray_value = any(value and flag not in form.values for flag, value in arguments.flags)
    arguments.operands += arguments.values(form.attached)
    return form.is_harmless_with(arguments) and not has_stray_value
