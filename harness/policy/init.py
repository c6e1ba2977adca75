"""A first agent.toml, from what a repo holds. Commands come from the tables here, never from the repo's text."""

import json
import os
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import tomli_w

from harness.text import printable

_SKIPPED = {".git", "node_modules", "target", "vendor", "__pycache__", ".tox", ".nox", "site-packages"}
_PROJECT_DEPTH = 2  # far enough for services/api/ in a monorepo
_CHECKS = ("test", "lint", "build", "check", "typecheck", "type-check")
_LOCKS = {"pnpm-lock.yaml": "pnpm", "pnpm-workspace.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun"}
_PYTHON_FILES = r"pyproject\.toml|setup\.(py|cfg)|(pytest|tox|mypy)\.ini|requirements.*\.txt|\.?ruff\.toml|manage\.py"
_PYTHON_CHECKS = {"ruff": ("ruff check", "ruff format --check"), "mypy": ("mypy",), "flake8": ("flake8",)}
_SECRET = re.compile(
    r"\.env(\..+)?|.+\.(env|pem|key|p12|pfx|jks|keystore|tfstate|tfvars)|id_(rsa|dsa|ecdsa|ed25519)"
    r"|\.(netrc|pgpass|pypirc|npmrc|htpasswd)|\.?(secrets?|credentials|service[-_]?account.*)\.(json|ya?ml|toml)",
    re.IGNORECASE,
)
_SAMPLE = re.compile(r"(?i)(^|[._-])(example|sample|template|dist|defaults)($|[._-])")
_SOURCE = (".py", ".js", ".ts", ".go", ".rs", ".java", ".rb")
_MOST_NAMES = 3  # of one kind, before a pattern takes their place

_TEMPLATE = """\
# What the harness coding agent may do in this repo. Commit it, and check it with
# `harness policy lint` and `harness policy test`.

[agent]
mode = "default"  # edits and other commands ask; "accept-edits" and "auto" ask less

[permissions]
# These run unasked, in the sandbox. Commands that only read need no rule.
{allow}
# These always ask, as do publishing, deploying, sudo and rm -rf.
{ask}
# Neither the agent nor any program that it runs can read these.
{deny}"""


def draft_config(root: Path) -> str:
    commands: dict[str, None] = {}
    secrets: dict[str, str] = {}  # a pattern, and one path that it denies
    for directory, names in _walk(root):
        relative = directory.relative_to(root)
        if len(relative.parts) <= _PROJECT_DEPTH:
            commands |= dict.fromkeys(command for find in _FINDERS for command in find(directory, names, root))
        for pattern, name in _secrets(directory, names, root):
            secrets.setdefault(pattern, str(relative / name))
    # A rule for .env would also hide a virtualenv of that name, which the built-in one leaves alone.
    if (root / ".env").is_dir():
        secrets.pop(".env", None)
        secrets.setdefault(".env.local", ".env.local")
    else:
        secrets.setdefault(".env", ".env")
    lists = {
        "allow": [f"Bash({command})" for command in commands],
        "ask": ["Bash(git push:*)"],
        "deny": [f"Read({pattern})" for pattern in _condensed(list(secrets))],
    }
    secret = next(path for path in secrets.values() if path == path.strip())
    cases = [{"bash": command.removesuffix(":*"), "expect": "allow"} for command in list(commands)[:1]]
    cases += [
        {"bash": "git status && git push", "expect": "ask"},
        {"read": secret, "expect": "deny"},
        {"bash": shlex.join(["cat", f"./{secret}"]), "expect": "deny"},
    ]
    text = _TEMPLATE.format(**{key: tomli_w.dumps({key: rules}) for key, rules in lists.items()})
    return text + "".join(f"\n[[test]]\n{tomli_w.dumps(case)}" for case in cases)


def _walk(root: Path) -> Iterator[tuple[Path, list[str]]]:
    for directory, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if name not in _SKIPPED and "pyvenv.cfg" not in names)
        yield Path(directory), sorted(names)


def _text(path: Path) -> str:
    readable = path.is_file() and os.access(path, os.R_OK) and path.stat().st_size < 1_000_000
    return path.read_text("utf-8-sig", "replace") if readable else ""


def _node(directory: Path, names: list[str], root: Path) -> Iterator[str]:
    if "package.json" not in names:
        return
    try:
        package = json.loads(_text(directory / "package.json"))
        scripts = dict(package.get("scripts", {}))
    except (ValueError, TypeError, AttributeError, RecursionError):
        return  # Such as a template or a fixture.
    named = re.match("npm|pnpm|yarn|bun", str(package.get("packageManager")))
    locked = (manager for base in (directory, root) for lock, manager in _LOCKS.items() if (base / lock).exists())
    manager = named[0] if named else next(locked, "npm")
    for script in _CHECKS:
        if script in scripts and "no test specified" not in str(scripts[script]):
            if script == "test" or manager in ("pnpm", "yarn"):
                yield f"{manager} {script}:*"
            yield f"{manager} run {script}:*"


def _python(directory: Path, names: list[str], root: Path) -> Iterator[str]:
    found = [name for name in names if re.fullmatch(_PYTHON_FILES, name)]
    if not found and not any(re.fullmatch(r"test_.*\.py", name) for name in names):
        return
    mentions = " ".join([*names, *(_text(directory / name) for name in found)])
    checks = ["pytest", *(check for tool, each in _PYTHON_CHECKS.items() if tool in mentions for check in each)]
    runners = [f"{tool} run " for tool in ("uv", "poetry") if f"{tool}.lock" in names]
    runners += [f"{venv}/bin/" for venv in (".venv", "venv") if (directory / venv / "pyvenv.cfg").exists()]
    yield from (f"{runner}{check}:*" for runner in ("", *runners) for check in checks)
    yield from (f"{python} -m pytest:*" for python in ("python", "python3"))
    if "manage.py" in names:
        yield from ("python manage.py test:*", "python3 manage.py test:*")
    elif found and "pytest" not in mentions:
        yield from ("python -m unittest:*", "python3 -m unittest:*")


def _cargo_and_go(directory: Path, names: list[str], root: Path) -> Iterator[str]:
    if "Cargo.toml" in names:
        yield from (f"cargo {verb}:*" for verb in ("test", "build", "check", "clippy", "fmt --check"))
    if "go.mod" in names:
        yield from (f"go {verb}:*" for verb in ("test", "build", "vet"))


def _make(directory: Path, names: list[str], root: Path) -> Iterator[str]:
    for name in {"GNUmakefile", "makefile", "Makefile"}.intersection(names) if directory == root else ():
        targets = " ".join(re.findall(r"^([\w. -]+)::?(?![:=])", _text(root / name), re.MULTILINE)).split()
        # Exact, since `make test:*` would cover `make test deploy`.
        yield from (f"make {target}" for target in (*_CHECKS, "all") if target in targets)


_FINDERS: tuple[Callable[[Path, list[str], Path], Iterator[str]], ...] = (_node, _python, _cargo_and_go, _make)


def _secrets(directory: Path, names: list[str], root: Path) -> Iterator[tuple[str, str]]:
    """Each pattern to deny, with a file in `directory` that it covers."""
    names = [name for name in names if name.isprintable()] if printable(str(directory)) == str(directory) else []
    is_secret_folder = directory != root and directory.name.lower() in ("secrets", ".secrets")
    if is_secret_folder and names and not any(name.endswith(_SOURCE) for name in names):
        yield _literal(f"/{directory.relative_to(root)}/"), names[0]
        return
    for name in filter(_SECRET.fullmatch, names):
        if not _SAMPLE.search(name) and not _is_public(directory / name):
            yield _literal(name), name


def _is_public(path: Path) -> bool:
    if path.name == ".npmrc":
        return not re.search(r"_(auth\w*|password)\s*=\s*[^$\s]", _text(path))
    return path.suffix == ".pem" and "-----BEGIN" in (text := _text(path)) and "PRIVATE KEY" not in text


def _literal(name: str) -> str:
    return re.sub(r"""[\\,'"]|^ """, "?", name).translate({ord(character): f"\\{character}" for character in "*[]!#()"})


def _condensed(patterns: list[str]) -> list[str]:
    kinds = Counter(os.path.splitext(pattern)[1] for pattern in patterns)
    common = {kind for kind in (".pem", ".key", ".p12", ".tfvars", ".tfstate") if kinds[kind] > _MOST_NAMES}
    return sorted({f"*{kind}" if (kind := os.path.splitext(each)[1]) in common else each for each in patterns})
