"""Pushing over SSH and signing, with real keys that the test makes."""

import getpass
import os
import shutil
import subprocess
import tempfile

import pytest

from tests.sandbox.conftest import host, linux_only, needs, write

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = [linux_only, needs("ssh-keygen")]


@pytest.fixture
def key(home, repo):
    (home / ".ssh").mkdir()
    host(f"ssh-keygen -q -t ed25519 -N '' -f {home}/.ssh/id_ed25519")
    return home / ".ssh/id_ed25519"


@pytest.fixture
def remote(key, home, tmp_path):
    """The remote `origin`, behind an sshd that talks over a pipe, or else behind a script that needs the key."""
    server = f"{SSHD} -i -f /dev/null -h {key} -o StrictModes=no -o AuthorizedKeysFile={key}.pub -o UsePAM=yes"
    options = f"IdentityFile {key}\nStrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nLogLevel ERROR"
    write(home / ".ssh/config", f"ProxyCommand {server}\n{options}\n")
    host(f"git config --global core.sshCommand 'ssh -F {home}/.ssh/config' && git init -q --bare ../remote.git")
    host(f"git remote add origin {getpass.getuser()}@git.test:{tmp_path}/remote.git")
    if subprocess.run(["git", "ls-remote", "origin"], capture_output=True).returncode:
        write(home / "ssh", f'#!/bin/sh\nfor last; do :; done\ntest -s {key} && exec sh -c "$last"\n').chmod(0o755)
        host(f"git config --global core.sshCommand {home}/ssh")
    return tmp_path / "remote.git"


def hook(name, script):
    write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)


def test_an_approved_push_works_and_sets_its_upstream(boxes, remote):
    box = boxes()
    done = box.judged("git push -u origin main 2>&1 | cat")
    assert done.exit_code == 0 and "main now tracks origin/main" in done.notes[0]
    assert host("git rev-parse main", cwd=remote) == host("git rev-parse @{upstream}")
    assert box.judged("git pull").output == "Already up to date.\n"


def test_a_rule_that_names_the_push_stands_for_approval(boxes, remote):
    assert boxes(allow=["Bash(git push:*)"]).judged("git push origin main", approved=False).exit_code == 0


def test_a_push_that_was_not_approved_goes_nowhere(boxes, remote):
    box = boxes()
    assert box.judged("git push origin main", approved=False).exit_code and box.run("git push origin main").exit_code
    assert host("git branch", cwd=remote) == ""


def test_a_hook_cannot_use_the_key(boxes, remote, key, confined):
    hook("pre-push", f"cat {key}; git push -q --no-verify origin main:stolen; true")
    done = boxes(confined).judged("git push origin main")
    assert done.exit_code == 0 and ("PRIVATE KEY" in done.output) == (not confined)
    assert host("git branch --format='%(refname:short)'", cwd=remote).split() == ["main"] + ["stolen"] * (not confined)


def test_a_script_on_the_same_line_cannot_use_the_key(boxes, remote, confined):
    write("check.sh", "git push -q origin main:stolen; true")
    assert boxes(confined).judged("sh check.sh && git push origin main").exit_code == 0
    assert ("stolen" in host("git branch", cwd=remote)) == (not confined)


def test_an_approved_push_reaches_a_remote_on_this_machine(boxes, tmp_path):
    host("git init -q --bare ../local.git && git remote add origin ../local.git")
    assert boxes().judged("git push origin main").exit_code == 0
    assert "main" in host("git branch", cwd=tmp_path / "local.git")


@pytest.mark.parametrize("url", ["ssh://git@git.test:team/repo", "[::1:repo"])
def test_a_mistyped_remote_does_not_stop_a_push_to_another(boxes, url):
    host(f"git init -q --bare ../local.git && git remote add origin ../local.git && git remote add old '{url}'")
    assert boxes().judged("git push origin main").exit_code == 0


def test_commits_are_signed_with_an_ssh_key_that_hooks_cannot_use(boxes, key, home, confined):
    write(home / "signers", "test@example.com " + key.with_suffix(".pub").read_text())
    settings = {"gpg.format": "ssh", "user.signingKey": key, "commit.gpgSign": "true"}
    for name, value in (settings | {"gpg.ssh.allowedSignersFile": home / "signers"}).items():
        host(f"git config --global {name} {value}")
    hook("pre-commit", "git commit-tree -S -m forged HEAD^{tree} > forged; true")
    done = boxes(confined).judged("git commit --allow-empty -qm signed", approved=False)
    assert done.exit_code == 0, done
    host("git verify-commit HEAD")
    assert bool(host("cat forged")) == (not confined)


@needs("gpg")
def test_commits_are_signed_with_gpg(boxes, monkeypatch):
    with tempfile.TemporaryDirectory() as keyring:  # short, for the sake of the agent's socket
        monkeypatch.setenv("GNUPGHOME", keyring)
        try:
            host("gpg -q --batch --passphrase '' --quick-generate-key 'Test <test@example.com>' ed25519")
            host("git config commit.gpgSign true")
            assert boxes().judged("git commit --allow-empty -qm signed && git tag -sm v1 v1").exit_code == 0
            host("git verify-commit HEAD && git verify-tag v1")
        finally:
            host("gpgconf --kill all")
