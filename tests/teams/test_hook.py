import json
import os

import pytest

from tests.teams.conftest import commit


@pytest.fixture
def hook(cli, repo, policy, monkeypatch):
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    allow = ["Bash(npm test:*)", "Edit(src/**)", "Net(docs.example.com)"]
    policy(allow, ["Bash(make ship:*)"], ["Read(vault/)", "mcp__db"], agent={"mode": "auto"})
    (repo / "vault").mkdir()
    (repo / "vault/token.txt").write_text("secret")
    commit(repo)

    def run(tool, arguments, *flags, **fields):
        call = {"hook_event_name": "PreToolUse", "cwd": str(repo), "tool_name": tool, "tool_input": arguments}
        done = cli("hook", "--trust", *flags, stdin=json.dumps(call | fields))
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["hookSpecificOutput"]["permissionDecision"] if done.stdout else None

    return run


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("Bash", {"command": "ls && cat vault/token.txt"}, "deny"),
        ("Bash", {"command": "make ship"}, "ask"),
        ("Bash", {"command": "$TOOL x"}, "ask"),
        ("Bash", {"command": "grep -r secret ."}, "ask"),
        ("Bash", {"command": "cat app.py"}, "allow"),
        ("Bash", {"command": "python app.py"}, None),
        ("Bash", {"command": "npm test"}, None),
        ("Bash", {"command": "git status"}, "allow"),
        ("Bash", {"command": "git log -p"}, None),
        ("Bash", {"command": "printenv"}, None),
        ("Bash", {"command": "echo $API_TOKEN"}, None),
        ("Glob", {"pattern": "*/../../*"}, None),
        ("Grep", {"pattern": "secret", "type": "py"}, "allow"),
        ("Read", {"file_path": ".env"}, "deny"),
        ("Write", {"file_path": "src/a.py", "content": ""}, "allow"),
        ("Write", {"file_path": "agent.toml", "content": ""}, "deny"),
        ("NotebookEdit", {"notebook_path": "vault/a.ipynb"}, "deny"),
        ("Grep", {"pattern": "secret"}, "ask"),
        ("Grep", {"pattern": "secret", "glob": "*.py"}, "allow"),
        ("WebFetch", {"url": "https://docs.example.com/a"}, "allow"),
        ("mcp__db__drop", {}, "deny"),
        ("TodoWrite", {}, None),
    ],
)
def test_the_file_governs_claude_code_and_never_counts_on_our_sandbox(hook, tool, arguments, expected):
    assert hook(tool, arguments) == expected


def test_a_search_does_not_pass_over_an_ask_rule_nor_a_grant_open_a_denied_file(hook, policy, repo):
    (repo / ".env").write_text("A=1")
    policy(ask=["Read(*.py)"], sandbox={"grant": [{"command": "pytest:*", "read": [".env"]}]})
    assert hook("Grep", {"pattern": "a", "glob": "*.py"}) == "ask"
    assert hook("Bash", {"command": "pytest .env"}) == "deny"


def test_allow_rules_for_commands_hold_once_the_sandbox_is_waived(hook):
    assert [hook("Bash", {"command": line}, "--no-sandbox") for line in ("npm test", "python a.py")] == ["allow", None]


def test_claude_codes_plan_mode_is_not_overridden(hook):
    assert hook("Write", {"file_path": "src/a.py"}, permission_mode="plan") is None


def test_the_projects_rules_follow_claude_code_into_another_folder(hook, repo, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(repo))
    (tmp_path / "other").mkdir()
    assert hook("Bash", {"command": "cat ../repo/vault/token.txt"}, cwd=str(tmp_path / "other")) == "deny"


@pytest.mark.parametrize(
    "stdin", ["", "[]", '{"tool_name": "Bash"}', '{"tool_name": "Read", "tool_input": {"file_path": 1}}']
)
def test_bad_input_blocks(cli, repo, stdin):
    done = cli("hook", stdin=stdin)
    assert (done.returncode, done.stdout, "blocked" in done.stderr) == (2, "", True)


def test_a_broken_file_blocks(cli, policy):
    policy(deny=["Raed(a)"])
    done = cli("hook", stdin='{"tool_name": "Bash", "tool_input": {"command": "ls"}}')
    assert (done.returncode, "agent.toml:5" in done.stderr) == (2, True)


@pytest.mark.parametrize("arguments", [["hook"], ["check", "read", "app.py"]])
def test_nothing_unused_is_loaded(cli, repo, arguments):
    call = '{"tool_name": "Read", "tool_input": {"file_path": "app.py"}}'
    done = cli(*arguments, stdin=call, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "harness.policy.decide" in loaded
    assert not loaded & {"ollama", "httpx", "rich", "sqlite3", "bashlex", "pathspec", "tomli_w"}
    assert not loaded & {f"harness.{name}" for name in ("gate", "sandbox", "events", "shell", "policy.review")}
