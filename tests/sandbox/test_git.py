"""Git works in the sandbox, and takes no notice of the masks."""

import os
import shutil

import pytest

from harness.workspace import Workspace
from tests.sandbox.conftest import CANARY, host, linux_only, write

DENY = ["Read(secrets/)", "Read(*.pem)", "Edit(migrations/**)"]
TRACKED = ("certs/a b[1].pem", "secrets/token.txt", "secrets/deep/key", "empty.pem")


@pytest.fixture(params=["just committed", "long ago", "edited since"])
def box(request, boxes):
    for name in TRACKED:
        write(name, "" if name == "empty.pem" else CANARY)
        if request.param != "just committed":
            os.utime(name, (1e9, 1e9))
    write("migrations/001.sql", "select 1;\n")
    write(".gitattributes", "* text=auto\n")
    host("git add . && git commit -qm secrets")
    if request.param == "edited since":
        write(TRACKED[0], CANARY * 2)
    write(".env")
    write("secrets/untracked")
    return boxes(deny=DENY)


@linux_only
def test_masks_are_never_noticed_staged_or_committed(box, repo):
    before = {name: (repo / name).read_text() for name in (*TRACKED, ".env")}
    host_status = host("git status --porcelain")
    assert box.ok("git status --porcelain; git diff") == ""
    box.ok("echo 1 >> app.py && echo new > new.txt && git stash -qu && git stash pop -q")
    box.ok("git add -A && git commit -qm one && echo 2 >> app.py && git commit -qam two")
    box.ok("echo 3 >> app.py && git reset -q --hard && git checkout -qb side HEAD~1 && git checkout -q main")
    assert box.run("git add -f .env").exit_code
    assert host("git diff --name-only HEAD~2 HEAD").split() == ["app.py", "new.txt"]
    assert {name: (repo / name).read_text() for name in before} == before
    assert host("git status --porcelain") == host_status


def test_masks_leave_no_litter(box, repo):
    before = sorted(repo.rglob("*"))
    box.ok("true")
    box.close()
    assert sorted(repo.rglob("*")) == before


def test_files_move_freely_around_a_masked_one(boxes):
    write("src/.env")
    write("src/a.py", "")
    host("git add src/a.py")
    boxes().ok("mkdir lib && git mv src/a.py lib/ && ln lib/a.py src/b.py")


def test_a_commit_has_the_users_identity_ignores_and_hooks(boxes, home):
    write(home / ".config/git/ignore", "*.swp\n")
    write(".git/hooks/pre-commit", "#!/bin/sh\necho hooked\n").chmod(0o755)
    assert "hooked" in boxes().ok("touch a.swp b.txt && git add -A && git commit -qm x")
    assert host("git show --format=%ae --name-only").split() == ["test@example.com", "b.txt"]


def test_the_users_global_hooks_run(boxes, home):
    write(home / ".hooks/pre-commit", "#!/bin/sh\necho scanned\n").chmod(0o755)
    host("git config --global core.hooksPath '~/.hooks'")
    assert "scanned" in boxes().ok("git commit -q --allow-empty -m x")


def test_a_linked_worktree_works_and_shows_nothing_of_the_main_one(boxes, repo, tmp_path):
    host("git worktree add -q ../linked")
    write("private.txt")
    linked = (tmp_path / "linked").resolve()
    write(linked / ".env")
    box = boxes(workspace=Workspace(linked, linked))
    box.ok("echo x >> app.py && git stash -q && git stash pop -q && git add -A && git commit -qm linked")
    assert host("git show --format=%s --name-only linked").split() == ["linked", "app.py"]
    planting = f"echo x > {repo}/.git/hooks/pre-push; echo x > {repo}/.git/worktrees/linked/config.worktree"
    assert CANARY not in box.run(f"cat {repo}/private.txt; {planting}; echo x > .git; git config a.b c").output
    assert host("git status --porcelain", cwd=linked) == "?? .env\n" and "a.b" not in host("git config -l")
    assert not (repo / ".git/hooks/pre-push").exists()


def test_a_git_file_cannot_borrow_another_project(boxes, repo, tmp_path):
    plain = write(tmp_path / "plain/.git", f"gitdir: {repo}/.git\n").parent.resolve()
    assert boxes(workspace=Workspace(plain, plain)).run("git log").exit_code


def test_repositories_that_a_command_makes_are_its_own(boxes, repo):
    box = boxes()
    done = box.run("git clone -q . copy && git init -q fresh && git worktree add -q inner")
    assert (done.exit_code, done.notes) == (0, ())
    box.ok("git -C copy pull -q && git -C inner status && rm -rf copy fresh")


def test_git_init_works_outside_git(boxes):
    shutil.rmtree(".git")
    write(".env")
    box = boxes()
    assert box.run("git init -q && git add -A").notes == ()
    box.ok("git add -A && git commit -qm first")
    assert host("git ls-files").split() == ["README.md", "app.py"]


def test_a_submodule_is_protected_and_its_masks_go_unnoticed(boxes, repo):
    write("key.pem")
    host("git add . && git commit -qm key && git clone -q . ../library")
    host("git -c protocol.file.allow=always submodule add -q ../library && git commit -qm library")
    box = boxes(deny=DENY)
    assert box.ok("git status --porcelain && git -C library status --porcelain") == ""
    assert box.run("git -C library config core.pager x").exit_code


@linux_only
@pytest.mark.parametrize("denied", [[], [".env"]], ids=["no mask", "mask"])
def test_stash_and_clean_leave_the_users_protected_files_in_place(boxes, repo, denied):
    write("agent.toml", "# committed\n")
    os.utime(write("migrations/001.sql", "# the same size.\n"), (1e9, 1e9))
    write("migrations/000.sql", "# only touched\n")
    host("git add . && git commit -qm protected && touch -t 202001010000 migrations/000.sql")
    theirs = ["agent.toml", "migrations/001.sql", "migrations/002.sql", ".envrc", ".vscode/settings.json", *denied]
    for name in theirs:
        write(name, "# the user's own\n")
    box = boxes(deny=DENY)
    for line in (
        "echo x >> app.py && touch new && git stash -qu",
        "test ! -e new && git stash pop -q",
        "git clean -fdq",
    ):
        done = box.judged(line)
        assert (done.exit_code, done.output) == (0, "")
    assert "x" in (repo / "app.py").read_text() and not (repo / "new").exists()
    assert {(repo / name).read_text() for name in theirs} == {"# the user's own\n"}
    assert ".envrc" in box.ok("git status --short")


@pytest.fixture
def origin(repo):
    host("git clone -q --bare . ../origin.git && git -C ../origin.git branch feature")
    host(f"git remote add origin https://me:{CANARY}@git.test/x")
    host("git fetch -q ../origin.git 'refs/heads/*:refs/remotes/origin/*'")


@linux_only
def test_branches_are_tracked_renamed_and_deleted(boxes, repo, origin):
    write(".env")
    before, box = (repo / ".git/config").read_text(), boxes()
    steps = {
        "git checkout -q feature": "branch.feature.remote=origin branch.feature.merge=refs/heads/feature",
        "git branch -m other": "branch.other.remote=origin branch.other.merge=refs/heads/feature",
        "git switch -q main && git branch -qd other": "",
    }
    for line, settings in steps.items():
        done = box.judged(line)
        assert (done.exit_code, done.output, done.notes) == (0, "", ())
        assert {each for each in host("git config -l").split() if each.startswith("branch.")} == set(settings.split())
    assert (repo / ".git/config").read_text() == before


@linux_only
@pytest.mark.parametrize("change", ["core.pager x", "branch.main.remote ../x", "--unset remote.origin.url"])
def test_a_branch_command_opens_no_other_setting(boxes, repo, origin, change):
    before = (repo / ".git/config").read_text()
    done = boxes().judged(f"git branch && cat .git/confi? && git config {change}", approved=False)
    assert (repo / ".git/config").read_text() == before
    assert "Only the branches'" in done.notes[0] and CANARY not in done.output


@linux_only
def test_a_checkout_that_a_rule_leaves_half_done_is_explained(boxes):
    write("migrations/001.sql")
    host("git add . && git commit -qm migration")
    assert "Do not commit them" in boxes(deny=DENY).judged("git checkout -q HEAD~1").notes[0]


@linux_only
def test_many_files_stay_hidden_where_mounts_cannot_be_added_later(boxes, monkeypatch):
    monkeypatch.setattr("harness.sandbox.linux.covers._OPEN_TREE", -1)
    for number in range(20):
        write(f"{number}/.env")
    assert CANARY not in boxes().ok("cat */.env")


@linux_only
def test_more_restricted_files_than_bubblewrap_can_mount(boxes, repo):
    for number in range(3100):
        write(f"p{number % 50}/{number}.{'snap' if number % 10 else 'pem'}")
    write("p1/plain", "")
    host("git add . && git commit -qm many")
    box = boxes(deny=["Edit(*.snap)", "Read(*.pem)"], workspace=Workspace(repo.resolve(), repo.resolve() / "p1"))
    output = box.run(
        "cat ../*/*.pem; echo x >> 1.snap; rm 51.snap; mv ../p2 ../q; ln plain ../p3/; git status -s"
    ).output
    assert CANARY not in output and output.endswith("\n?? ../p3/plain\n")
    assert host("git status --short") == "?? p3/plain\n"
