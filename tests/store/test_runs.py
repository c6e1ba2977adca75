"""The store behind the installed command, with the sandbox."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from harness import api
from harness.sandbox.runner import probe
from harness.store.undo import limits, tasks
from tests.scripted import call
from tests.store.conftest import sh, snapshot


@pytest.fixture
def run(repo, model, cli):
    if problem := probe():
        pytest.skip(problem)

    def run(*replies, flags=(), **options):
        model.script(*replies)
        return cli("run", "do it", "--mode", "auto", *flags, *model.flags, **options)

    return run


def test_a_task_is_undone_around_what_the_user_typed_meanwhile(run, cli):
    def user_types(handler):
        sh("echo '# mine' >> app.py; echo mine > notes")
        handler.reply(call("bash", command="rm README.md dev.db; echo new > new; git add new; git commit -qm new"))

    sh("echo '*.db' > .gitignore; echo rows > dev.db")
    assert run(call("edit", path="app.py", old="hi", new="ho"), user_types).returncode == 0
    assert not Path("dev.db").exists()
    assert "commits remain" in cli("undo", "--yes").stdout
    assert sh("cat README.md app.py dev.db notes; test ! -e new") == "# demo\nprint('hi')\n# mine\nrows\nmine"


def test_what_the_user_saves_while_a_command_runs_is_kept(run, cli):
    os.mkfifo("gate")  # the line waits at it until the user has saved
    user = subprocess.Popen(["sh", "-c", "exec 3> gate; echo mine > notes"])
    try:
        assert run(call("bash", command="echo x > a.txt; cat gate")).returncode == 0
    finally:
        user.kill()
        user.wait()
    assert cli("undo", "--yes").returncode == 0
    assert sh("git status -s") == "?? notes"


def test_a_git_that_the_agent_put_on_the_path_never_runs(run, cli, repo, tmp_path, monkeypatch):
    plant = f"mkdir bin; printf '#!/bin/sh\\ntouch {tmp_path}/ran' > bin/git; chmod +x bin/git"
    monkeypatch.setenv("PATH", f"{repo}/bin:{os.environ['PATH']}")
    assert run(call("bash", command=f"git commit -q --allow-empty -m x; {plant}; echo 2 >> app.py")).returncode == 0
    Path("app.py").write_text("# mine\n" + Path("app.py").read_text())
    assert "+new" in run(call("write", path="new", content="new\n"), flags=["--dry-run"]).stdout
    assert "merged" in cli("undo", "--yes").stdout
    assert not (tmp_path / "ran").exists()


def test_git_comes_back_after_a_script_wipes_it(run, cli):
    sh("git branch side; echo 'find .git -mindepth 1 -delete; true' > wipe.sh")
    before = sh("git show-ref; git status -s")
    run(call("bash", command="sh wipe.sh"))
    assert not Path(".git/refs/heads/side").exists()
    assert cli("undo", "--yes").returncode == 0
    assert sh("git fsck; git show-ref; git status -s") == before


@pytest.mark.parametrize("where", ["repo", "linked"])
def test_a_dry_run_uses_git_and_dependencies_and_changes_nothing(run, model, cli, repo, tmp_path, where):
    sh("git worktree add -q ../linked")
    root = tmp_path / where
    sh("mkdir node_modules; echo borrowed > node_modules/dep; ln -s $PWD/app.py absolute", root)
    before = snapshot(repo, git=True), snapshot(root, git=True)
    done = run(
        call("bash", command="git log --format=%s; cat node_modules/dep; echo junk > node_modules/dep"),
        call("bash", command="echo more >> absolute; git commit -qam more; git log -1 --format=%s"),
        flags=["--dry-run", "--json"],
        cwd=root,
    )
    assert model.tool_results[0].startswith("start\nborrowed")
    assert model.tool_results[1].strip() == "more"
    assert (snapshot(repo, git=True), snapshot(root, git=True)) == before
    assert cli("undo", "--yes", cwd=root).stdout == "Nothing to undo.\n"
    subprocess.run(["git", "apply"], input=json.loads(done.stdout.splitlines()[-1])["patch"].encode(), cwd=root)
    assert (root / "app.py").read_text() == "print('hi')\nmore\n"


@pytest.mark.parametrize("large_tree", [0, 1000])
def test_what_undo_cannot_keep_is_named_before_a_command_runs(repo, model, monkeypatch, large_tree):
    def note(event):
        if event.type == "notice" and "Too large" in event.text:
            named.append((event.text, len(model.requests), Path("app.py").exists()))

    monkeypatch.setattr(limits, "FILE_BYTES", 100_000)
    monkeypatch.setattr(tasks, "LARGE_TREE", large_tree)
    sh("seq 50000 > big; echo rm app.py > script")
    named = []
    model.script(call("bash", command="sh script"), call("bash", command="sh script"))
    if problem := probe():
        pytest.skip(problem)
    api.load(repo).run("do it", mode="auto", host=model.url, model="m", on_event=note)
    assert named == [("Too large for undo to bring back: big.", 0 if large_tree else 1, True)]
