import pytest

from harness.git import git, git_directories
from tests.store.conftest import sh


@pytest.fixture
def ran(repo, tmp_path):
    """The file that appears if git runs any of the programs that this repository and its submodule configure."""
    program, mark = tmp_path / "program", tmp_path / "ran"
    program.write_text(f'#!/bin/sh\necho "$@" >> {mark}\n')
    program.chmod(0o755)
    sh(f"""
        git init -q sub; echo 1 > sub/file; git -C sub add .; git -C sub commit -qm sub
        git submodule -q add ./sub sub; git commit -qm sub; echo more >> app.py; git commit -qam more
        git config submodule.sub.ignore none
        echo '* filter=Odd.name diff=x' > .git/info/attributes; echo '* filter=inner' > sub/.git/info/attributes
        for key in core.fsmonitor core.pager diff.external diff.x.textconv diff.x.command \\
                filter.Odd.name.clean filter.Odd.name.smudge; do git config $key {program}; done
        git config filter.Odd.name.required true; git -C sub config filter.inner.clean {program}
        cp {program} .git/hooks/post-index-change; cp {program} .git/hooks/reference-transaction
        echo 2 > sub/file; echo '# omed' > README.md; touch app.py
    """)
    return mark


@pytest.mark.parametrize(
    "line",
    ["status -s", "diff", "diff HEAD~", "log -p", "show HEAD", "ls-files -m", "-c a.b=c diff-files -p", "tag v1"],
)
def test_no_configured_program_runs_and_the_index_is_untouched(repo, ran, line):
    index = (repo / ".git/index").read_bytes()
    done = git(repo, *line.split())
    assert done.returncode == 0, done.stderr
    assert not ran.exists()
    assert (repo / ".git/index").read_bytes() == index
    sh(f"git {line.replace('v1', 'v2')} || true")
    assert ran.exists()


def test_gits_variables_do_not_lead_to_another_repository(repo, monkeypatch):
    monkeypatch.setenv("GIT_DIR", "/nowhere")
    assert git(repo, "ls-files").stdout == b"README.md\napp.py\n"


def test_git_directories(repo, tmp_path):
    sh("git worktree add -q ../linked")
    assert git_directories(repo) == (repo / ".git", repo / ".git")
    assert git_directories(tmp_path / "linked") == (repo / ".git/worktrees/linked", repo / ".git")
    assert git_directories(tmp_path) is None
