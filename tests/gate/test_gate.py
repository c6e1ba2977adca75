import shlex
import subprocess
import uuid
from pathlib import Path

from harness.config.load import load_config
from harness.config.overrides import overridden
from harness.config.saved import saved_path
from harness.effects import Mode
from harness.events import Answer
from harness.git import git
from harness.session import Session, open_tools
from harness.workspace import find_workspace
from tests.scripted import call

AUTO = ["--mode", "auto"]


def gate_answering(*answers):
    asked, answers = [], list(answers)

    def approver(question):
        asked.append(question)
        return answers.pop(0)

    workspace = find_workspace()
    return open_tools(workspace, load_config(workspace), emit=lambda event: None, approver=approver), asked


def test_an_ask_with_nobody_there_is_refused_and_stays_an_ask(run, repo, model):
    ran = run(call("write", path="new.txt", content="x"), "I wrote it.")
    assert (ran.code, ran.end["status"], ran.end["changed"]) == (3, "refused", [])
    assert [(event["input"], event["decision"]) for event in ran.of("decision")] == [("new.txt", "ask")]
    assert "another route" in model.tool_results[0]
    assert not (repo / "new.txt").exists()


def test_a_deny_names_its_rule_and_line(run):
    ran = run(call("bash", command="ls && make clean"), config='[permissions]\ndeny = [\n"Bash(make:*)"]\n', flags=AUTO)
    [decision] = ran.of("decision")
    assert (decision["decision"], decision["rule"], decision["source"]) == ("deny", "Bash(make:*)", "agent.toml:3")
    assert ran.end["ran"] == []


def test_the_end_says_what_really_changed_and_ran(run):
    ran = run(call("bash", command="echo x > made.txt"), call("bash", command="false"), "All pass.", flags=AUTO)
    assert (ran.code, ran.end["changed"], ran.end["failed"]) == (0, ["made.txt"], ["false"])
    assert ran.end["ran"] == ["echo x > made.txt", "false"]


def test_a_malformed_call_is_no_refusal(run, model):
    ran = run(call("read"), call("teleport", to="x"), "Sorry.")
    assert ran.code == 0
    assert "path" in model.tool_results[0]
    assert "read, write, edit" in model.tool_results[1]


def test_tools_and_commands_share_a_tmp_that_is_not_the_hosts(run, model):
    scratch = f"/tmp/{uuid.uuid4().hex}.txt"
    run(call("write", path=scratch, content="shared\n"), call("bash", command=f"cat {scratch}"), flags=AUTO)
    assert "shared" in model.tool_results[1]
    assert not Path(scratch).exists()


def test_a_link_planted_in_the_private_tmp_leads_nowhere(run, repo, tmp_path):
    (tmp_path / "private.txt").write_text("another project")
    (repo / "plant.sh").write_text(f"ln -s {tmp_path}/private.txt /tmp/link")
    ran = run(call("bash", command="sh plant.sh"), call("read", path="/tmp/link"), flags=AUTO)
    assert [result["ok"] for result in ran.of("result")] == [True, False]
    assert "another project" not in ran.everything


def test_an_unconfined_command_asks_again_once_files_have_changed(run):
    config = '[permissions]\nallow = ["Bash(make -v)"]\n[[sandbox.grant]]\ncommand = "make -v"\noutside = true\n'
    up = call("bash", command="make -v")
    ran = run(up, call("write", path="compose.yml", content="x"), up, config=config, flags=["--mode", "accept-edits"])
    assert [event["decision"] for event in ran.of("decision")] == ["allow", "allow", "ask"]


def test_a_dry_run_with_no_sandbox_stays_out_of_the_real_tree(run, repo):
    (repo / "app.py").touch()  # so that git would refresh its index
    index = (repo / ".git/index").read_bytes()
    commands = f"cd {repo}; git status", f"git -C {repo} diff", "git status"
    ran = run(*(call("bash", command=each) for each in commands), flags=["--dry-run", "--no-sandbox"])
    assert [result["ok"] for result in ran.of("result")] == [False, False, True]
    assert (repo / ".git/index").read_bytes() == index


def test_a_secret_known_only_to_git_is_blanked_from_the_first_request(run, repo):
    (repo / ".env").write_text("API_KEY=sk-old-5a4b3c2d\n")
    subprocess.run("git add -f .env && git commit -qm oops && git rm -q .env", shell=True, check=True)
    ran = run("No idea.", prompt="why was sk-old-5a4b3c2d rejected?")
    assert "why was [redacted:API_KEY] rejected" in ran.everything
    assert "sk-old-5a4b3c2d" not in ran.everything


def test_an_answer_lasts_as_long_as_its_scope(repo):
    (repo / "Makefile").write_text("docs lint:\n\t@echo made $@\n")
    opened, asked = gate_answering(Answer("once"), Answer("conversation"), Answer("always"))
    with opened as gate:
        for command in ["make docs"] * 3 + ["make lint"] * 2:
            assert "made" in gate.call("bash", {"command": command}).text
    assert [question.input for question in asked] == ["make docs", "make docs", "make lint"]
    sources = {rule.text: rule.file for rule in gate.policy.rules}
    assert sources["Bash(make docs:*)"] == "this conversation"
    assert sources["Bash(make lint:*)"] == str(saved_path(gate.workspace))

    opened, asked = gate_answering(Answer("no", "use the wiki"))
    with opened as gate:
        assert gate.call("bash", {"command": "make lint"}).ok
        refusal = gate.call("bash", {"command": "make docs"})
    assert gate.record.refused == ["bash make docs"]
    assert "use the wiki" in refusal.text


def test_a_failing_edit_does_not_show_an_outside_file_unasked(repo, tmp_path):
    (tmp_path / "diary.txt").write_text("dear diary, today\n")
    opened, asked = gate_answering(Answer("no"))
    with opened as gate:
        result = gate.call("edit", {"path": "../diary.txt", "old": "dear diary, tod4y", "new": "x"})
    assert "today" not in result.text
    assert len(asked) == 1


def test_the_model_is_told_of_an_undo(repo, model):
    workspace = find_workspace()
    with Session(workspace, overridden(load_config(workspace), host=model.url, model="m", mode=Mode.AUTO)) as session:
        model.script(call("write", path="a.txt", content="x"), "ok")
        session.run("write it")
        session.take_back()
        session.run("and now?")
    assert not (repo / "a.txt").exists()
    assert "undone" in model.requests[-1]["messages"][-2]["content"]


def test_clearing_the_conversation_forgets_its_approvals(repo, model):
    asked = []
    workspace = find_workspace()
    config = overridden(load_config(workspace), host=model.url, model="m")
    with Session(
        workspace, config, approver=lambda question: asked.append(question) or Answer("conversation")
    ) as session:
        for clear in (False, False, True):
            if clear:
                session.clear()
            model.script(call("bash", command="make docs"), "ok")
            session.run("build the docs")
    assert len(asked) == 2
    assert [message["role"] for message in model.requests[-1]["messages"]].count("user") == 1


def test_a_dry_run_blanks_secrets_that_lie_in_a_borrowed_directory(run, repo):
    (repo / ".gitignore").write_text("node_modules/\n")
    (repo / "node_modules/app").mkdir(parents=True)
    (repo / "node_modules/app/.env").write_text("API_KEY=sk-dep-1a2b3c4d\n")
    (repo / "out.log").write_text("used sk-dep-1a2b3c4d\n")
    ran = run(call("read", path="out.log"), flags=["--dry-run"])
    assert "used [redacted:API_KEY]" in ran.everything
    assert "sk-dep-1a2b3c4d" not in ran.everything


def test_the_harness_loads_no_library_from_the_workspace(repo, monkeypatch):
    (repo / "libc.so.6").write_text("left by a command")
    with gate_answering()[0] as gate:
        monkeypatch.setenv("LD_LIBRARY_PATH", f":{repo}")
        assert git(repo, "rev-parse", "HEAD").returncode == 0
        assert "app.py:1" in gate.call("grep", {"pattern": "pri.t"}).text


def test_a_command_leaves_nothing_behind_in_its_tmp_however_deep(run, home):
    dig = "import os\nos.chdir('/tmp')\nfor _ in range(3000): os.mkdir('d'); os.chdir('d')\nos.chmod('..', 0o500)"
    ran = run(call("bash", command=f"python3 -c {shlex.quote(dig)}"), flags=["--mode", "auto"])
    assert (ran.code, ran.of("result")[0]["ok"]) == (0, True)
    assert not any((home / ".cache/harness/sandbox/sessions").iterdir())
