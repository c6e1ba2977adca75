import os
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import tree
from harness.dirs import state_dir
from harness.policy.calls import effects_of
from harness.store.undo import history, limits
from harness.store.undo.merge import merge
from harness.workspace import Workspace
from tests.store.conftest import sh, snapshot
from tests.store.test_tree import scramble

LINES = "".join(f"{number}\n" for number in range(1, 21))


@pytest.mark.parametrize(
    "script",
    [
        "echo changed > app.py; rm untracked; echo new > 'new file'",
        "rm dev.db",
        "printf 'a\\0\\xff\\r\\n' >> dev.db",
        "chmod 700 app.py src",
        "rm link; ln -s app.py link",
        "rm app.py; ln -s /etc/passwd app.py",
        "rm -r src empty",
        "rm -r src; echo > src; rm app.py; mkdir -p app.py/inner",
        "mv app.py APP.py; mv src SRC",
        "mv src lib; ln -s lib src",
        "mkdir -p a/b; echo > a/b/c; chmod 555 a/b a",
        "echo > $'odd\\xff\\nname'",
        "head -c 3000000 /dev/urandom > src/deep/file",
    ],
)
def test_undo_and_redo_are_exact(either_way, agent, script):
    sh("echo '*.db' > .gitignore; echo rows > dev.db; echo mine > untracked; ln -s nowhere link")
    sh("mkdir -p src/deep empty; echo 1 > src/deep/file")
    before = snapshot(".", git=True)
    agent.task(script)
    after = snapshot(".", git=True)
    for _ in range(2):
        assert agent.undo().complete
        assert snapshot(".", git=True) == before
        assert agent.redo().complete
        assert snapshot(".", git=True) == after


@pytest.mark.parametrize("seed", range(3))
def test_random_tasks_are_undone_and_redone_in_turn_outside_git(either_way, agent_in, tmp_path, monkeypatch, seed):
    (root := tmp_path / "plain").mkdir()
    monkeypatch.chdir(root)
    chance, agent, states = random.Random(seed), agent_in(root), [{}]
    while len(states) < 12:
        agent.checkpoints.begin_task("session", "scramble")
        for _ in range(3):
            with agent.checkpoints.recording():
                for _ in range(8):
                    scramble(chance)
        if snapshot(root) != states[-1]:
            states.append(snapshot(root))
    for act, expected in ((agent.undo, states[-2::-1]), (agent.redo, states[1:])):
        for state in expected:
            assert act().complete
            assert snapshot(root) == state
        assert act().describe().startswith("Nothing to")


def test_a_call_reports_the_files_that_it_changed(agent, repo):
    assert agent.task("mkdir d __pycache__; echo > d/new; echo > __pycache__/x; git add d; touch app.py") == ["d/new"]
    assert agent.call("mkdir -p x/y; echo > x/y/z", [f"{repo}/x/y/z", "/elsewhere"]) == ["x/y/z"]
    agent.undo()
    assert not os.path.exists("x")


def test_edits_made_between_and_after_the_calls_are_kept(agent):
    Path("file").write_text(LINES)
    agent.task("sed -i 's/^2$/agent/' file; mkdir made; echo > made/agents")
    sh("sed -i 's/^8$/during/' file; echo mine > during")
    agent.call("sed -i 's/^14$/agent/' file")
    sh("sed -i 's/^19$/after/' file; chmod +x file; echo mine > made/mine")
    report = agent.undo()
    assert (report.merged, report.complete) == (["file"], True)
    assert Path("file").read_text() == LINES.replace("\n8\n", "\nduring\n").replace("19", "after")
    assert os.access("file", os.X_OK)
    assert (os.listdir("made"), Path("during").read_text()) == (["mine"], "mine\n")


@pytest.mark.parametrize(
    ("agents", "users"),
    [
        ("echo agent > app.py", "echo user > app.py"),
        ("echo agent > new", "echo user > new"),
        ("rm app.py", "echo user > app.py"),
        ("echo agent > app.py", "rm app.py"),
    ],
)
def test_a_conflict_is_shown_and_not_overwritten(agent, agents, users):
    agent.task(agents)
    sh(users)
    expected = snapshot(".")
    agent.call("echo agent > README.md")
    report = agent.undo()
    assert snapshot(".") == expected
    assert f"conflict {users.split()[-1]}" in report.describe()


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [
        (b"new\n", b"new\nmine\n", b"old\n", b"old\nmine\n"),
        (b"a\r\nb\r\n", b"A\r\nb\r\n", b"a\r\nB\r\n", b"A\r\nB\r\n"),
        (b"a\nadded\n", b"a\nmine\nadded\n", b"a\n", b"a\nmine\n"),
        (b"a\nb\nc\n", b"A\nb\nC\n", b"A\nb\nc\n", b"A\nb\nC\n"),
        (b"a\nb\n", b"a\nmine\nb\n", b"A\nB\n", None),
        (b"a\n", b"a\nmine\n", b"a\ntheirs\n", None),
        (b"a\n", b"a\nmine\n", b"no end", None),
        (b"\0\na\nb\n", b"\0\nA\nb\n", b"\0\na\nB\n", None),
    ],
)
def test_merge(base, ours, theirs, merged, tmp_path):
    assert merge(tmp_path, base, ours, theirs) == merge(tmp_path, base, theirs, ours) == merged


def test_a_conflict_names_a_copy_of_the_earlier_version(agent):
    agent.task("echo agent > app.py")
    sh("echo user > app.py")
    command = agent.undo().conflicts["app.py"].rpartition(": ")[2]
    assert sh(f"{command} || true") == "1c1\n< print('hi')\n---\n> user"


def test_undo_never_writes_through_a_link_swapped_in(agent, tmp_path):
    sh("mkdir src ../outside; echo mine > src/gone; echo keep > ../outside/new")
    agent.task("rm src/gone; echo keep > src/new")
    sh("rm -r src; ln -s ../outside src")
    assert list(agent.undo().conflicts) == ["src/gone"]
    assert os.listdir(tmp_path / "outside") == ["new"]


@pytest.mark.parametrize("script", ["rm app.py", "mv app.py moved"])
@pytest.mark.parametrize("largest_kept", [0, 1000])
def test_undo_replaces_nothing_that_it_has_no_copy_of(agent, monkeypatch, script, largest_kept):
    """A FIFO is out of its sight, as APP.py is for app.py where letter case does not count."""
    monkeypatch.setattr(limits, "FILE_BYTES", largest_kept)
    agent.checkpoints.prepare()
    with agent.checkpoints.recording():
        sh(script)
    os.mkfifo("app.py")
    assert not agent.undo().complete
    assert Path("app.py").is_fifo()


def test_an_edit_that_the_watcher_missed_is_not_overwritten(agent, monkeypatch, tmp_path):
    monkeypatch.setattr(tree, "WATCH_ABOVE", 0)
    agent.task("echo agent > app.py")
    sh("ln app.py ../elsewhere; echo mine > ../elsewhere")
    assert list(agent.undo().conflicts) == ["app.py"]
    assert Path("app.py").read_text() == "mine\n"


def test_an_edit_made_while_undo_asks_is_kept(agent):
    agent.task("echo agent > app.py; echo agent > new")
    assert list(agent.undo(lambda preview: not sh("echo mine > new")).conflicts) == ["new"]
    assert sh("cat app.py new") == "print('hi')\nmine"


def test_files_that_a_task_only_uncovered_are_not_removed(either_way, agent):
    sh("mkdir shut; echo mine > shut/file; chmod 0 shut")
    agent.task("chmod 700 shut")
    agent.undo()
    assert sh("ls -ld shut | cut -c1-10; chmod 700 shut; cat shut/file") == "d---------\nmine"


def test_tasks_that_only_looked_are_passed_over(agent):
    agent.task("echo > new", prompt="the real one")
    agent.task("touch app.py; git status; mkdir __pycache__; echo > __pycache__/app.pyc")
    assert agent.undo().prompt == "the real one"


def test_diff_shows_the_last_task_and_hides_what_it_is_told_to(agent):
    agent.task("echo earlier > README.md")
    agent.task("echo two >> app.py", "echo hush > .env")
    diff = agent.checkpoints.diff(hide=lambda path: path == ".env")
    assert "+two" in diff and "b/.env" in diff
    assert "hush" not in diff and "README" not in diff


def test_another_session_does_not_take_the_changes_of_a_running_call(agent, agent_in, repo):
    other = agent_in(repo)
    agent.checkpoints.begin_task("session", "slow")
    with agent.checkpoints.recording() as changed:
        sh("rm app.py; echo > new")
        other.checkpoints.prepare()
    assert changed == ["app.py", "new"]


@pytest.mark.parametrize("paths", [None, ["app.py", "README.md"]])
def test_a_call_cut_short_by_a_kill_can_be_undone(repo, cli, paths):
    script = f"""if True:
        import os, pathlib
        from tests.store.conftest import Agent
        agent = Agent(pathlib.Path.cwd())
        with agent.checkpoints.recording({paths}):
            os.system("rm app.py; echo agent > README.md")
            os.kill(os.getpid(), 9)
    """
    before = snapshot(".")
    subprocess.run([sys.executable, "-c", script], env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])})
    assert not os.path.exists("app.py")
    time.sleep(0.3)
    sh("echo mine > later")
    assert cli("undo", "--yes").returncode == 0
    os.remove("later")
    assert snapshot(".") == before


def test_an_undo_cut_short_is_finished_by_the_next(repo, agent, cli):
    sh("mkdir -p d/e; echo 1 > d/e/f; chmod 775 d")
    before = snapshot(repo)
    agent.task("rm -r d")
    script = """if True:
        import os, pathlib
        from tests.store.conftest import Agent
        os.replace = lambda *paths, **directories: os.kill(os.getpid(), 9)
        Agent(pathlib.Path.cwd()).undo()
    """
    subprocess.run([sys.executable, "-c", script], env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])})
    assert os.path.isdir("d/e")
    assert not os.path.exists("d/e/f")
    assert cli("undo", "--yes").returncode == 0
    assert snapshot(repo) == before


class TestTooLarge:
    @pytest.fixture(autouse=True)
    def small_limits(self, repo, monkeypatch):
        monkeypatch.setattr(limits, "FILE_BYTES", 100_000)
        monkeypatch.setattr(limits, "IGNORED_FILES", 10)
        sh("head -c 200000 /dev/urandom > big.bin; echo var > .gitignore")

    def test_it_is_named_beforehand_and_when_it_is_lost(self, agent):
        sh("mkdir -p node_modules var/cache; touch node_modules/{1..20} var/cache/{1..20}; echo rows > var/dev.db")
        assert agent.checkpoints.too_large() == ["big.bin", "node_modules/ (20 files)", "var/cache/ (20 files)"]
        agent.task("echo rm -r big.bin var > ../script; sh ../script")
        report = agent.undo()
        assert "big.bin: too large" in report.describe()
        assert Path("var/dev.db").read_text() == "rows\n"

    @pytest.mark.parametrize("script", ["mkdir d; mv big.bin d/", "chmod 600 big.bin", "cat big.bin big.bin > app.py"])
    def test_what_needs_no_copy_from_before_still_works(self, agent, script):
        before = snapshot(".")
        agent.task(script)
        after = snapshot(".")
        for act, expected in [(agent.undo, before), (agent.redo, after), (agent.undo, before)]:
            assert act().complete
            assert snapshot(".") == expected

    def test_a_file_tools_edit_is_always_covered(self, agent, repo, monkeypatch):
        monkeypatch.setattr(history, "_GARBAGE_BYTES", 0)
        before = snapshot(".")
        assert agent.checkpoints.too_large() == ["big.bin"]
        agent.call("echo > big.bin", [repo / "big.bin"])
        assert agent.undo().complete
        assert snapshot(".") == before

    @pytest.mark.parametrize("line", ["cp big.bin heir; rm big.bin", "gzip < text > heir; rm text"])
    def test_the_only_form_left_is_not_removed(self, agent, line):
        sh("head -c 80000 big.bin | base64 > text")
        agent.task(f"echo '{line}' > ../script; sh ../script; echo small > new")
        report = agent.undo()
        assert (report.lost, list(report.conflicts), report.removed) == ([line.split()[-1]], ["heir"], ["new"])
        assert os.path.exists("heir")

    def test_lost_dependencies_keep_nothing_back(self, agent):
        sh("mkdir node_modules; touch node_modules/{1..20}")
        agent.task("rm -r node_modules; head -c 80000 big.bin > package-lock.json")
        assert agent.undo().removed == ["package-lock.json"]


def test_our_own_state_is_no_part_of_a_workspace_that_holds_it(home, agent_in):
    agent = agent_in(home)
    agent.task("true")
    assert agent.task("echo > new") == ["new"]
    assert agent.undo().removed == ["new"]


def test_disk_use_is_bounded(repo, agent_in, monkeypatch):
    monkeypatch.setattr(history, "KEPT_TASKS", 2)
    monkeypatch.setattr(history, "_GARBAGE_BYTES", 0)
    for _ in range(8):
        (agent := agent_in(repo)).task("head -c 500000 /dev/urandom > data")
        agent.close()
    assert sum(file.stat().st_size for file in state_dir().rglob("*")) < 2_500_000
    assert agent.undo().complete and agent.undo().complete


def test_the_checkpoints_of_an_abandoned_workspace_are_removed(agent):
    (old := history.history_directory("abandoned")).mkdir(parents=True)
    os.utime(old, (0, 0))
    agent.task("true")
    assert not old.exists()


def test_the_command_asks_first_and_says_what_it_did(agent, cli):
    assert cli("undo", "--yes").stdout == "Nothing to undo.\n"
    agent.task("rm app.py; echo > $'new\\e[2J'", prompt="tidy up")
    unconfirmed = cli("undo")
    assert (unconfirmed.returncode, os.path.exists("app.py")) == (2, False)
    assert "restore  app.py" in unconfirmed.stdout and "--yes" in unconfirmed.stderr
    done = cli("undo", "--yes")
    assert (done.returncode, os.path.exists("app.py")) == (0, True)
    assert done.stdout.startswith("Undid: tidy up\n  restored app.py\n  removed  new\\x1b[2J\n")
    sh("echo mine >> app.py")
    assert cli("undo", "--redo", "--yes").returncode == 1


def test_a_save_during_a_line_that_names_its_edits_is_the_users(agent):
    agent.checkpoints.begin_task("session", "a task")
    line = "mkdir -p a/b; echo x > a/b/c; sleep 0; sed -i s/hi/ho/ app.py"
    assert agent.call(line, meanwhile="echo mine | tee -a README.md > notes") == ["a/b/c", "app.py"]
    assert agent.undo().complete
    assert sh("git status -s; test ! -e a") == "M README.md\n?? notes"


@pytest.mark.parametrize(
    "line",
    [
        "echo x >> link",
        "sed -i s/hi/ho/ link",
        "sed -i --follow-symlinks s/hi/ho/ link",
        "sed -i 's/hi/ho/w copy' app.py",
        "echo x >> hard",
        "echo x > linked/new",
        "echo x > linked/../new",
        "cd linked; cd ..; echo x > new",
        "cd missing || true; echo x > app.py",
        "cd missing && echo x > f; echo x > app.py",
        "mkdir new; mv app.py new",
        "mv link moved; echo x > moved",
        "touch d/e/app.py; cp d/e/* .",
        "touch d/e/app.py; cd d/e; for f in *; do echo x > ../../$f; done",
        "mkdir -p new/../other",
        "echo x | tee {a,b}.txt",
    ],
)
def test_a_line_is_undone_whole_however_it_reaches_a_file(agent, repo, line):
    sh("mkdir -p d/e; touch d/e/f; ln -s app.py link; ln -s d/e linked; ln README.md hard")
    before = snapshot(repo)
    assert agent.task(line) or "mkdir" in line
    agent.undo()
    assert snapshot(repo) == before


def test_two_runs_at_once_each_answer_for_the_files_that_they_name(agent, agent_in, repo):
    other, line = agent_in(repo), "echo 1 > first"
    agent.checkpoints.begin_task("one", "a task")
    with agent.checkpoints.recording(None, effects_of("bash", line, Workspace(repo, repo))) as changed:
        sh(f"{line}; echo mine > notes")
        with other.checkpoints.recording() as theirs:
            sh("echo 1 >> first; echo 2 > second")
    assert (theirs, changed) == (["second"], ["first"])


@pytest.mark.parametrize("line", ["echo > big", "cp app.py big", "rm big"])
def test_a_large_file_that_a_line_names_is_kept(agent, repo, monkeypatch, line):
    monkeypatch.setattr(limits, "FILE_BYTES", 100_000)
    sh("seq 50000 > big")
    before = snapshot(repo)
    assert agent.checkpoints.too_large() == ["big"]
    agent.task(line)
    assert agent.undo().complete
    assert snapshot(repo) == before


def test_a_file_in_a_read_only_directory_comes_back(agent, repo):
    sh("mkdir shut; echo old > shut/file; chmod 555 shut")
    before = snapshot(repo)
    agent.task("echo new > shut/file")
    assert agent.undo().complete
    assert snapshot(repo) == before
