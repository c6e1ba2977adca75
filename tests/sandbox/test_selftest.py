import os
import shutil

import pytest

from harness.sandbox import selftest
from harness.sandbox.mounts import Kind, Mount, Plan, by_path, same
from harness.sandbox.runner import probe
from harness.sandbox.seatbelt import listening_ports, profile
from tests.sandbox.conftest import linux_only, write


def put_first_on_path(monkeypatch, tmp_path, text):
    write(tmp_path / "bin/bwrap", f"#!/bin/bash\n{text}\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")


def test_the_sandbox_works_here():
    assert probe() == ""


def test_it_works_when_the_path_leads_to_bash_through_a_link(monkeypatch, tmp_path):
    (tmp_path / "bash").symlink_to(shutil.which("bash"))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert probe() == ""


@linux_only
def test_a_sandbox_that_confines_nothing_is_not_believed(monkeypatch, tmp_path):
    # Real namespaces, but no mounts.
    lax = f"""[ "$1" = --args ] || exec {shutil.which("bwrap")} "$@"
while read -rd '' word; do case $word in
  --chdir) read -rd '' place; cd "$place";; --setenv) read -rd '' name; read -rd '' value; export "$name=$value";;
esac; done <&3; exec "${{@:3}}" """
    put_first_on_path(monkeypatch, tmp_path, lax)
    problem = probe()
    assert "a hidden file was read" in problem and "a locked file was changed" in problem


@linux_only
@pytest.mark.parametrize(
    ("in_docker", "settings", "cure"),
    [
        (True, {}, "--security-opt seccomp=unconfined"),
        (False, {"kernel.apparmor_restrict_unprivileged_userns": "1"}, 'profile harness-bwrap "{bwrap}"'),
        (False, {"user.max_user_namespaces": "0"}, "sudo sysctl -w user.max_user_namespaces="),
    ],
)
def test_a_refusal_comes_with_the_cure_for_that_system(monkeypatch, tmp_path, in_docker, settings, cure):
    put_first_on_path(monkeypatch, tmp_path, "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    monkeypatch.setattr(selftest, "_setting", lambda name: settings.get(name, ""))
    monkeypatch.setattr(selftest, "in_container", lambda: in_docker)
    problem = probe()
    assert "setting up uid map" in problem and cure.format(bwrap=tmp_path.resolve() / "bin/bwrap") in problem


def test_the_seatbelt_profile_says_what_the_plan_does():
    mounts = [Mount(Kind.MASK, '/w/a/"k', "/m"), same(Kind.READ, "/w/agent.toml"), same(Kind.WRITE, "/w")]
    rules = profile(Plan(by_path(mounts), "/w"), [11434]).splitlines()

    def line_of(start, part):
        return max(number for number, rule in enumerate(rules) if rule.startswith(start) and part in rule)

    opened = line_of("(allow file-read* file-write*", '(subpath "/w")')
    assert line_of("(deny default)", "") < opened < line_of("(deny file-read-data", r'(subpath "/w/a/\"k")')
    assert opened < line_of("(deny file-write*", '"/w/agent.toml"') < line_of("(deny file-write-unlink", '"/w/a"')
    assert line_of("(allow network-outbound", "localhost:*") < line_of("(deny network-outbound", "localhost:11434")


def test_the_hosts_ports_are_read_from_netstat():
    table = """Proto Recv-Q Send-Q  Local Address          Foreign Address        (state)
tcp4       0      0  127.0.0.1.11434        *.*                    LISTEN
tcp46      0      0  *.5432                 *.*                    LISTEN
tcp6       0      0  ::1.50000              ::1.5432               ESTABLISHED
"""
    assert listening_ports(table) == {11434, 5432}
