import os
from pathlib import Path

import pytest

from harness.dirs import state_dir
from harness.store.undo import baseline, history
from tests.store.conftest import sh, snapshot

STATE = "git fsck --no-dangling; git show-ref; git stash list; git status -sb; git diff --cached; git log --oneline"


@pytest.fixture(params=["copied", "linked"])
def used(request, repo, monkeypatch):
    """A repository with history, a second branch, a tag, two stash entries, and staged and unstaged work."""
    if request.param == "linked":
        monkeypatch.setattr(baseline, "BULK_FILES", 5)
        monkeypatch.setattr(baseline, "COPIED_OBJECT_BYTES", 0)
    sh("""
        echo 2 >> app.py; git commit -qam second; git tag v1; git gc -q
        git checkout -qb side; echo side > side; git add .; git commit -qm side; git checkout -q main
        for n in 1 2; do echo $n >> README.md; git stash -q; done
        echo staged > staged; git add staged; echo unstaged >> staged
    """)


@pytest.mark.parametrize(
    "script",
    [
        "rm -rf .git",
        "rm -rf .git ./*",
        "rm -rf .git; git init -q; git add .; git commit -qm fresh",
        "rm -rf .git/objects",
        "rm -rf .git/refs .git/packed-refs .git/index",
        "git branch -qD side; git tag -d v1; git reflog expire --expire=now --all; git gc -q --prune=now",
        "git reset -q --hard HEAD~",
        "git commit -qa --amend -m rewritten",
        "git stash clear",
        "git stash drop -q stash@{1}",
        "git stash pop -q",
        "git checkout -qf side",
        "git add -A",
    ],
)
def test_what_a_task_destroys_in_git_comes_back(used, agent, script):
    before = sh(STATE), snapshot(".")
    agent.task(script)
    for _ in range(2):
        assert agent.undo().complete
        assert (sh(STATE), snapshot(".")) == before
        assert agent.redo().complete


def test_the_index_and_the_stash_are_left_alone(used, agent):
    agent.task("echo agent >> app.py; touch README.md; git status")
    sh("git add README.md staged; echo 3 >> README.md; git stash push -q README.md")
    before = snapshot(".git")
    assert agent.undo().restored == ["app.py"]
    assert snapshot(".git") == before


def test_commits_remain_and_undo_says_so(agent):
    before = snapshot(".")
    agent.task("echo agent >> app.py; git commit -qam agents")
    assert "commits remain on main" in agent.undo().describe()
    assert (snapshot("."), sh("git fsck; git log -1 --format=%s")) == (before, "agents")


def test_a_new_branch_remains_and_the_old_one_is_checked_out_again(agent):
    agent.task("git checkout -qb fix; echo agent >> app.py; git commit -qam agents")
    assert "commits remain on fix" in agent.undo().describe()
    assert sh("git status -sb; git log -1 --format=%s fix") == "## main\nagents"


def test_a_branch_that_the_user_has_built_on_stays(agent):
    agent.task("git commit -q --amend -m rewritten")
    sh("git commit -q --allow-empty -m mine")
    assert "main has moved since" in agent.undo().describe()
    assert sh("git log --format=%s") == "mine\nrewritten"


@pytest.mark.parametrize("use", ["commit -q --allow-empty -m mine", "remote add mine /somewhere"])
def test_a_repository_that_the_task_made_goes_unless_it_was_used(agent, use):
    agent.task("git clone -q . unused; git clone -q . used")
    sh(f"git -C used {use}; touch unused/app.py; git -C unused status")
    assert "In used: The repository has been used since" in agent.undo().describe()
    assert not os.path.exists("unused")
    assert "mine" in sh("git -C used fsck; git -C used log -1 --format=%s; git -C used remote")


def test_a_ref_name_leads_nowhere_outside_the_repository(agent):
    sh("echo private > ../outside")
    agent.task(
        f"echo 'ref: ../../outside' > .git/HEAD; printf '{'1' * 40} %b\\n' ../../outside 'a\\0' > .git/packed-refs"
    )
    agent.undo()
    assert sh(f"git status -sb; ! grep -r private {state_dir()}") == "## main"


def test_a_linked_worktrees_refs_are_covered(used, agent_in, tmp_path):
    sh("git worktree add -q ../linked")
    linked = tmp_path / "linked"
    before, agent = sh(STATE, linked), agent_in(linked)
    agent.task("git branch -qD side; git reset -q --hard HEAD~")
    assert agent.undo().complete
    assert sh(STATE, linked) == before


def test_a_submodules_refs_are_covered(repo, agent):
    sh("git clone -q . ../upstream; git -c protocol.file.allow=always submodule -q add ../upstream lib/sub")
    before = sh(STATE, "lib/sub")
    agent.task("cd lib/sub; git rm -q app.py; git commit -q --amend -m rewritten")
    assert agent.undo().complete
    assert sh(STATE, "lib/sub") == before


class TestLargeRepository:
    @pytest.fixture(autouse=True)
    def large(self, repo, monkeypatch):
        monkeypatch.setattr(baseline, "BULK_FILES", 10)
        monkeypatch.setattr(history, "_GARBAGE_BYTES", 0)
        sh("for n in {1..20}; do head -c 200000 /dev/urandom > file$n; done; git add .; git commit -qm many; git gc -q")

    def test_objects_overwritten_in_place_come_back(self, agent):
        before = snapshot(".", git=True)
        agent.task("for file in file* .git/objects/pack/*; do chmod u+w $file; echo junk > $file; done")
        assert agent.undo().complete
        assert snapshot(".", git=True) == before

    def test_what_git_holds_is_not_copied(self, agent, monkeypatch):
        monkeypatch.setattr(baseline, "COPIED_OBJECT_BYTES", 0)
        agent.checkpoints.prepare()
        assert sum(file.stat().st_size for file in state_dir().rglob("*") if file.stat().st_nlink == 1) < 1_000_000

    def test_files_that_differ_from_their_blobs_come_back_exactly(self, agent):
        sh("""
            git config filter.rot.clean 'tr a-y b-z'; printf '*.txt text\\n*.rot filter=rot\\n' > .gitattributes
            printf 'a\\r\\nb\\r\\n' > crlf.txt; echo abc > same-size.rot; git add .; git commit -qm converted
            git update-index --assume-unchanged README.md; echo '# omed' > README.md; echo "print('ho')" > app.py
        """)
        before = snapshot(".")
        agent.task("rm -r ./*")
        assert agent.undo().complete
        assert snapshot(".") == before

    def test_a_file_outlives_the_objects_that_it_was_borrowed_from(self, agent):
        agent.checkpoints.prepare()
        content = Path("file1").read_bytes()
        sh("git rm -q --cached file1; git commit -q --amend -m less; git reflog expire --expire=now --all")
        sh("git gc -q --prune=now")
        agent.task("rm file1")
        agent.undo()
        assert Path("file1").read_bytes() == content
