"""Random lines run in real bash, with recording stand-ins for programs: nothing may happen that was not foreseen."""

import os
import random
import re
import shutil
import subprocess

import pytest

from harness.effects import Edit, Run, Unknown
from harness.shell.grammar import build, parse
from harness.shell.syntax import BadSyntax, Command
from harness.shell.walker import analyse

BASH = shutil.which("bash")
ROUNDS = int(os.environ.get("HARNESS_SHELL_ROUNDS", "150"))
STAND_IN = '#!/bin/sh\nline=$(printf "%s\\037" "${0##*/}" "$@"; echo .)\nprintf "%s\\036" "$line" >> "$RECORD"\n'
STAND_IN += '[ "${0##*/}" != no ]\n'

# H is a line's head, L a list, C a command, W a word, F a file, Q a list quoted as one word.
GRAMMAR = {
    "L": ["«C»"] * 6
    + ["«C»; «L»", "«C» && «L»", "«C» || «L»", "«C» | «C»", "«C»\n«L»", "«C» # no «P»\n«L»", "«C» && «C» || «C»; «C»"],
    "C": ["«P» «W»", "«P» «W» «W»", "«P» «W» > «F»", "echo «W» >> «F»", "2>«F» «P»", ": >«F»"] * 3
    + [
        *("cd «D»", "cd «D»", "cd «D» 2>/dev/null", "v=«W»", "v=«F»", "v+=«W»", "export v=«W»", "v=«W» «P» «W»"),
        *("( «L» )", "{ «L»; }", "{ «L»; } > «F»", "{ ! «P»; }", "{ time «P»; }", "{ «P» «W» & wait; }", "unset v"),
        *("if «L»; then «L»; fi", "if «C»; then «C»; elif «C»; then «C»; elif «C»; then «C»; else «C»; fi"),
        *("for v in «W» «W»; do «L»; done", "for v in a b\ndo «C» && continue; «C» || break; «C»\ndone"),
        *("while «L»; no; do «L»; done", "until no; do «L»; break; done", "case «W» in a|b) «L»;; *) «L»;; esac"),
        *("{ f() { «C»; }; «C»; f; }", "[[ «W» == a || -n «W» ]]", "bash -c «Q»", "eval «Q»", "command «P» «W»"),
        *("{ cat <<E\n«W» it's\nE\n}", "{ cat <<'E' >«F»\n«W»\nE\n}", "{ cat <<-E\n\t«W»\n\tE\n}", "cat <<< «W»"),
        *("env «P» «W»", "timeout 5 «P» «W»", "tee «F» </dev/null", "touch «F»", "mkdir -p «D»", "pushd «D»", "popd"),
        *("r=(«W» «W»)", "r=(«F» «F»)", "r+=(«W»)", "r=«W»", "set -- «W» «W»", "shift", "bash -c «Q» _ «W» «F»"),
        *("g «W» «F»", "g «F»", "{ coproc «P» «W»; wait; }", "{ coproc v { «P» «W»; cd «D»; }; wait; }"),
        *(": {v}>«F»", "«P» {v}>«F» «W»", "mapfile -t r <a.txt"),
    ],
    "P": ["one", "two", "no", "o'n'e", '"two"', "\\one", "t\\\nwo", "$'\\x6fne'", "{one,x}"],
    "W": ["a", "b", "«W»«W»", "$v", '"$v"', "${v}x"] * 2
    + [
        *("'a b'", '"a\\nb"', "\\ ", "''", "'$(two)'", '"\\$(two)"', "$'a\\tb\\''", "a#", "\\#", '"\'"', "'\"'", "\\;"),
        *("$( «L» )", '"$( «L» )"', "`«P» a`", "${u:-«W»}", '"${u:-$( «C» )}"', "$((1+2))", "${v%x}", "${v:-z}"),
        *("{a,b}", "{1..3}", "{a,{b,c}}", "{a}", "{,x}", "{a,b", "}", "{08..10}", "*", "*.txt", "d*/*", "[ab].txt"),
        *("${v#a*}", "${v##*.}", '"${v%.*}"', '"${v%%?}"', "${v/a/b.}", '"${v//t}"', "$(wc -l <missing)"),
        *("[!a]*", "'*'", "?", "\\*", "~", "~/x", "$PWD", '"$(pwd)"'),
        *('"$@"', '"$@"', '"${r[@]}"', '"${r[@]}"', "$1", '"$2"', "$r", "${r[@]}", "@(a|b).txt", 'x!(a|"$( «P» )")'),
    ],
    "F": ["x", "y.txt", "'p q'", "dir/z", "$v.out", '"o$v"', "a.t*", "./w"],
    "H": ["", "", "shopt -s extglob\n", "g() { «C»; }; ", 'g() { «P» "$@" «W»; «C»; }\n', "r=(a «W»); set -- b «W»; "],
    "D": ["dir", "dir/sub", "sub", "missing", "..", "-", "link", "$v", "link/.."],
}


def generate(rng, symbol, depth):
    if symbol == "Q":
        return "'" + generate(rng, "L", depth + 1).replace("'", "'\\''") + "'"
    choices = GRAMMAR[symbol] if depth < 5 else GRAMMAR[symbol][:2]
    return re.sub("«(.)»", lambda found: generate(rng, found[1], depth + 1), rng.choice(choices))


def files_in(folder):
    return {
        os.path.join(parent, name): os.lstat(os.path.join(parent, name)).st_mtime_ns
        for parent, _, names in os.walk(folder)
        for name in names
    }


def foresees(run, argv, line):
    """An unknown word stands for any number of words, and a glob also gives files that only may have been written."""
    optional = "?" if re.search(r"[*?\[]|\$\{?v", run.text) and re.search(">|tee|touch|mkdir", line) else ""
    words = [re.sub("[\0\ud800]+", ".*", re.escape(word)) for word in run.argv]
    pattern = words[0] + "".join(f"(\x1f{word}){'?' if '.*' in word else optional}" for word in words[1:])
    return re.fullmatch(pattern, "\x1f".join(argv), re.DOTALL)


@pytest.mark.parametrize("seed", range(2))
def test_bash_does_only_what_was_foreseen(tmp_path, seed):
    programs, record, arena = tmp_path / "bin", tmp_path / "record", tmp_path.resolve() / "arena"
    programs.mkdir()
    for name in ("one", "two", "no"):
        (programs / name).write_text(STAND_IN)
        (programs / name).chmod(0o755)
    for name in ("bash", "cat", "env", "timeout", "tee", "touch", "mkdir", "wc"):
        (programs / name).symlink_to(shutil.which(name))
    environment = {"PATH": str(programs), "RECORD": str(record), "HOME": os.environ["HOME"], "LC_ALL": "C"}
    rng, checked = random.Random(seed), 0
    for _ in range(ROUNDS):
        root = arena / "1/2/3/4/5/6"
        shutil.rmtree(arena, ignore_errors=True)
        (root / "dir/sub").mkdir(parents=True)
        (root / "link").symlink_to("dir/sub")
        for name in ("a.txt", "b.txt", "dir/c.txt"):
            (root / name).touch()
            os.utime(root / name, (0, 0))
        line = generate(rng, "H", 0) + generate(rng, "L", 0)
        effects = analyse(line, str(root), str(root))
        paths = [effect.path for effect in effects if isinstance(effect, Edit)]
        edited = {os.path.realpath(path) for path in paths}
        unknown = [effect for effect in effects if isinstance(effect, Unknown)]
        # Only lines that surely stay in the arena are run.
        if any(each.kind != "read" or "folder" in each.why for each in unknown):
            continue
        if not all(path.startswith(str(arena)) for path in edited):
            continue
        record.write_text("")
        before = files_in(arena)
        subprocess.run(
            [BASH, "-p", "-c", line],
            cwd=root,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=20,
        )
        assert {path for path, time in files_in(arena).items() if before.get(path) != time} <= edited, line
        runs = [effect for effect in effects if isinstance(effect, Run)]
        for entry in record.read_text().split("\x1e")[:-1]:
            argv = entry.split("\x1f")[:-1]
            assert any(foresees(run, argv, line) for run in runs), (line, argv)
        checked += 1
    assert checked > ROUNDS / 3


def test_flat_lines_that_skip_bashlex_are_those_that_it_accepts():
    rng = random.Random(0)
    for _ in range(400):
        tokens = [rng.choice([Command(), Command(), ";", "&", "&&", "||", "|"]) for _ in range(rng.randint(0, 4))]
        tokens = [*tokens, Command(), ";"]
        outcomes = []
        for read in (build, parse):
            try:
                outcomes.append(bool(read(tokens)))
            except BadSyntax:
                outcomes.append(False)
        assert outcomes[0] == outcomes[1], tokens
