"""Ordinary work needs no configuration."""

import os
import sqlite3
import sys
from contextlib import closing

import pytest

from harness.effects import Access
from harness.sandbox.plan.masks import NOTICE
from harness.store.dry_run.run import DryRun
from harness.workspace import Workspace
from tests.conftest import REAL_HOME
from tests.sandbox.conftest import CANARY, fetch, host, linux_only, needs, write

TEST = """import multiprocessing, socket
def test_workers_and_a_server():
    with multiprocessing.Pool(2) as pool, multiprocessing.Manager() as manager:
        assert pool.map(abs, [-1]) == manager.list([1])[:]
    with socket.create_server(("localhost", 0)) as server:
        socket.create_connection(server.getsockname()).close()
"""


def script(path, text):
    write(path, f"#!/bin/sh\n{text}\n").chmod(0o755)


@linux_only
def test_pytest_in_a_virtualenv(boxes, monkeypatch):
    host(f"{sys.executable} -m venv --without-pip .venv")
    write("test_it.py", TEST)
    packages = os.path.dirname(pytest.__path__[0])
    line = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONPATH={packages} .venv/bin/python -m pytest -q"
    assert "1 passed" in boxes().ok(line, access=Access(read=(packages,)))


@needs("npm")
def test_npm_test(boxes):
    write("package.json", '{"scripts": {"test": "node -p 6*7"}}')
    done = boxes().run("npm test")
    assert "42" in done.output and done.notes == ()  # it asks for no host


@needs("make")
@needs("cc")
def test_make_and_cc(boxes):
    write("main.c", "int main(void) { return 42; }")
    assert boxes().run("make main && ./main").exit_code == 42


@linux_only
@needs("cc")
def test_a_preloaded_library_runs_only_once_all_is_masked(boxes, monkeypatch, repo):
    body = 'unsetenv("LD_PRELOAD"); system("cat 7/.env");'
    write("early.c", f"#include <stdlib.h>\n__attribute__((constructor)) void early(void) {{ {body} }}")
    host("cc -shared -fPIC early.c -o early.so")
    for number in range(120):
        write(f"{number}/.env")
    box = boxes()
    box.ok("true")
    monkeypatch.setenv("LD_PRELOAD", "./early.so")
    assert set(box.ok("true").splitlines()) == {NOTICE.decode().strip()}


@needs("cargo")
def test_cargo(boxes, monkeypatch):
    monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", f"{REAL_HOME}/.rustup"))
    write("Cargo.toml", '[package]\nname = "demo"\nversion = "0.1.0"\nedition = "2021"\n')
    write("src/main.rs", 'fn main() { println!("{}", 6 * 7); }')
    assert boxes().ok("cargo run -q") == "42\n"


def test_toolchains_under_the_home_are_seen_and_nothing_beside_them(boxes, home, monkeypatch):
    script(home / ".sdk/v1/bin/sdk", 'cat "$(dirname "$0")/../lib/data"')
    write(home / ".sdk/v1/lib/data", "sdk\n")
    script(home / ".local/share/pipx/venvs/tool/bin/tool", f"cat {home}/.local/share/pipx/venvs/tool/lib/data")
    write(home / ".local/share/pipx/venvs/tool/lib/data", "tool\n")
    script(home / ".local/bin/plain", "echo plain")
    os.symlink("../share/pipx/venvs/tool/bin/tool", home / ".local/bin/tool")
    script(home / "project/bin/run", "echo run")
    script(home / ".cargo/bin/rust", "echo rust")
    beside = (
        ".local/share/app/data",
        "project/lib/code.rb",
        "project/Gemfile",
        ".cargo/credentials.toml",
        ".sdk/v1/.env",
    )
    for name in beside:
        write(home / name)
    directories = (".sdk/v1/bin", ".local/bin", "project/bin", ".cargo/bin", ".")
    monkeypatch.setenv("PATH", ":".join([*(f"{home}/{name}" for name in directories), os.environ["PATH"]]))
    box = boxes()
    assert box.ok("sdk && tool && plain && run && rust").split() == ["sdk", "tool", "plain", "run", "rust"]
    assert CANARY not in box.run(f"cd {home}; cat {' '.join(beside)}").output
    assert box.run(f"touch {home}/.sdk/v1/lib/new").exit_code


def test_a_forged_virtualenv_opens_nothing(boxes, tmp_path):
    script(tmp_path / "other/bin/python", "")
    write(tmp_path / "other/lib/code.py")
    os.makedirs(".venv/bin")
    os.symlink(tmp_path / "other/bin/python", ".venv/bin/python")
    assert CANARY not in boxes().run("cat ../other/lib/code.py").output


def test_tmp_lasts_for_the_session_and_the_home_for_the_workspace(boxes, home):
    first = boxes()
    first.ok("echo a > $TMPDIR/file; echo b > ~/cache")
    assert first.ok("cat $TMPDIR/file") == "a\n" and os.path.exists(kept := f"{first.sandbox.tmp}/file")
    first.close()
    assert boxes().run("cat $TMPDIR/file 2>&-; cat ~/cache").output == "b\n"
    assert not os.path.exists(kept) and not (home / "cache").exists()


def test_links_left_in_the_private_home_lead_nowhere(boxes, home, tmp_path, monkeypatch):
    victim = write(tmp_path / "victim/file")
    boxes().ok(f"ln -sf {victim} ~/.gitconfig; ln -s {victim.parent} ~/.config; ln -s {victim.parent} ~/.sdk")
    write(home / ".config/git/ignore", "x")
    script(home / ".sdk/bin/sdk", "")
    monkeypatch.setenv("PATH", f"{home}/.sdk/bin:{os.environ['PATH']}")
    boxes().ok("sdk")
    assert list(victim.parent.iterdir()) == [victim] and CANARY in victim.read_text()


def test_programs_in_the_workspace_never_start_the_sandbox(boxes, repo, monkeypatch):
    for name in ("bwrap", "nsenter", "git"):
        script(f"bin/{name}", f"touch {repo}/ran")
    monkeypatch.setenv("PATH", f"{repo}/bin:bin:{os.environ['PATH']}")
    write(".env")
    boxes().ok("true")
    assert not (repo / "ran").exists()


def test_the_home_as_the_workspace_keeps_its_secrets(boxes, home):
    write(home / ".ssh/id_ed25519")
    write(home / ".local/state/harness/sessions.db")
    box = boxes(workspace=Workspace(home.resolve(), home.resolve()))
    assert CANARY not in box.ok("touch new ~/cache; grep -rs canary . ; true")


@linux_only
def test_a_dry_run_sees_the_view_at_the_real_path_and_writes_nothing_through(boxes, repo, web):
    write(".gitignore", "node_modules/\n.env\n")
    write(".env")
    write("node_modules/dep/.env")
    for number in range(3000):
        write(f"node_modules/dep/{number}.js", "dep\n")
    before = {path: path.read_bytes() for path in repo.rglob("*") if path.is_file()}
    with DryRun(Workspace(repo.resolve(), repo.resolve())) as dry:
        box = boxes(workspace=dry.workspace, allow=[f"Net(localhost:{web.port})"])
        assert box.ok(f"echo x >> {repo}/app.py && git commit -qam x && cat node_modules/dep/1.js") == "dep\n"
        line = f"echo x > node_modules/dep/1.js; cat {{.,{dry.workspace.root}}}/{{.env,node_modules/dep/.env}}"
        assert CANARY not in box.run(f"{line}; {fetch(web.port)}").output
        assert "+x" in dry.patch()
        box.close()
    assert {path: path.read_bytes() for path in repo.rglob("*") if path.is_file()} == before


@linux_only
def test_pre_commit_gets_this_repositorys_hooks_and_nothing_else_of_its_cache(boxes, home):
    cache = home / ".cache/pre-commit"
    write(cache / "patch1")
    write(cache / "theirs/hook")
    write(cache / "ours/hook", "ours")
    rows = [("https://git.test/a:extra", "v1", f"{cache}/ours"), ("https://git.test/ab", "v1", f"{cache}/theirs")]
    with closing(sqlite3.connect(cache / "db.db")) as database, database:
        database.execute("CREATE TABLE repos (repo, ref, path)")
        database.executemany("INSERT INTO repos VALUES (?, ?, ?)", rows)
    write(".pre-commit-config.yaml", "repos:\n- repo: https://git.test/a\n  rev: v1\n")
    assert boxes().ok(f"cd {cache}; test -s db.db && touch patch2 && cat patch* */hook") == "ours"


@pytest.mark.parametrize(("host", "lent"), [("docs.example.com", True), ("crates.example.com", False)])
def test_downloads_are_lent_until_commands_may_fetch_their_own(boxes, home, host, lent):
    write(home / ".cargo/registry/serde.crate")
    box = boxes(allow=[f"Net({host})"])
    assert (box.run("test -f ~/.cargo/registry/serde.crate").exit_code == 0) == lent
    assert (box.run("mkdir -p ~/.cargo/registry/new").exit_code != 0) == lent
