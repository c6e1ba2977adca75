import json
import subprocess

import pexpect
import pytest

from tests.conftest import HARNESS


def test_check_exits_by_decision_and_names_each_parts_rule(cli, policy, repo):
    policy(["Bash(npm test:*)"], deny=["Bash(rm -rf:*)"])
    lines = ["npm test", "touch made", "npm test && rm -rf build"]
    allowed, asked, denied = (cli("check", "--trust", "bash", line) for line in lines)
    assert [done.returncode for done in (allowed, asked, denied)] == [0, 3, 4]
    for expected in ("Bash(npm test:*)", "agent.toml:3", "Bash(rm -rf:*)", "agent.toml:7"):
        assert expected in denied.stdout
    assert not (repo / "made").exists()


def test_check_as_json(cli, policy):
    policy(deny=["Edit(app.py)"])
    answer = json.loads(cli("check", "Bash", "ls; echo > app.py", "--json").stdout)
    assert (answer["decision"], answer["rule"], answer["source"]) == ("deny", "Edit(app.py)", "agent.toml:5")
    assert {part["decision"] for part in answer["parts"]} == {"allow", "deny"}


@pytest.mark.parametrize("arguments", [[], ["bash"], ["bsah", "ls"], ["--stdin", "bash", "ls"]])
def test_bad_usage_exits_2(cli, repo, arguments):
    assert cli("check", *arguments).returncode == 2


def test_escape_codes_in_a_command_are_shown_as_text(cli, repo):
    assert "\x1b" not in cli("check", "bash", "ls; frob '\x1b[2J'").stdout


def test_stdin_gets_one_answer_for_each_line_however_bad(repo):
    lines = [
        (b'\xef\xbb\xbf{"tool": "bash", "input": "ls"}\r', "allow", True),
        (b'{"tool": "edit", "input": "app.py"}', "ask", True),
        (b'{"tool": " Edit ", "input": "app.py", "mode": "accept-edits"}', "allow", True),
        (b'{"tool": "bash", "input": "echo \'open"}', "ask", False),
        (b'{"tool": "bash", "input": "ls", "mode": "wild"}', "deny", False),
        (b'{"tool": "bash", "input": ["ls"]}', "deny", False),
        (b'{"tool": "shell", "input": "ls"}', "deny", False),
        (b'{"tool": "bash"}', "deny", False),
        *((junk, "deny", False) for junk in (b"", b"[]", b"\xff{", b"[" * 100_000)),
    ]
    odd = [json.dumps({"tool": tool, "input": "a\0\ud800"}).encode() for tool in ("bash", "read", "edit", "net")]
    stdin = b"\n".join([*(line for line, _, _ in lines), *odd])
    done = subprocess.run([HARNESS, "check", "--stdin"], input=stdin, capture_output=True, check=True)
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(each["decision"], each["parsed"]) for each in answers[: len(lines)]] == [line[1:] for line in lines]
    assert [each["decision"] != "allow" for each in answers[len(lines) :]] == [True] * len(odd)


def test_an_untrusted_file_is_announced_until_it_is_trusted(cli, policy):
    policy(["Bash(make test)"])
    before = cli("check", "bash", "make test")
    assert (before.returncode, "harness trust" in before.stderr) == (3, True)
    assert cli("trust", stdin="y\n").returncode == 2
    assert "Bash(make test)" in cli("trust", "--yes").stdout
    after = cli("check", "bash", "make test")
    assert (after.returncode, after.stderr) == (0, "")

    policy(["Bash(make test)", "Bash(make docs)"])
    difference = cli("trust").stdout
    assert ("make docs" in difference, "make test" in difference) == (True, False)
    cli("trust", "--revoke")
    assert cli("check", "bash", "make test").returncode == 3


def test_trust_accepts_what_it_showed_and_not_what_came_after(cli, policy):
    policy(["Bash(make test)"])
    terminal = pexpect.spawn(HARNESS, ["trust"], encoding="utf-8", timeout=60)
    terminal.expect("Trust it")
    policy(["Bash(make test)", "Bash(make docs)"])
    terminal.sendline("y")
    terminal.expect("Trusted")
    terminal.close()
    assert [cli("check", "bash", f"make {target}").returncode for target in ("test", "docs")] == [0, 3]


def test_show_lists_every_layer_with_its_source(cli, policy, home):
    policy(["Bash(make test)"], deny=["Read(notes)"])
    user = home / ".config/harness/agent.toml"
    user.parent.mkdir(parents=True)
    user.write_text('permissions.ask = ["Edit(app.py)"]')
    shown = json.loads(cli("policy", "show", "--json").stdout)
    sources = {rule["rule"]: rule["source"] for rule in shown["rules"]}
    assert (sources["Read(notes)"], sources["Edit(app.py)"]) == ("agent.toml:7", f"{user}:1")
    assert ("built-in" in sources.values(), "Bash(make test)" in sources) == (True, False)
    assert "Not trusted to allow Bash(make test)" in cli("policy", "show").stdout
