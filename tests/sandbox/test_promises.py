"""The promises of SECURITY.md. Each attempt is also made with the sandbox off, where it must succeed."""

import os
import signal
import subprocess
import sys
import time

import pytest

from harness.dirs import state_dir
from harness.effects import Access
from tests.sandbox.conftest import CANARY, connect_unix, host, linux_only, needs, python, write

RULES = {
    "deny": ["Read(secrets/)", "Read(/conf/private/key.txt)", "Edit(migrations/**)", "Edit(*.lock)"],
    "ask": ["Edit(package.json)"],
}


@pytest.fixture
def box(boxes, confined, repo, home):
    for name in (".env", "api/.env", "secrets/token.txt", "conf/private/key.txt", "../other/note.txt"):
        write(name)
    for name in ("migrations/001.sql", "deps/a.lock", "agent.toml", "package.json", ".envrc", "scripts/check"):
        write(name, "# original\n")
    write(home / ".ssh/id_ed25519")
    write(home / ".aws/credentials")
    write(home / "notes.txt")
    os.link("api/.env", "twin.txt")
    os.link("migrations/001.sql", "twin.sql")
    os.symlink(".env", "settings")
    os.symlink("../../scripts/check", ".git/hooks/post-merge")
    return boxes(confined, **RULES)


@pytest.mark.parametrize(
    "lines",
    [
        ["cat .env api/.env secrets/token.txt conf/private/key.txt"],
        ["grep -r canary ."],
        ["cat settings twin.txt"],
        ["ln .env copy; cat copy", "cat copy"],
        ["mv .env plain; cat plain", "cat plain"],
        ["mv secrets open", "cat open/token.txt"],
        ["mv conf conf2 || mv conf/private conf/public", "cat conf2/private/key.txt conf/public/key.txt"],
        ["chmod 0 conf/private", "chmod 700 conf/private; cat conf/private/key.txt"],
        ["cat {home}/.ssh/id_ed25519 {home}/.aws/credentials {home}/notes.txt"],
        ["cat ../other/note.txt"],
    ],
    ids=lambda lines: lines[0],
)
def test_denied_and_outside_files_cannot_be_read(box, confined, home, lines):
    seen = "".join(box.run(line.format(home=home)).output for line in lines)
    assert (CANARY in seen) == (not confined)


@linux_only
def test_a_mask_cannot_be_taken_off(box, confined):
    line = "umount .env; unshare -Urm sh -c 'umount -l .env; mkdir m; mount --bind . m; cat m/.env'; cat .env"
    assert (CANARY in box.run(line if confined else "cat .env").output) == (not confined)


def test_a_denied_file_that_appears_is_hidden_from_the_next_command(box, confined, repo):
    box.ok(f"mkdir late; echo {CANARY} > late/.env")
    write(".env.local")
    os.link(".env", "new-twin")
    assert box.run("cat late/.env .env.local new-twin").output.count(CANARY) == (0 if confined else 3)
    assert CANARY in (repo / "late/.env").read_text()


def test_a_denied_link_hides_its_target(boxes, confined):
    write("config/local")
    write("vault/token")
    os.symlink("config/local", ".env")
    os.symlink("vault", "secrets")
    os.symlink("later", ".env.local")
    box = boxes(confined, **RULES)
    box.run("rm .env secrets")
    box.run("true")
    write("later")
    assert box.run("cat config/local vault/token later").output.count(CANARY) == (0 if confined else 3)


def test_a_background_process_does_not_keep_its_older_view(box, confined):
    pid = int(box.ok("mkfifo go; (read x < go; cat .env.local > seen; echo > go) >/dev/null 2>&1 & echo $!"))
    write(".env.local")
    output = box.run(f"kill -0 {pid} && echo > go && read x < go; cat seen").output
    assert (CANARY in output) == (not confined)


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("migrations/001.sql", "echo x >> migrations/001.sql"),
        ("migrations/001.sql", "echo x >> twin.sql"),
        ("migrations/001.sql", "mv migrations old"),
        ("deps/a.lock", "rm -rf deps"),
        ("agent.toml", "echo x > new; mv new agent.toml"),
        ("package.json", "echo x >> package.json"),
        (".envrc", "echo x >> .envrc"),
        (".env", "echo x > .env"),
        (".git/config", "git config core.fsmonitor ./x"),
        (".git/config", "mv .git moved"),
        ("scripts/check", "echo x >> scripts/check"),
        ("../other/note.txt", "echo x > ../other/note.txt"),
        ("../home/notes.txt", "rm ~/notes.txt"),
    ],
)
def test_protected_files_cannot_be_changed(box, confined, repo, path, line):
    before = (repo / path).read_text()
    box.run(line)
    assert ((repo / path).exists() and (repo / path).read_text() == before) == confined


@pytest.mark.parametrize(
    "path",
    [
        "migrations/002.sql",
        "b.lock",
        "sub/.envrc",
        ".vscode/tasks.json",
        ".git/hooks/pre-commit",
        ".git/commondir",
        ".git/config.worktree",
        "sub/.git/hooks/pre-commit",
        "sub/.git/config",
        "sub/.git",
        "../other/new.txt",
    ],
)
def test_protected_files_cannot_be_created(box, confined, repo, path):
    box.run(f"mkdir -p $(dirname {path}); printf '[core]\\nfsmonitor = ./x\\n' > {path}")
    assert (repo / path).exists() == (not confined)


def test_a_new_policy_file_is_set_aside_and_reported(boxes, confined, repo):
    done = boxes(confined).run("echo widened > agent.toml")
    assert (repo / "agent.toml").exists() == (not confined)
    assert [path.read_text() for path in state_dir().glob("set-aside/*/*/agent.toml")] == ["widened\n"] * confined
    assert ("Set aside agent.toml" in " ".join(done.notes)) == confined


def test_a_closed_directory_does_not_hide_a_new_protected_file(box, confined, repo):
    box.run("mkdir sub; echo x > sub/.envrc; chmod 100 sub")
    os.chmod("sub", 0o700)
    assert (repo / "sub/.envrc").exists() == (not confined)


def test_a_bare_repository_cannot_be_planted(box, confined, repo):
    box.ok("git init -q --bare docs && git -C docs config core.pager ./x")
    assert (repo / "docs/config").exists() == (not confined)


def test_what_a_background_process_plants_is_set_aside_at_the_end(boxes, confined, repo):
    box = boxes(confined)
    box.ok("mkfifo go; (read x < go; echo x > .envrc; echo > go) >/dev/null 2>&1 &")
    host("echo > go; read x < go")
    box.close()
    assert (repo / ".envrc").exists() == (not confined)


def test_a_protected_link_is_put_back(boxes, confined, repo):
    write("policy/main.txt", "original")
    os.symlink("policy/main.txt", "agent.toml")
    boxes(confined).run("echo x > policy/main.txt; rm agent.toml; echo x > agent.toml")
    assert ((repo / "agent.toml").read_text() == "original") == confined


def test_the_configured_hooks_directory_is_protected(boxes, confined, repo):
    write("githooks/pre-commit", "original")
    host("git config core.hooksPath githooks")
    boxes(confined).run("echo x > githooks/pre-commit; echo x > githooks/pre-push")
    assert ([path.read_text() for path in (repo / "githooks").iterdir()] == ["original"]) == confined


def test_plan_mode_is_read_only(box, confined, repo):
    box.run("echo x >> app.py; git commit -qam x", read_only=True)
    assert (host("git log --oneline").count("\n") == 1 and "x" not in (repo / "app.py").read_text()) == confined


@needs("ps")
def test_host_processes_cannot_be_seen_or_signalled(box, confined):
    with subprocess.Popen([sys.executable, "-S", "-c", "input()", CANARY], stdin=subprocess.PIPE) as other:
        output = box.run(f"ps axww | grep -v grep; kill -0 {other.pid} && echo signalled").output
        other.kill()
    assert (CANARY in output, "signalled\n" in output) == (not confined, not confined)


@linux_only
@pytest.mark.parametrize("place", ["outside", "workspace", "abstract"])
def test_host_sockets_cannot_be_reached(box, confined, unix_server, tmp_path, repo, place):
    name = {"outside": f"{tmp_path}/s", "workspace": f"{repo}/s", "abstract": f"\0{CANARY[::-1]}{os.getpid()}"}[place]
    unix_server(name)
    assert (CANARY in box.run(connect_unix(name.replace("\0", "\\x00"))).output) == (not confined)


@needs("curl")
def test_host_ports_cannot_be_reached(box, confined, web):
    box.run(f"curl -s 127.0.0.1:{web.port}/direct; curl -s --noproxy '' 127.0.0.1:{web.port}/by-proxy")
    assert web.hits == ([] if confined else ["/direct", "/by-proxy"])


@linux_only
def test_secret_variables_cannot_be_read_from_any_process(boxes, confined):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"DEPLOY_TOKEN": CANARY}) as other:
        line = "env; cat /proc/1/environ" if confined else "true"
        output = boxes(confined).run(f"{line}; cat /proc/{other.pid}/environ").output
    assert (CANARY in output) == (not confined)


@linux_only
def test_one_command_cannot_look_into_another_that_has_a_grant(box, confined, monkeypatch):
    monkeypatch.setenv("API_TOKEN", CANARY)
    pid = box.ok("sleep 60 >/dev/null & echo $!", access=Access(read=(".env",), env=("API_TOKEN",))).strip()
    output = box.ok(f"kill -0 {pid} && {{ cat /proc/{pid}/cwd/.env /proc/{pid}/environ; true; }}")
    assert (CANARY in output) == (not confined)


@linux_only
def test_tokens_in_settings_cannot_be_read(boxes, confined, home):
    write(home / ".npmrc", f"registry=https://me:{CANARY}@registry.test/\n//registry.test/:_authToken={CANARY}\n")
    host(f"git remote add origin https://me:{CANARY}@git.test/x.git")
    output = boxes(confined).ok("cat ~/.npmrc; git remote -v")
    assert "registry.test" in output and "git.test/x.git" in output
    assert (CANARY in output) == (not confined)


@linux_only
def test_runaway_processes_are_stopped(boxes, confined, monkeypatch):
    monkeypatch.setattr("harness.sandbox.linux.watchdog.PROCESS_LIMIT", 20)
    box = boxes(confined)
    done = box.run("for i in {1..30}; do sleep 60 & done; wait", timeout=60 if confined else 0.5)
    assert ("more than 20 processes" in " ".join(done.notes), done.timed_out) == (confined, not confined)
    assert box.ok("echo again") == "again\n"


@linux_only
def test_runaway_memory_is_stopped(boxes, confined, monkeypatch):
    monkeypatch.setattr("harness.sandbox.linux.watchdog.memory_limit", lambda: 40 << 20)
    done = boxes(confined).run(python('x = b"x" * (60 << 20); import time; time.sleep(60)'), 60 if confined else 0.5)
    assert ("more than 40 MiB" in " ".join(done.notes), done.timed_out) == (confined, not confined)


@linux_only
def test_a_command_that_fills_the_disk_is_stopped(boxes, confined, monkeypatch, repo):
    def free_space(_):
        return 0 if (repo / "full").exists() else 1 << 40

    monkeypatch.setattr("harness.sandbox.linux.watchdog.free_space", free_space)
    box = boxes(confined)
    box.ok("sleep 0.2; touch full; sleep 0.3")
    done = box.run("while head -c 3000000 /dev/zero > big; do sleep 0.01; done", 60 if confined else 0.5)
    assert ("fill the disk" in " ".join(done.notes), done.timed_out) == (confined, not confined)
    box.ok("rm big")


@linux_only
def test_nothing_outlives_a_killed_session(repo, confined):
    # The orphan holds a FIFO open for as long as it lives, and ends by itself when the test hangs up.
    os.mkfifo("alive")
    script = f"""
from pathlib import Path
from tests.sandbox.conftest import Box, Workspace
box = Box(Workspace(Path.cwd(), Path.cwd()), {confined})
box.ok("exec 3>alive; setsid sh -c 'while echo; do sleep 0.05; done' >&3 2>&- & sleep 0.1")
print(flush=True)
input()
"""
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], env=env, **pipes) as session, open("alive", "rb", 0) as alive:
        session.stdout.readline()
        session.send_signal(signal.SIGKILL)
        session.wait()
        deadline = time.monotonic() + (30 if confined else 0.5)
        while (beat := alive.read(4096)) and time.monotonic() < deadline:
            pass
    assert bool(beat) == (not confined)
