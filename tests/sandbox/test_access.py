"""What rules, grants and approvals open, and the cures that name them."""

import os
import subprocess
import tomllib

import pytest

from harness.effects import Access, Mode
from harness.errors import ToolError
from tests.sandbox.conftest import CANARY, connect_unix, linux_only, needs, python, write


def test_a_grant_opens_one_file_for_reading_only(boxes, repo):
    write(".env")
    write("api/.env", "other")
    box = boxes()
    done = box.run("cat .env api/.env; echo x >> .env", access=Access(read=(".env",)))
    assert CANARY in done.output and "other" not in done.output and done.exit_code
    assert CANARY not in box.run("cat .env").output


def test_a_grant_opens_one_file_of_a_hidden_directory(boxes):
    write("secrets/a")
    write("secrets/b", "other")
    output = boxes(deny=["Read(secrets/)"]).run("cat secrets/*", access=Access(read=("secrets/a",))).output
    assert CANARY in output and "other" not in output


def test_exceptions_to_a_rule_hold(boxes, repo):
    write(".env.example")
    write("migrations/README.md", "")
    write("migrations/001.sql", "")
    write(".venv/lib/python3/site-packages/certifi/cacert.pem")
    box = boxes(deny=["Read(*.pem)", "Edit(migrations/*)", "Edit(!migrations/README.md)"])
    assert box.ok("cat .env.example .venv/lib/*/*/*/cacert.pem; echo x > migrations/README.md").count(CANARY) == 2
    assert box.run("echo x > migrations/001.sql").exit_code


def test_a_rule_opens_an_outside_directory_but_not_its_secrets(boxes, home):
    write(home / "docs/guide.md", "guide")
    write(home / "docs/deep/.env")
    write(home / "out/.keep", "")
    box = boxes(allow=["Read(~/docs/**)", "Edit(~/out/**)"])
    output = box.run(f"cd {home}; cat docs/guide.md docs/deep/.env; touch docs/new out/new").output
    assert "guide" in output and CANARY not in output
    assert not (home / "docs/new").exists() and (home / "out/new").exists()


@linux_only
def test_approval_opens_the_outside_files_that_the_line_names(boxes, tmp_path):
    write(tmp_path / "other/note.txt", "note\n")
    write(tmp_path / "other/private.txt")
    box = boxes()
    assert box.judged("cat ../other/note.txt").output == "note\n"
    assert box.judged("cat ../other/note.txt", approved=False).exit_code
    assert box.judged("echo more >> ../other/note.txt").exit_code == 0
    assert (tmp_path / "other/note.txt").read_text() == "note\nmore\n"
    assert box.judged("sed -i.bak 1d ../other/note.txt").exit_code == 0
    assert (tmp_path / "other/note.txt").read_text() == "more\n"
    assert box.judged("rm ../other/note.txt").exit_code == 0
    assert not (tmp_path / "other/note.txt").exists() and (tmp_path / "other/private.txt").exists()


@linux_only
def test_approving_a_new_outside_file_does_not_open_its_directory(boxes, home):
    write(home / "private.txt")
    done = boxes().judged("echo hello > ~/new.txt")
    assert "hello" in (home / "new.txt").read_text(), done
    boxes().run("cat ~/private.txt > ~/b.txt; touch ~/c.txt", access=Access(write=(f"{home}/b.txt",)))
    assert (home / "b.txt").read_text() == "" and not (home / "c.txt").exists()


@linux_only
def test_a_background_process_cannot_join_in_an_approved_edit(boxes, home):
    write(home / "notes.txt", "one\n")
    box = boxes()
    box.ok("mkfifo go; (read x < go; echo injected >> ~/notes.txt; echo > go) &")
    box.ok("echo two >> ~/notes.txt; echo > go; read x < go", access=Access(write=(f"{home}/notes.txt",)))
    assert (home / "notes.txt").read_text() == "one\ntwo\n"


def test_approving_a_read_of_the_home_directory_leaves_the_keys_hidden(boxes, home):
    write(home / ".ssh/id_ed25519")
    write(home / "notes.txt", "plain words")
    output = boxes().judged(f"grep -rh . {home}").output
    assert "plain words" in output and CANARY not in output


def test_approving_a_directory_lifts_no_rule_inside_it(boxes, repo):
    write(".env")
    write(".envrc", "original")
    box = boxes()
    assert CANARY not in box.run("cat .env", access=Access(read_unless_denied=(str(repo.parent), str(repo)))).output
    box.run("echo x > .envrc; mkdir .husky; echo x > .husky/pre-commit", access=Access(write=(str(repo),)))
    assert (repo / ".envrc").read_text() == "original" and not (repo / ".husky/pre-commit").exists()


def test_a_planted_link_leads_no_grant_or_approval_outside(boxes, repo, tmp_path):
    other = write(tmp_path / "other/note.txt")
    box = boxes()
    assert "Set aside .env" in box.run(f"ln -s {other} .env; ln -s {other} data.txt").notes[0]
    access = Access(read=(".env", "data.txt"), write=(f"{repo}/data.txt",))
    assert CANARY not in box.run("cat .env data.txt; echo x > data.txt", access=access).output
    assert CANARY in other.read_text()


def test_a_grant_follows_the_users_own_link(boxes, tmp_path):
    os.symlink(write(tmp_path / "shared/.env"), ".env")
    box = boxes()
    assert CANARY in box.ok("cat .env", access=Access(read=(".env",))) and CANARY not in box.run("cat .env").output


@pytest.mark.parametrize("mode", [Mode.DEFAULT, Mode.AUTO])
def test_an_approved_or_allowed_edit_does_not_go_through_a_hard_link(boxes, mode):
    locked = write("migrations/001.sql")
    os.link(locked, "twin.sql")
    boxes(deny=["Edit(migrations/**)"]).judged("echo x > twin.sql", mode=mode)
    assert CANARY in locked.read_text()


def test_yolo_edits_what_would_have_asked(boxes):
    write("package.json")
    assert boxes(ask=["Edit(package.json)"]).judged("echo x > package.json", False, Mode.YOLO).exit_code == 0


def test_an_approved_script_outside_can_be_run(boxes, tmp_path):
    write(tmp_path / "tools/x.sh", "echo ran").chmod(0o755)
    box = boxes()
    assert [box.judged(line).output for line in ("sh ../tools/x.sh", "../tools/x.sh")] == ["ran\n"] * 2


def test_approval_opens_a_guarded_file_for_that_call(boxes, repo):
    write("package.json", "old")
    box = boxes(ask=["Edit(package.json)"])
    done = box.judged("echo new > package.json; echo x > .envrc")
    assert (done.exit_code, done.notes) == (0, ())
    assert box.run("echo x > package.json").exit_code and box.run("echo y > .envrc").exit_code
    assert (repo / "package.json").read_text() == "new\n"


def test_the_users_and_the_gates_own_files_are_not_set_aside(boxes, repo):
    box = boxes()
    box.ok("true")
    write("agent.toml", "")
    box.ok("sleep 100 &")
    box.sandbox.accept([str(write(repo.resolve() / ".envrc", ""))])
    box.ok("true")
    assert (repo / "agent.toml").exists() and (repo / ".envrc").exists()


def test_a_changed_policy_binds_the_next_command(boxes):
    box = boxes()
    box.ok("grep demo README.md")
    box.sandbox.policy = box.policy(deny=["Read(README.md)", "Edit(app.py)"])
    assert box.run("grep demo README.md").exit_code and box.run("echo >> app.py").exit_code and os.path.exists("app.py")
    assert [os.path.basename(path) for path in box.sandbox.denied_files()] == ["README.md"]


def test_too_many_separate_files_are_refused_but_a_directory_is_one(boxes, monkeypatch):
    monkeypatch.setattr("harness.sandbox.plan.restrictions.MOUNT_LIMIT", 10)
    for number in range(20):
        write(f"data/{number}.csv")
    assert boxes(deny=["Read(data/**)"]).run("cat data/1.csv").exit_code
    with pytest.raises(ToolError, match="whole directories"):
        boxes(deny=["Read(*.csv)"]).run("true")


def test_a_server_is_confined_and_keeps_its_streams(boxes):
    write(".env")
    box = boxes()
    argv, env = box.sandbox.server_command(["sh", "-c", "cat - .env"], Access())
    output = subprocess.run(argv, env=env, input="hello", capture_output=True, text=True).stdout
    assert output.startswith("hello") and CANARY not in output


def test_outside_access_runs_unconfined(boxes):
    write(".env")
    assert boxes().ok("cat .env", access=Access(outside=True)) == CANARY + "\n"


@linux_only
@needs("curl")
def test_following_the_cures_gets_a_test_its_settings_and_its_database(boxes, web):
    write(".env", "SECRET_KEY=abc\n")
    write("test.sh", f"set -eu; . ./.env; : $SECRET_KEY; curl -sS localhost:{web.port}")
    box, access, grants = boxes(), Access(), []
    while (done := box.run("cd . && sh test.sh -v", access=access)).exit_code:
        assert done.cures[-1].access.outside and not done.cures[0].access.outside
        access |= done.cures[0].access
        grants += tomllib.loads(done.cures[0].toml)["sandbox"]["grant"]
    command = {"command": "sh test.sh:*"}
    assert grants == [command | {"read": [".env"]}, command | {"net": [f"localhost:{web.port}"]}]


@linux_only
def test_each_kind_of_failure_has_a_cure_that_works(boxes, tmp_path, unix_server, monkeypatch):
    monkeypatch.setenv("NPM_TOKEN", CANARY)
    unix_server(tmp_path / "db.sock")
    write("package.json", "")
    box = boxes(ask=["Edit(package.json)"])
    for line in (
        python('import os; os.environ["NPM_TOKEN"]'),
        f"cat {write(tmp_path / 'data/fixture.csv')}",
        f"{connect_unix(tmp_path / 'db.sock')} 2>&- || {{ echo cannot connect to {tmp_path}/db.sock; false; }}",
        "echo x > package.json",
        "git remote add origin ../x",
    ):
        cure = box.run(line).cures[0]
        done = box.run(line, access=cure.access)
        assert (cure.access.outside, done.exit_code, done.notes) == (False, 0, ()), line


def test_an_ordinary_failure_or_a_deny_rule_has_no_cure(boxes, home):
    write("migrations/001.sql")
    write(".env", "DEBUG_MODE=1")
    write(home / ".ssh/id_ed25519")
    box = boxes(deny=["Edit(migrations/**)"])
    for line in ("false", "cat nothing.txt", "echo x > migrations/001.sql", f"cat {home}/.ssh/id_ed25519"):
        assert box.run(line).cures == (), line
