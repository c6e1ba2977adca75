import json
import sys

import pytest

from harness.effects import Decision, Verdict
from harness.errors import UsageError
from harness.events import Question
from harness.serve.approver import command_approver
from harness.workspace import find_workspace
from tests.scripted import call

QUESTION = Question("bash", "make", Verdict(Decision.ASK, "no rule"))


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def ask(command, question=QUESTION):
    return command_approver(str(command), find_workspace())(question)


def test_it_sees_each_ask_and_no_deny(repo, model, cli, tmp_path):
    (repo / ".env").write_text("TOKEN=hunter2hunter2\n")
    approver = script(tmp_path / "approve", f"#!/bin/sh\ncat >> {tmp_path}/asks; echo chatter")
    model.script(call("write", path="new.txt", content="hello\n"), call("bash", command="cat .env"), "ok")
    done = cli("run", "go", *model.flags, "--approver", approver)
    [seen] = map(json.loads, (tmp_path / "asks").read_text().splitlines())
    assert (seen["tool"], seen["input"], seen["workspace"]) == ("write", "new.txt", str(repo))
    assert "+hello" in seen["diff"]
    assert (repo / "new.txt").exists()
    assert (done.returncode, done.stdout) == (3, "ok\n")


@pytest.mark.parametrize("ending", ["exit 1", "exit 2", "kill -9 $$"])
def test_anything_but_exit_0_refuses_and_its_words_go_to_the_model(repo, ending):
    answer = ask(f"sh -c 'echo use pnpm; {ending}'")
    assert (answer.scope, answer.message) == ("no", "use pnpm")


@pytest.mark.parametrize(
    ("command", "scope"), [("true && false", "no"), ("cat | grep -q make", "once"), ("A=1 true", "once")]
)
def test_shell_syntax_means_what_it_does_in_a_shell(repo, command, scope):
    assert ask(command).scope == scope


def test_a_timeout_refuses(repo, monkeypatch):
    monkeypatch.setenv("HARNESS_APPROVER_TIMEOUT", "0.1")
    assert "no answer" in ask("sleep 600").message


def test_it_need_not_read_a_large_ask(repo):
    assert ask("true", Question("write", "a", QUESTION.verdict, "+x\n" * 10**6)).scope == "once"


@pytest.mark.parametrize(
    "command",
    [
        "./ok.sh",
        "sh ok.sh",
        "sh ../repo/ok.sh",
        "env X=1 sh {repo}/ok.sh",
        "sh {repo}/not-yet-written.sh",
        "sh -c 'true;{repo}/ok.sh'",
        "sh -c '$PROJECT/ok.sh'",
        "sh -c '\"$PROJECT\"/ok.sh'",
        "sh -c 'cd {repo} && make'",
        "env --file={repo}/ok.sh true",
        "sh -I{repo}",
        "{outside}/link",
        "{repo}/link-out",
        "{outside}/alias/link-out",
        "{outside}/shebang",
        "ok.sh",
        "true && ./ok.sh",
        "true && {outside}/shebang",
    ],
)
def test_nothing_may_come_from_the_workspace(repo, tmp_path, monkeypatch, command):
    (tmp_path / "link").symlink_to(script(repo / "ok.sh", "#!/bin/sh\n"))
    (tmp_path / "alias").symlink_to(repo)
    (repo / "link-out").symlink_to("/bin/sh")
    script(tmp_path / "shebang", f"#!{repo}/.venv/bin/python\n")
    monkeypatch.setenv("PROJECT", str(repo))
    monkeypatch.setenv("PATH", str(repo), prepend=":")
    with pytest.raises(UsageError, match="inside the workspace"):
        ask(command.format(repo=repo, outside=tmp_path))


def test_modules_and_programs_are_not_looked_up_in_the_workspace(repo, tmp_path, monkeypatch):
    script(repo / "approve.py", "")
    script(repo / "bin/helper", "#!/bin/sh\n")
    monkeypatch.setenv("PYTHONPATH", str(repo))
    monkeypatch.setenv("PATH", str(repo / "bin"), prepend=":")
    assert ask(f"'{sys.executable}' -m approve").scope == "no"
    assert ask(script(tmp_path / "approve", "#!/bin/sh\nhelper")).scope == "no"


def test_paths_outside_and_words_that_resemble_the_workspaces_are_fine(repo, tmp_path):
    (repo / "test").mkdir()
    script(tmp_path / "my approver.sh", "#!/bin/sh\n")
    for command in ["'../my approver.sh'", "sh '../my approver.sh'", "sh -c 'test -d / && grep -q make'"]:
        assert ask(command).scope == "once", command


@pytest.mark.parametrize("command", ["", "  ", "no-such-program", "sh -c 'open", "/"])
def test_a_command_that_cannot_run_is_refused_at_the_start(repo, command):
    with pytest.raises(UsageError, match="--approver"):
        command_approver(command, find_workspace())
