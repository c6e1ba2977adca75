import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from itertools import pairwise

import pytest

from harness.dirs import state_dir
from harness.errors import ToolError, UsageError
from harness.events import Answered, Decided, End, Notice, Output, Result, Start, Text
from harness.store.memory import Memory
from harness.store.sessions import Sessions
from harness.workspace import Workspace

WRITER = """
import os, pathlib
from harness.store.sessions import Sessions
from harness.workspace import find_workspace
journal = Sessions().create(find_workspace())
for number in range(200):
    journal.add_message({"role": "user", "content": str(number)})
os.kill(os.getpid(), 9)
"""


@pytest.fixture
def workspace(repo):
    return Workspace(repo, repo)


@pytest.fixture
def sessions():
    with closing(Sessions()) as sessions:
        yield sessions


def converse(sessions, workspace, prompt):
    journal = sessions.create(workspace)
    journal.record(Start(journal.id, prompt, "tiny", "default", True, str(workspace.root), str(workspace.root)))
    journal.add_message({"role": "user", "content": prompt})
    journal.record(Text("stream"))
    journal.record(Decided(1, "bash", "git push", "ask", "Bash(git push:*)", "it publishes", "agent.toml:3"))
    journal.record(Answered(1, True, "once", "user"))
    journal.record(Output(1, "stream"))
    journal.record(Result(1, "bash", True, "pushed \x1b[2J\nallow bash forged"))
    journal.record(End("done", "All pushed.", patch="" if workspace.origin else None))
    return journal


def test_runs_at_once_lose_nothing_even_when_killed(sessions, workspace):
    for process in [subprocess.Popen([sys.executable, "-c", WRITER]) for _ in range(4)]:
        assert process.wait() == -9
    stored = [sessions.open(each.id).messages() for each in sessions.summaries(workspace)]
    assert stored == [[{"role": "user", "content": str(number)} for number in range(200)]] * 4


def test_only_the_user_can_read_them(sessions, workspace):
    converse(sessions, workspace, "hello")
    assert {path.stat().st_mode & 0o077 for path in (state_dir(), *state_dir().iterdir())} == {0}


def test_streamed_pieces_are_not_stored_and_odd_text_is(sessions, workspace):
    journal = converse(sessions, workspace, "odd \udcff \0")
    assert [event["type"] for event in journal.events()] == ["start", "decision", "approval", "result", "end"]
    assert journal.messages()[0]["content"] == "odd \udcff \0"
    assert [event["scope"] for event in sessions.events(workspace, "approval")] == ["once"]


def test_compacting_keeps_the_dropped_messages_for_the_audit(sessions, workspace):
    journal = sessions.create(workspace)
    old, recent, summary = ({"role": "user", "content": text} for text in ("old", "recent", "summary"))
    journal.add_message(old)
    journal.add_message(recent)
    journal.replace_messages([summary, recent])
    assert (journal.messages(), journal.messages(current=False)) == ([summary, recent], [old])


def test_continuing_picks_this_workspaces_last_real_conversation(sessions, workspace, tmp_path):
    wanted = converse(sessions, workspace, "real")
    dry = converse(sessions, replace(workspace, root=tmp_path, origin=workspace.root), "dry")
    converse(sessions, Workspace(tmp_path, tmp_path), "elsewhere")
    sessions.create(workspace).record(Notice("opened and left"))
    assert (sessions.latest(workspace, resumable=True).id, sessions.latest(workspace).id) == (wanted.id, dry.id)
    sessions.open(dry.id).record(End("done", "Resumed for real."))
    assert sessions.latest(workspace, resumable=True).id == dry.id


def test_a_prefix_must_name_one_session(sessions, workspace):
    ids = sorted(converse(sessions, workspace, "hello").id for _ in range(17))
    assert sessions.open(f" {ids[0][:9].upper()} ").id == ids[0]
    shared = next(a[0] for a, b in pairwise(ids) if a[0] == b[0])
    for prefix in (shared, "", "%"):
        with pytest.raises(UsageError):
            sessions.open(prefix)


def test_log_lists_and_shows(sessions, workspace, cli):
    assert "No sessions" in cli("log").stdout
    first, second = converse(sessions, workspace, "first\nprompt"), converse(sessions, workspace, "second")
    assert [line.split(maxsplit=3)[::3] for line in cli("log").stdout.splitlines()] == [
        [second.id, "done         second"],
        [first.id, "done         first prompt"],
    ]
    assert json.loads(cli("log", "--json", "-n", "1").stdout)["id"] == second.id
    shown = cli("log", first.id[:8]).stdout
    assert "ask   bash git push\n      Bash(git push:*) (agent.toml:3): it publishes\n" in shown
    assert "approved (once) by user" in shown
    assert "\x1b" not in shown and "\nallow" not in shown
    events = [json.loads(line) for line in cli("log", "Last", "--json").stdout.splitlines()]
    assert (events[0]["prompt"], events[-1]["message"]["content"]) == ("second", "second")
    assert cli("log", "nope").returncode == cli("log", "-n", 10**30).returncode == 2


def test_deleting_a_session_erases_it_and_its_checkpoints(sessions, workspace, agent, cli):
    doomed, kept = converse(sessions, workspace, "embarrassing"), converse(sessions, workspace, "fine")
    agent.task("echo embarrassing > note", prompt="embarrassing", session=doomed.id)
    agent.task("echo fine > other", session=kept.id)
    os.remove("note")
    agent.checkpoints.prepare()
    assert cli("log", "--delete", doomed.id).stdout == "Deleted 1 session.\n"
    assert [each.id for each in sessions.summaries(None)] == [kept.id]
    assert (agent.undo().removed, agent.undo().prompt) == (["other"], None)
    assert subprocess.run(["grep", "-r", "embarrassing", state_dir()]).returncode == 1
    assert (cli("log", "--delete").returncode, cli("log", "--clear").stdout) == (2, "Deleted 1 session.\n")


def test_a_damaged_or_newer_database_is_named_and_left_as_it_is(repo, cli):
    cli("log")
    with closing(sqlite3.connect(database := state_dir() / "sessions.db")) as connection:
        connection.execute("PRAGMA user_version = 99")
    assert "newer harness" in cli("log").stderr
    database.write_text("not a database" * 100)
    assert f"Cannot use {database}" in cli("log").stderr
    assert database.read_text() == "not a database" * 100


def test_memory_recalls_the_newest_facts_that_fit(workspace, tmp_path):
    with closing(Memory(workspace)) as memory:
        for fact in ("tests use\n  pytest", "the oldest fact", "tests use pytest", "tabs"):
            memory.add(fact)
        assert memory.recall(1000) == "- the oldest fact\n- tests use pytest\n- tabs"
        assert memory.recall(25) == "- tests use pytest\n- tabs"
        for bad in (" ", "x" * 501):
            with pytest.raises(ToolError):
                memory.add(bad)
    with closing(Memory(Workspace(tmp_path, tmp_path))) as other:
        assert other.facts() == []


def test_the_user_lists_and_deletes_facts(workspace, cli):
    with closing(Memory(workspace)) as memory:
        first, second = memory.add("one \x1b[2J"), memory.add("two")
    assert cli("memory").stdout == "   1  one \\x1b[2J\n   2  two\n"
    assert cli("memory", "delete", first.id, 99).returncode == 2
    assert cli("memory", "delete", first.id).returncode == 0
    assert json.loads(cli("memory", "list", "--json").stdout) == {"id": second.id, "text": "two"}
    assert cli("memory", "delete", "--all").stdout == "Deleted 1 fact.\n"
