"""The user goes on working while a command's processes, or a server's, live in the background."""

import os
import subprocess
import time

import pytest

from harness.effects import Access
from tests.sandbox.conftest import CANARY, host, linux_only, write

pytestmark = linux_only
RULES = {"deny": ["Edit(*.lock)", "Edit(migrations/**)", "Read(/conf/key)"]}
SERVANT = 'while read -r line < ask; do eval "$line" > said 2>&1; echo > done; done'


@pytest.fixture(params=["command", "server"])
def box(request, boxes):
    """Has a process that runs each line that is written to `ask`."""
    write("a.lock", "")
    write(".env", "")
    host("mkfifo ask done")
    box = boxes(**RULES)
    if request.param == "command":
        box.ok(f"({SERVANT}) &")
        yield box
        return
    argv, env = box.sandbox.server_command(["bash", "-c", SERVANT], Access())
    with subprocess.Popen(argv, env=env):
        in_the_background("true")
        yield box
        box.close()


def in_the_background(line):
    host(f"echo '{line}' > ask; read x < done")


def let_it_rest(box):
    while not box.sandbox._confinement.oversight._rests.users_own([str(write("probe"))]):
        time.sleep(0.05)


def test_what_the_user_makes_or_saves_stays_and_binds_the_process(box, repo):
    let_it_rest(box)
    names = ["b.lock", ".envrc", "migrations/001.sql", "conf/key", "a.lock", ".env"]
    for name in names:
        os.renames(write("draft"), name)
    host("git config user.note x")
    assert box.run("true").notes == ()
    in_the_background(f"cat .env conf/key; tee {' '.join(names)} .git/config < app.py; mv conf open; git add -A")
    assert "Read-only" in (said := (repo / "said").read_text()) and CANARY not in said
    assert {(repo / name).read_text() for name in names} == {CANARY + "\n"}
    assert host("git config user.note") == "x\n" and "conf/key" not in host("git ls-files")


@pytest.mark.parametrize("line", ["echo x > b.lock", "mv early b.lock", "mv folder migrations"])
def test_what_the_process_makes_between_rests_is_set_aside(box, repo, line):
    box.ok("echo x > early; mkdir folder; echo x > folder/001.sql")
    let_it_rest(box)
    in_the_background(line)
    let_it_rest(box)
    assert "Set aside" in " ".join(box.sandbox.review())
    assert not (repo / "b.lock").exists() and not (repo / "migrations/001.sql").exists()


def test_noting_an_upstream_does_not_unlock_the_config(box):
    assert box.judged("git branch --track other").exit_code == 0
    in_the_background("git config core.pager x")
    assert "branch.other.remote" in (settings := host("git config -l")) and "core.pager" not in settings
