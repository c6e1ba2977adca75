"""The commands that a small model gets wrong: how the tests are run, and the real path of a file to move or remove."""

import os
import shlex
import shutil

from harness.agent.guide import orders
from harness.agent.guide.survey import Survey, is_test
from harness.agent.guide.wording import Wording

# A file at the top, what it must hold, and the command.
_RUNNERS = (
    ("Makefile", r"^test\s*:", "make test"),
    ("package.json", r'"test"\s*:', "npm test"),
    ("Cargo.toml", ".", "cargo test -q"),
    ("go.mod", ".", "go test ./..."),
)


def command_for_files(wording: Wording, survey: Survey) -> str:
    """For a bare order to remove files or to rename one. Empty for anything else."""
    files = survey.certain_files()
    if files and orders.removes_files(wording, files):
        return _line("rm", *files.values())
    if len(files) == len(survey.new_paths) == 1:
        ((word, path),), (target,) = files.items(), survey.new_paths
        if orders.renames_file(wording, word, target):
            folder = os.path.dirname(target)
            return f"{_line('mkdir -p', folder)} && " * (not survey.exists(folder)) + _line("mv", path, target)
    return ""


def command_for_tests(survey: Survey) -> str:
    """For the tests that the task names, or else for all. Empty if it is not known."""
    named = [path for path in survey.named if is_test(path)]
    for name, pattern, command in _RUNNERS:
        if not named and name in survey.files and survey.matches(pattern, name):
            return command
    tests = [
        path
        for path in named or survey.files
        if is_test(path) and path.endswith(".py") and "test" in os.path.basename(path)
    ]
    if not tests:
        return ""
    first, folder = shlex.quote(tests[0]), os.path.dirname(tests[0])
    if survey.matches("TestCase", tests[0]):
        discovery = f" discover -s {shlex.quote(folder)}" if folder else ""
        return "python3 -m unittest" + (f" {first}" if named else discovery)
    beside_python = os.path.dirname(shutil.which("python3") or "")
    if shutil.which("pytest", path=beside_python) and survey.matches(r"^\s*def test", tests[0]):
        return "python3 -m pytest -q --tb=line" + (f" {first}" if named else "")
    return f"python3 {first}"


def _line(program: str, *paths: str) -> str:
    return f"{program} {shlex.join(f'./{path}' if path.startswith('-') else path for path in paths)}"
