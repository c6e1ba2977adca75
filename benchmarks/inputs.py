"""The inputs that benchmarks share. Importing this also makes `tests.scripted` importable."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import tomli_w

from harness.events import End, Start
from harness.store.sessions import Sessions
from harness.workspace import Workspace

sys.path.insert(0, str(Path(__file__).parents[1]))

HARNESS = str(Path(sys.executable).with_name("harness"))


@contextmanager
def repository(files):
    """Packed, as a clone is, and with XDG directories of its own. `git commit` would leave a `git gc` running."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update({f"XDG_{kind}_HOME": f"{scratch}/{kind}" for kind in ("CONFIG", "STATE", "CACHE")})
        (root := Path(scratch, "repo").resolve()).mkdir()
        stream = ["commit refs/heads/main\ncommitter a <> 0 +0000\ndata 0\n"]
        for number in range(files):
            text = f"VALUE = {number}\n"
            stream.append(f"M 100644 inline src/{number // 100}/{number}.py\ndata {len(text)}\n{text}\n")
        script = "git init -qb main && git fast-import --quiet && git reset -q --hard"
        subprocess.run(script, shell=True, cwd=root, input="".join(stream), text=True, check=True)
        time.sleep(1)  # git trusts its index only for files that are older than it
        subprocess.run(["git", "update-index", "-q", "--refresh"], cwd=root, check=True)
        yield root


def write_data(path, megabytes):
    with path.open("w") as file:
        file.writelines(f"{number:09} {'lorem ipsum ' * 7}dolor\n" for number in range(int(megabytes * 10_000)))
        file.write("version = 0\n")


def write_rules(root, numbers):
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
