"""How a project's tests are run, which a small model cannot work out from a list of files."""

import os
import shutil

from harness.agent.guide.survey import Survey, is_test

# A file at the top, what it must hold, and the command.
_RUNNERS = (
    ("Makefile", r"^test\s*:", "make test"),
    ("package.json", r'"test"\s*:', "npm test"),
    ("Cargo.toml", ".", "cargo test -q"),
    ("go.mod", ".", "go test ./..."),
)


def command_for_tests(survey: Survey) -> str:
    for name, pattern, command in _RUNNERS:
        if name in survey.files and survey.matches(pattern, name):
            return command
    tests = [
        path for path in survey.files if is_test(path) and path.endswith(".py") and "test" in os.path.basename(path)
    ]
    if not tests:
        return ""
    folder = os.path.dirname(tests[0])
    if survey.matches("TestCase", tests[0]):
        return "python3 -m unittest" + (f" discover -s {folder}" if folder else "")
    beside_python = os.path.dirname(shutil.which("python3") or "")
    if shutil.which("pytest", path=beside_python) and survey.matches(r"^\s*def test", tests[0]):
        return "python3 -m pytest -q"
    return f"python3 {tests[0]}"
