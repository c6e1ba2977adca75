"""The inputs that benchmarks share, small and large."""

import argparse
import os
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import tomli_w

from harness.events import End, Start
from harness.store.sessions import Sessions
from harness.workspace import Workspace


class Size(NamedTuple):
    files: int
    megabytes: float
    steps: int
    rules: int
    sessions: int


SMALL = Size(files=100, megabytes=0.01, steps=10, rules=10, sessions=10)
LARGE = Size(files=100_000, megabytes=50, steps=1000, rules=1000, sessions=10_000)


def large_size(description, *names):
    """The large size as the command line asks for it, with a flag for each of `names`."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, default=1, help="multiplies each large size that has no flag given")
    for name in names:
        parser.add_argument(f"--{name}", type=int, help=f"default: {getattr(LARGE, name):,}")
    given = vars(parser.parse_args())
    return SMALL._replace(**{name: given[name] or round(getattr(LARGE, name) * given["scale"]) for name in names})


@contextmanager
def scratch_workspace():
    """A path for a repository, with harness's own directories beside it."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update({f"XDG_{kind}_HOME": f"{scratch}/{kind}" for kind in ("CONFIG", "STATE", "CACHE")})
        yield Path(scratch, "repo").resolve()


def make_repo(root, files, megabytes):
    """Packed, as a clone is. `git commit` would leave loose objects, and a `git gc` that runs on beside the timing."""
    root.mkdir(exist_ok=True)
    contents = {f"src/{number // 100}/{number}.py": f"VALUE = {number}\n" for number in range(files)}
    contents["data.txt"] = ("lorem ipsum " * 8 + "sit\n") * int(megabytes * 10_000) + "version = 0\n"
    entries = "".join(f"M 100644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in contents.items())
    stream = f"commit refs/heads/main\ncommitter a <> 0 +0000\ndata 0\n{entries}"
    script = "git init -qb main && git fast-import --quiet && git reset -q --hard"
    subprocess.run(script, shell=True, cwd=root, input=stream, text=True, check=True)
    time.sleep(1)  # git trusts its index only for files that are older than it
    subprocess.run(["git", "update-index", "-q", "--refresh"], cwd=root, check=True)


def write_policy(root, numbers):
    forms = [
        ("allow", "Bash(npm run task{}:*)"),
        ("allow", "Edit(src/part{}/**)"),
        ("ask", "Bash(tool{} deploy:*)"),
        ("deny", "Read(private{}/*.txt)"),
        ("allow", "Net(host{}.example.com)"),
    ]
    lists = {}
    for number in numbers:
        decision, form = forms[number % len(forms)]
        lists.setdefault(decision, []).append(form.format(number))
    (root / "agent.toml").write_text(tomli_w.dumps({"permissions": lists}))


def store_sessions(root, count):
    with closing(Sessions()) as store:
        for number in range(count):
            journal = store.create(Workspace(root, root))
            journal.record(Start(journal.id, f"task {number}", "model", "auto", True, "", ""))
            journal.record(End("done", "ok"))
