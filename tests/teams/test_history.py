import json
import shutil
import tomllib

import pytest

from harness.config.rules import parse_rule
from harness.effects import Decision
from harness.policy.review.suggest import suggestions
from tests.scripted import call


def stream(*events):
    return "".join(json.dumps(event) + "\r\n" for event in events)


def decision(tool, subject, was, **fields):
    return {"type": "decision", "tool": tool, "input": subject, "decision": was, **fields}


def test_a_real_session_replays_unchanged_until_a_rule_changes(cli, model, policy, repo):
    model.script(call("read", path="app.py"), call("write", path="new.txt", content="x"), call("glob"), "done")
    (repo / "saved.jsonl").write_text(cli("run", *model.flags, "--json", "--mode", "accept-edits", "go").stdout)
    assert "0 of 3 calls" in cli("replay").stdout
    policy(deny=["Edit(*.txt)"])
    for source in ([], ["saved.jsonl"]):
        done = cli("replay", *source)
        assert (done.returncode, "allow -> deny  write new.txt" in done.stdout) == (1, True)


def test_calls_from_another_checkout_are_judged_where_they_were_made(cli, policy):
    policy(deny=["Read(/api/notes)"])
    events = stream(
        {"type": "start", "workspace": "/ci/repo", "cwd": "/ci/repo/api"},
        decision("read", "notes", "allow"),
        decision("bash", "cat /ci/repo/app.py", "allow"),
        decision("bash", "make docs", "allow", source="this conversation"),
    )
    differing = cli("replay", "-", "--json", stdin=events).stdout.splitlines()
    assert [(each["input"], each["now"]) for each in map(json.loads, differing)] == [("notes", "deny")]


@pytest.mark.parametrize("text", ["", '{"type": "decision"}', '{"type": "start"}\n{"type": "deci'])
def test_a_stream_that_is_not_whole_is_an_error_and_no_pass(cli, repo, text):
    assert cli("replay", "-", stdin=text).returncode == 2


def test_suggest_proposes_what_was_approved_again_and_again(cli, model, repo):
    model.script(*(call("bash", command=line) for line in ("make docs A=1", "make docs", "make other")), "done")
    cli("run", *model.flags, "--approver", shutil.which("true"), "go")
    assert tomllib.loads(cli("policy", "suggest").stdout) == {"permissions": {"allow": ["Bash(make docs:*)"]}}


def test_suggest_leaves_out_what_was_declined_or_is_settled():
    def answers(name, *approvals):
        return [{"approved": approved, "by": by, "patterns": [f"Bash(make {name}:*)"]} for approved, by in approvals]

    yes, no, unattended = (True, "user"), (False, "user"), (False, "nobody")
    events = answers("a", yes, yes, unattended) + answers("b", yes, yes, no) + answers("c", yes, yes)
    assert suggestions(events, [parse_rule("Bash(make c *)", Decision.ASK)], 2) == [("Bash(make a:*)", 2)]


def test_a_stream_whose_folder_is_no_path_is_refused(cli, repo):
    done = cli("replay", "-", stdin='{"type": "start", "cwd": "a\\u0000"}')
    assert (done.returncode, "standard input:1" in done.stderr) == (2, True)
