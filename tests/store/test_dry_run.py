import errno
import fcntl
import os
import random
import shutil
import subprocess
import sys

import pytest

from harness import tree
from harness.config.load import load_config
from harness.dirs import cache_dir, state_dir
from harness.errors import UsageError
from harness.policy.decide import Policy
from harness.store.dry_run import copier, view
from harness.store.dry_run import run as run_module
from harness.store.dry_run.run import DryRun
from harness.workspace import Workspace
from tests.store.conftest import sh, snapshot
from tests.store.test_tree import scramble


def dry_run(root):
    return DryRun(Workspace(root, root))


def apply(patch, root):
    subprocess.run(["git", "apply", "--allow-empty"], input=patch.encode(), cwd=root, check=True)


def as_git_sees(root):
    return {path: (mode & 0o170100, data) for path, (mode, data) in snapshot(root).items() if data is not None}


@pytest.mark.parametrize("in_git", [True, False])
def test_the_patch_does_to_the_real_tree_what_was_done_to_the_view(repo, in_git):
    sh(r"""
        echo uncommitted >> app.py; printf 'a\r\nb\r\n' > crlf; printf 'caf\xe9\n' > latin1; printf '\0\1' > binary
        mkdir d; echo 1 > d/f; echo 1 > f; ln -s app.py link; printf 'no end' > open
    """)
    if not in_git:
        sh("rm -rf .git")
    before = snapshot(repo, git=True)
    with dry_run(repo) as run:
        assert run.patch() == ""
        sh(
            r"""
            echo more >> app.py; rm README.md; printf 'a\r\nc\r\n' > crlf; printf 'th\xe9\n' >> latin1; chmod +x open
            printf '\2' >> binary; rm -r d f; printf '\0' > d; mkdir f; echo 2 > f/g; ln -sf crlf link; : > empty
            echo odd > $'odd "name\xff\n'; echo é > 'é b'; printf ' still' >> open
            """,
            run.workspace.root,
        )
        patch, expected = run.patch(), as_git_sees(run.workspace.root)
    assert snapshot(repo, git=True) == before
    assert not run.workspace.root.exists()
    apply(patch, repo)
    assert as_git_sees(repo) == expected


def test_random_changes_make_patches_that_apply(repo, monkeypatch):
    chance = random.Random(1)
    for _ in range(25):
        with dry_run(repo) as run, monkeypatch.context() as inside:
            inside.chdir(run.workspace.root)
            for _ in range(25):
                scramble(chance)
            patch, expected = run.patch(), as_git_sees(".")
        apply(patch, repo)
        assert as_git_sees(repo) == expected


def test_litter_and_excluded_files_stay_out_of_the_patch(repo):
    sh("printf '*.log\\n*.db\\n' > .gitignore; echo local > .git/info/exclude; echo 1 > dev.db; echo 1 > kept.log")
    sh("git add -f kept.log; mkdir new; echo 1 > new/other.db; echo 1 > new/code")
    with dry_run(repo) as run:
        script = "mkdir __pycache__; echo 2 | tee __pycache__/a.pyc a.log *.db new/*.db local kept.log .env"
        sh(script, run.workspace.root)
        patch = run.patch(lambda path: path == ".env")
    assert [line for line in patch.splitlines() if line.startswith("diff")] == ["diff --git a/kept.log b/kept.log"]


def test_the_users_edits_meanwhile_are_not_in_the_patch(repo):
    with dry_run(repo) as run:
        sh("echo user >> app.py; echo user > new")
        sh("echo agent >> app.py", run.workspace.root)
        assert "user" not in run.patch()


def test_dependencies_and_large_ignored_paths_are_borrowed(repo, monkeypatch):
    monkeypatch.setattr(view, "BORROW_FILES", 3)
    monkeypatch.setattr(view, "BORROW_BYTES", 1000)
    sh("""
        mkdir -p web/node_modules/x env/bin target small
        touch {web,small}/a web/node_modules/x/y env/pyvenv.cfg target/{1..5}
        printf 'env\\ntarget\\nsmall\\n*.bin\\n' > .gitignore; head -c 2000 /dev/zero | tee model.bin > tracked
    """)
    with dry_run(repo) as run:
        assert run.workspace.borrowed == ("env", "model.bin", "target", "web/node_modules")
        copied = {path for path, (_, data) in snapshot(run.workspace.root).items() if data}
        assert copied == {".gitignore", "README.md", "app.py", "tracked"}
        assert (run.workspace.root / "small/a").exists()
        assert run.patch() == ""


def test_no_link_leads_back_to_the_real_tree(repo, tmp_path):
    sh("ln -s $PWD/app.py absolute; ln -s ../repo/app.py around; ln -s $PWD ../alias; ln -s ../alias/app.py aliased")
    sh("echo shared > ../shared; ln -s ../shared out; ln app.py hard")
    before = snapshot(repo)
    with dry_run(repo) as run:
        seen = sh("for f in absolute around aliased hard; do echo $f >> $f; done; cat out app.py", run.workspace.root)
        assert seen.split() == ["shared", "print('hi')", "absolute", "around", "aliased", "hard"]
    assert snapshot(repo) == before


@pytest.mark.parametrize("where", ["repo", "linked", "repo/sub"])
def test_git_works_in_the_view_and_changes_nothing_real(repo, tmp_path, where):
    sh("""
        git clone -q . ../upstream; git -c protocol.file.allow=always submodule -q add ../upstream sub
        git commit -qm sub; git gc -q; git worktree add -q ../linked
    """)
    root, look = tmp_path / where, "git status -sb; git log --oneline; git submodule status"
    sh("echo staged >> app.py; git add app.py", root)
    expected, before = sh(look, root), (snapshot(repo, git=True), snapshot(root, git=True))
    with dry_run(root) as run:
        assert sh(look, run.workspace.root) == expected
        work = "echo more >> app.py; git stash -q; git stash pop -q; git commit -qam more; git branch x; git gc -q"
        sh(f"{work}; git fsck; git submodule foreach '{work}'", run.workspace.root)
        assert "+more" in run.patch()
    assert (snapshot(repo, git=True), snapshot(root, git=True)) == before


def test_a_pointer_to_another_projects_repository_is_not_followed(repo):
    sh("git init -q ../other; mkdir sub; echo 'gitdir: ../../other/.git' > sub/.git")
    with dry_run(repo) as run:
        assert os.listdir(run.workspace.root / "sub") == []


def test_a_killed_runs_view_is_swept_and_a_live_one_is_not(repo):
    script = "import os, harness.store.dry_run.run as d, harness.workspace as w\n"
    script += "with d.DryRun(w.find_workspace()) as r: os.chmod(r.workspace.root, 0o500); os.kill(os.getpid(), 9)"
    with dry_run(repo) as live:
        subprocess.run([sys.executable, "-c", script])
        assert len(os.listdir(cache_dir() / "dry-runs")) == 2
        with dry_run(repo):
            assert (live.workspace.root / "app.py").exists()
    assert os.listdir(cache_dir() / "dry-runs") == []


def test_a_task_in_a_view_is_undone_and_its_checkpoints_go_with_it(either_way, repo):
    sh("mkdir d; seq 400000 > d/large; ln -s $PWD/app.py link; git branch side; echo a.db | tee .gitignore > a.db")
    with dry_run(repo) as run:
        root, before = run.workspace.root, snapshot(run.workspace.root)
        with run.checkpoints.recording() as changed:
            sh("echo more >> app.py; rm -r d link a.db; touch README.md new; git branch -qD side", root)
        with run.checkpoints.recording([f"{root}/.gitignore"]):
            sh("echo > .gitignore", root)
        assert changed == ["a.db", "app.py", "d/large", "link", "new"]
        assert "+more" in run.checkpoints.diff()
        assert run.checkpoints.undo().complete
        assert (snapshot(root), run.patch(), sh("git branch --list side", root)) == (before, "", "side")
    assert list(state_dir().glob("*")) == []


@pytest.mark.parametrize("setting", ["echo '*.bat eol=crlf' > .gitattributes", "git config core.autocrlf true", "true"])
def test_the_patch_applies_where_git_converts_line_ends(repo, setting):
    sh(setting + r"; printf 'a\r\nb\r\n' > utf8.bat; printf 'a\r\n\xe9\r\n' | tee gone.bat > latin1.bat")
    with dry_run(repo) as run:
        sh("rm gone.bat; sed -i s/a/c/ *.bat", run.workspace.root)
        patch, expected = run.patch(), as_git_sees(run.workspace.root)
    apply(patch, repo)
    assert as_git_sees(repo) == expected


def test_a_virtualenv_is_known_by_what_it_holds_and_not_by_its_name(repo):
    sh("mkdir -p lib/venv tools/bin; touch lib/venv/old.py tools/pyvenv.cfg")
    with dry_run(repo) as run:
        assert run.workspace.borrowed == ("tools",)
        sh("echo 1 | tee lib/venv/{old,new}.py; mkdir -p fresh/bin; touch fresh/pyvenv.cfg", run.workspace.root)
        names = [line.rpartition(" b/")[2] for line in run.patch().splitlines() if line.startswith("diff")]
    assert names == ["lib/venv/new.py", "lib/venv/old.py"]


def test_a_runaway_nest_of_directories_neither_stops_the_patch_nor_stays(repo):
    nest = "import os\nfor _ in range({}): os.mkdir('d'); os.chdir('d')"
    try:
        subprocess.run([sys.executable, "-c", nest.format(600)], check=True)
        with dry_run(repo) as run:
            sh("mkdir new; echo more >> app.py", run.workspace.root)
            subprocess.run([sys.executable, "-c", nest.format(2100)], cwd=run.workspace.root / "new", check=True)
            assert "+more" in run.patch()
    finally:
        sh("rm -rf d")
    assert os.listdir(cache_dir() / "dry-runs") == []


def test_a_file_made_unreadable_can_be_judged_and_goes_in(repo):
    with dry_run(repo) as run:
        sh("echo more >> app.py; chmod 0 app.py", run.workspace.root)
        assert "+more" in run.patch(lambda path: "secret" in (run.workspace.root / path).read_text())


def test_what_the_rules_guard_in_a_borrowed_directory_is_there_to_be_judged(repo):
    sh("mkdir -p node_modules/x")
    sh("echo KEY=1 | tee .env > index.js; ln -s .env link; ln -s index.js ok", repo / "node_modules/x")
    workspace = Workspace(repo, repo)
    with DryRun(workspace, Policy(workspace, load_config(workspace))) as run:
        assert sh("ls -A; cat link", run.workspace.root / "node_modules/x").split() == [".env", "link", "KEY=1"]
        assert run.patch() == ""


def test_a_view_that_several_processes_copied_is_whole(repo, monkeypatch):
    monkeypatch.setattr(copier, "FILES_A_PROCESS", 1)
    monkeypatch.setattr(os, "cpu_count", lambda: 3)
    sh("for n in {1..9}; do mkdir d$n; seq $n > d$n/f; done; seq 400000 > d8/large; ln d1/f d9/same; chmod 555 d5")
    with dry_run(repo) as run:
        assert snapshot(run.workspace.root) == snapshot(repo)
        sh("for file in d*/f d8/large; do echo more >> $file; done", run.workspace.root)
        patch, expected = run.patch(), as_git_sees(run.workspace.root)
    assert expected["d9/same"][1] == b"1\nmore\n"
    sh("chmod 755 d5")
    apply(patch, repo)
    assert as_git_sees(repo) == expected


def test_a_copying_process_that_fails_stops_the_run(repo, monkeypatch):
    def utime(*args, parent=os.getpid(), **options):  # noqa: B008
        if os.getpid() != parent:
            raise OSError(errno.ENOSPC, "")

    monkeypatch.setattr(copier, "FILES_A_PROCESS", 1)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setattr(os, "utime", utime)
    with pytest.raises(OSError, match="No space left"), dry_run(repo):
        pass
    assert os.listdir(cache_dir() / "dry-runs") == []


def test_a_large_view_is_announced_and_removed_in_the_background(repo, monkeypatch):
    monkeypatch.setattr(run_module, "LARGE_VIEW", 0)
    told = []
    with DryRun(Workspace(repo, repo), notify=told.append) as run:
        assert told == ["Copying 2 files and folders for the dry run."]
        scratch = os.open(run.workspace.root.parents[1], os.O_RDONLY)
    fcntl.flock(scratch, fcntl.LOCK_EX)  # held by the remover until it is done
    os.close(scratch)
    assert os.listdir(cache_dir() / "dry-runs") == []


def test_too_many_files_or_too_little_room_is_refused(repo, monkeypatch):
    with monkeypatch.context() as few:
        few.setattr(view, "MOST_ENTRIES", 1)
        with pytest.raises(UsageError, match="at most 1 files"), dry_run(repo):
            pass
    with open("sparse", "wb") as file:
        file.truncate(shutil.disk_usage(repo).free)
    with pytest.raises(UsageError, match="XDG_CACHE_HOME"), dry_run(repo):
        pass
    os.remove("sparse")
    assert os.listdir(cache_dir() / "dry-runs") == []


@pytest.mark.parametrize(
    "script",
    [
        "ln app.py second; echo more >> second; rm second",
        "mv d moved; mkdir d; mv moved/f d/g",
        "mv d real; ln -s real d",
        "mkdir shut; echo 1 > shut/new; echo 2 > d/f; chmod 0 shut d",
        "rm d/f; mkfifo d/f",
        "ln -sf d/f absolute",
    ],
)
def test_the_patch_misses_nothing_in_a_watched_view(repo, monkeypatch, script):
    monkeypatch.setattr(tree, "WATCH_ABOVE", 0)
    monkeypatch.setattr(tree, "SWEEP_UP_TO", 0)
    sh("mkdir d; echo 1 > d/f; ln -s $PWD/README.md absolute")
    with dry_run(repo) as run:
        sh(f"ln -sf app.py absolute; {script}", run.workspace.root)
        patch, expected = run.patch(), as_git_sees(run.workspace.root)
    apply(patch, repo)
    assert as_git_sees(repo) == expected


def test_a_rewritten_link_that_is_only_touched_is_no_change(repo):
    sh("ln -s $PWD/app.py absolute")
    with dry_run(repo) as run:
        sh("touch -h absolute app.py", run.workspace.root)
        assert run.patch() == ""


@pytest.mark.parametrize(
    "make", ["touch .git/brief", "mkdir .git/brief", "ln -s HEAD .git/brief", "ln -s app.py brief"]
)
def test_what_goes_away_while_the_view_is_made_is_left_out(repo, monkeypatch, make):
    sh(make)
    brief, scandir = repo / make.split()[-1], os.scandir

    def list_then_remove(directory):
        if os.path.normpath(directory) != str(brief.parent) or not os.path.lexists(brief):
            return scandir(directory)
        entries = list(scandir(directory))
        for entry in entries:
            entry.stat(follow_symlinks=False)  # which the entry remembers
        sh(f"rm -r {brief}")
        return entries

    monkeypatch.setattr(os, "scandir", list_then_remove)
    with dry_run(repo) as run:
        assert not os.path.lexists(brief)
        assert (sh("git status --short", run.workspace.root), run.patch()) == ("", "")
