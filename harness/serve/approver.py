"""`--approver COMMAND`: a program answers the asks. The agent can edit the workspace, so nothing from there may run."""

import json
import math
import os
import re
import shlex
import signal
import subprocess
import tempfile
from contextlib import suppress

from harness.errors import UsageError
from harness.events import Answer, Approver, Json, Question
from harness.programs import find_program, leads_into, program_environment
from harness.text import clip
from harness.workspace import Workspace

DEFAULT_TIMEOUT = 300
# Not the workspace, from which `python -m`, `make` and `npm run` would take their code.
RUN_IN = "/"
_LITERAL = re.compile(r"""\\.|'[^']*'|"(?:[^"\\$`]|\\.)*["]""")
_SHELL_SYNTAX = re.compile(r"[;&|<>$`\n]|^\s*(?:\w+=|exit\b)")


def ask_timeout() -> float:
    """How many seconds an ask waits for an answer from elsewhere."""
    text = os.environ.get("HARNESS_APPROVER_TIMEOUT", "").strip() or str(DEFAULT_TIMEOUT)
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise UsageError(f"HARNESS_APPROVER_TIMEOUT is {text!r}. Set it to a number of seconds, such as 300.")


def command_approver(command: str, workspace: Workspace) -> Approver:
    argv, timeout = _parse(command, workspace), ask_timeout()
    _keep_out_of_workspace(argv, workspace)

    def approve(question: Question) -> Answer:
        try:
            _keep_out_of_workspace(argv, workspace)  # a link may point elsewhere by now
            env = program_environment(workspace.real_root, every_variable=True)
            status, said = _run(argv, _describe(question, workspace), env, timeout)
        except subprocess.TimeoutExpired:
            return Answer("no", f"The approver gave no answer in {timeout:g} seconds.", "approver")
        except (OSError, UsageError) as error:
            return Answer("no", f"The approver could not run: {error}", "approver")
        return Answer("once", by="approver") if status == 0 else Answer("no", said, "approver")

    return approve


def _describe(question: Question, workspace: Workspace) -> Json:
    verdict = question.verdict
    return {
        "tool": question.tool,
        "input": question.input,
        "decision": "ask",
        "reason": verdict.reason,
        "rule": verdict.rule,
        "source": verdict.source,
        "diff": question.diff,
        "workspace": str(workspace.real_root),
    }


def _run(argv: list[str], ask: Json, env: dict[str, str], timeout: float) -> tuple[int, str]:
    # Files, not pipes: an approver that reads nothing, or leaves a child behind, must not stall the run.
    with tempfile.TemporaryFile("w+") as stdin, tempfile.TemporaryFile("w+", errors="replace") as stdout:
        print(json.dumps(ask), file=stdin)
        stdin.seek(0)
        with subprocess.Popen(argv, stdin=stdin, stdout=stdout, cwd=RUN_IN, env=env, process_group=0) as process:
            try:
                status = process.wait(timeout)
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
        stdout.seek(0)
        return status, clip(stdout.read(100_000).strip(), 1000)


def _parse(command: str, workspace: Workspace) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise UsageError(f"--approver is not a command line: {error}. Quote it as you would in a shell.") from None
    if not words:
        raise UsageError("--approver is empty. Name the program that answers asks.")
    # Taken as mere words, `check && ask` would approve whatever `check` passes.
    if _SHELL_SYNTAX.search(_LITERAL.sub("_", command)):
        return ["/bin/sh", "-c", command]
    program, *arguments = words
    if "/" in program:
        program = _as_typed(program, workspace, always=True)
    else:
        # One that only the workspace has is found too, so that the refusal can name it.
        program = find_program(program, workspace.real_root) or find_program(program) or program
    argv = [program, *(_as_typed(word, workspace) for word in arguments)]
    if not (os.path.isabs(program) and os.path.isfile(program) and os.access(program, os.X_OK)):
        _keep_out_of_workspace(argv, workspace)
        raise UsageError(f"--approver: {words[0]} is not an executable program. Check its path and permissions.")
    return argv


def _as_typed(word: str, workspace: Workspace, always: bool = False) -> str:
    """`word` made absolute if it names a file from where the user stands, since the approver runs elsewhere."""
    path = os.path.expanduser(word)
    path = path if os.path.isabs(path) else os.path.normpath(workspace.real_cwd / path)
    return path if always or os.path.isfile(path) or ("/" in word and os.path.exists(path)) else word


def _keep_out_of_workspace(argv: list[str], workspace: Workspace) -> None:
    programs = [os.path.expanduser(os.path.expandvars(word)) for text in argv for word in (text, *text.split())]
    for text in [*argv, *filter(None, map(_interpreter, programs))]:
        expanded = os.path.expandvars(text)
        # A word may be a whole script (`sh -c ...`) or an option with a value (`--require=...`).
        pieces = re.findall(r"""[^\s;&|<>()`'"=:,]+""", expanded)
        quoted = [found[1] for found in re.findall(r"""(['"])(.*?)\1""", expanded)]
        for piece in [expanded, expanded.partition("=")[2], re.sub(r"^-\w", "", expanded), *quoted, *pieces]:
            if leads_into(os.path.join(RUN_IN, os.path.expanduser(_as_typed(piece, workspace))), workspace.real_root):
                raise UsageError(
                    f"--approver uses {piece}, which is inside the workspace, where the agent could change it. "
                    "Keep the approver and its files outside."
                )


def _interpreter(path: str) -> str:
    with suppress(OSError):
        if os.path.isabs(path) and os.path.isfile(path):
            with open(path, "rb") as file:
                first = file.readline(512)
            return os.fsdecode(first[2:].strip()) if first.startswith(b"#!") else ""
    return ""
