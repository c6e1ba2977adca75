import mmap
import os
import random
import shutil
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from harness import inotify
from harness import tree as tree_module
from harness.tree import Tree
from tests.store.conftest import sh, snapshot

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")


@pytest.fixture
def tree(repo):
    sh("mkdir -p src/deep && echo 1 > src/deep/a && echo 2 > src/b")
    time.sleep(0.03)  # until the files' times are settled
    with closing(Tree(repo)) as tree:
        yield tree


def test_files_leaves_out_directories_and_the_inside_of_git(either_way, tree):
    sh("ln -s src link; git init -q src/nested; touch $'odd\\xff\\nname'")
    assert set(tree.files()) == {"README.md", "app.py", "src/deep/a", "src/b", "link", "odd\udcff\nname"}


@pytest.mark.parametrize(
    ("script", "changed"),
    [
        ("true", ""),
        ("cat app.py; ls -R", ""),
        ("echo 3 > src/b", "src/b"),
        ("printf 9 1<> src/b; touch -r app.py src/b", "src/b"),
        ("chmod +x app.py", "app.py"),
        ("mv src lib", "src src/b src/deep src/deep/a lib lib/b lib/deep lib/deep/a"),
        ("rm -r src; echo > src", "src/b src/deep src/deep/a src"),
        ("mkdir -p x/y; echo > x/y/z", "x x/y x/y/z"),
        ("ln app.py second", "app.py second"),
        ("ln app.py second; echo >> second; rm second", "app.py"),
        ("mkdir d; ln app.py d/second; chmod +x d/second; rm d/second", "app.py d"),
    ],
)
def test_changes(either_way, tree, script, changed):
    cursor = tree.cursor()
    assert cursor.changes() >= {*tree.files(), "src", "src/deep", ".git/HEAD"}
    sh(script)
    assert cursor.changes() == set(changed.split())


def test_a_write_through_mmap_is_seen(either_way, tree):
    cursor = tree.cursor()
    cursor.changes()
    with open("app.py", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[0] = ord("P")
    assert cursor.changes() == {"app.py"}


def test_each_cursor_has_its_own_place(either_way, tree):
    first, second = tree.cursor(), tree.cursor()
    first.changes(), second.changes()
    sh("mkdir empty")
    assert "empty" in first.changes()
    sh("git branch other")
    assert second.changes() >= {"empty", ".git/refs/heads/other"}


@linux
def test_nothing_is_missed_when_the_kernels_queue_overflows(tree, monkeypatch):
    monkeypatch.setattr(tree_module, "WATCH_ABOVE", 0)
    cursor = tree.cursor()
    cursor.changes()
    for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 10):
        os.utime(("app.py", "README.md")[number % 2])
    sh("rm src/b; mkdir late; echo > late/file")
    assert cursor.changes() >= {"src/b", "late/file"}
    sh("echo > late/again")
    assert cursor.changes() == {"late/again"}


@linux
def test_nothing_is_missed_when_watches_run_out(tree, monkeypatch):
    def exhausted(self, directory):
        raise inotify.Unwatchable

    monkeypatch.setattr(tree_module, "WATCH_ABOVE", 0)
    cursor = tree.cursor()
    cursor.changes()
    monkeypatch.setattr(inotify.Watcher, "add", exhausted)
    sh("mkdir late; echo > late/file")
    assert "late/file" in cursor.changes()
    sh("echo more >> late/file")
    assert "late/file" in cursor.changes()


def scramble(chance):
    """One random operation on a few names, so that they often collide."""
    a, b = ("/".join(chance.choices("abc", k=chance.randint(1, 3))) for _ in range(2))
    operations = [
        lambda: os.makedirs(a),
        lambda: os.makedirs(a),
        lambda: Path(a).write_text(str(chance.random())),
        lambda: Path(a).write_text(str(chance.random())),
        lambda: os.rename(a, b),
        lambda: os.rename(a, b),
        lambda: os.link(a, b, follow_symlinks=False),
        lambda: os.symlink(chance.choice("abc"), a),
        lambda: os.unlink(a),
        lambda: shutil.rmtree(a),
        lambda: os.chmod(a, chance.choice([0o700, 0o755])),
    ]
    with suppress(OSError):
        chance.choice(operations)()


@pytest.mark.parametrize("seed", range(4))
def test_random_changes_are_never_missed(either_way, tree, seed):
    chance, cursor = random.Random(seed), tree.cursor()
    cursor.changes()
    before = snapshot(".")
    for _ in range(150):
        for _ in range(chance.randint(1, 15)):
            scramble(chance)
        after = snapshot(".")
        assert cursor.changes() >= {path for path, _ in before.items() ^ after.items()}
        assert set(tree.files()) == {path for path, (_, content) in after.items() if content is not None}
        before = after
