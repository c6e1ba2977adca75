"""Programs that run other commands, and where those stand in their arguments."""

import re
import shlex
from collections.abc import Sequence
from functools import partial
from itertools import dropwhile, takewhile

from harness.shell.options import Program, read_arguments
from harness.shell.programs import GIT_ITSELF
from harness.shell.syntax import UNKNOWN

_A_FILE = "${_}"  # shell text that is never known, for a name that the program fills in
_wrapper = partial(Program, "text", stops=True)

# Programs that run another, given after their own flags and this many operands. Harmless ones are seen through.
WRAPPERS: dict[str, tuple[Program, int]] = {
    "timeout": (_wrapper(True, text="-s -k --signal --kill-after"), 1),
    "time": (_wrapper(True, text="-f --format", edits="-o --output"), 0),
    "nice": (_wrapper(True, text="-n --adjustment"), 0),
    "stdbuf": (_wrapper(True, text="-i -o -e --input --output --error"), 0),
    "env": (
        _wrapper(True, text="-u --unset -C --chdir -S --split-string", only="-u --unset -i -0 --ignore-environment"),
        0,
    ),
    **dict.fromkeys(["nohup", "command", "builtin"], (_wrapper(True), 0)),
    "exec": (_wrapper(True, text="-a", unsafe="-a"), 0),
    "xargs": (
        _wrapper(
            True,
            text="-I -n -P -L -d -E -s --max-args --max-procs --delimiter --max-chars",
            reads="-a --arg-file",
            attached="-i -l -e --replace",
            only="-I -n -P -L -d -E -s -0 -r -t -x -i -l -a --max-args --max-procs --delimiter --null --replace"
            " --no-run-if-empty --arg-file",
        ),
        0,
    ),
    **dict.fromkeys(["sudo", "doas"], (_wrapper(text="-u -g -h -p -C -D -R -T -U --user --group"), 0)),
    **dict.fromkeys(
        ["setsid", "busybox", "unbuffer", "xvfb-run", "caffeinate", "unshare", "fakeroot"], (_wrapper(), 0)
    ),
    **dict.fromkeys(["flock", "taskset", "chrt", "chroot"], (_wrapper(text="-w -E"), 1)),
    **dict.fromkeys(["direnv exec", "rustup run"], (_wrapper(), 1)),
    **dict.fromkeys(["entr", "cross-env", "valgrind", "chronic", "dotenv run"], (_wrapper(), 0)),
    "ionice": (_wrapper(text="-c -n"), 0),
    **dict.fromkeys(["strace", "ltrace"], (_wrapper(text="-e -o -s"), 0)),
    **dict.fromkeys(
        [
            *("npx", "bunx", "uvx", "npm exec", "pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx", "bundle exec"),
            *("uv run", "poetry run", "pipenv run", "pdm run", "hatch run", "pipx run", "conda run", "pixi run"),
        ],
        (_wrapper(text="-c -p -n --package --python --with --from --extra --group --project", reads="--env-file"), 0),
    ),
}
SHELLS = ("bash", "sh", "dash", "zsh", "ksh", "ash", "fish")
SHELL = Program(
    text="-o -O --rcfile --init-file", only="-c -l -e -u -x -v -s -o --login --norc --noprofile", stops=True
)

_FILTERS = " ".join(f"--{each}-filter" for each in ("env", "tree", "index", "parent", "msg", "commit", "tag-name"))
# Flags whose value is shell text.
_TEXT_FLAGS = {
    **dict.fromkeys(["su", "runuser", "script", "flock"], Program(text="-c --command")),
    **dict.fromkeys(["npx", "npm exec"], Program(text="-c --call", stops=True)),
    **dict.fromkeys(["git rebase", "nodemon"], Program(text="-x --exec", aliases="--exec=-x")),
    "git difftool": Program(text="-x --extcmd"),
    "git filter-branch": Program(text=f"--setup {_FILTERS}"),
    "nix-shell": Program(text="--run --command"),
    "hyperfine": Program(text="-p -s -c --prepare --setup --cleanup"),
}
# Their operands, joined, are shell text.
_JOINERS = {
    "watch": _wrapper(text="-n --interval"),
    "watchexec": _wrapper(text="-e -w -i -f --exts --watch --ignore --filter"),
    "parallel": _wrapper(text="-j -P -n -N -L -I -a -d --jobs --max-args --colsep --halt --joblog --timeout --delay"),
    **dict.fromkeys(["git submodule foreach", "git bisect run"], _wrapper()),
}
_A_TEXT_AN_OPERAND = ("hyperfine", "concurrently")


def texts_run_by(name: str, words: Sequence[str]) -> list[str]:
    """The shell texts that a program which is no shell would run."""
    texts: list[str] = []
    if name == "git":
        own = read_arguments(GIT_ITSELF, words)
        texts += [found[1] for value in own.values("-c") if (found := re.match(r"(?is)alias\.[^=]*=!(.*)", value))]
        words = own.operands
        if words[:1] == ["submodule"]:
            words = ["submodule", *dropwhile(lambda word: word.startswith("-"), words[1:])]
    if name == "fd":
        after = list(dropwhile(lambda word: word not in ("-x", "-X", "--exec", "--exec-batch"), words))
        # A lone ; ends the command, and another may follow.
        commands = re.split(r" ';'(?: -x| --exec)?", shlex.join(after[1:]))
        return [f"{command} {_A_FILE}" for command in commands if command]
    for length in range(min(len(words), 2) + 1):
        command, rest = " ".join([name, *words[:length]]), words[length:]
        if program := _TEXT_FLAGS.get(command):
            texts += read_arguments(program, rest).values(program.text)
        if program := _JOINERS.get(command):
            texts += _joined(command, read_arguments(program, rest).operands)
    return texts + (read_arguments(Program(), words).operands if name in _A_TEXT_AN_OPERAND else [])


def _joined(command: str, operands: list[str]) -> list[str]:
    if command != "parallel":
        return [" ".join(operands)] if command != "git bisect run" else [shlex.join(operands)]
    template = list(takewhile(lambda word: not word.startswith(":::"), operands))
    if template:
        return [re.sub(r"\{[\d./#%]*\}", _A_FILE, " ".join(template)) + f" {_A_FILE}"]
    return [word for word in operands if not word.startswith(":::")] or [UNKNOWN]
