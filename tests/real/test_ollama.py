"""The wire protocol, against a real Ollama. The model is too small to do anything right, so nothing depends on that."""

import json
import os
from dataclasses import replace

import pytest

from harness.agent.guide.steering import Steering
from harness.agent.schemas import ANSWER
from harness.config.schema import Config, ModelSettings
from harness.events import Usage
from harness.model.base import Request
from harness.model.connect import connect
from harness.model.errors import ModelMissing, Overflow, ToolsUnsupported
from harness.model.installed import best_installed
from harness.session import Session
from harness.workspace import Workspace

SETTINGS = ModelSettings(os.environ.get("HARNESS_TEST_MODEL"), os.environ.get("HARNESS_TEST_OLLAMA"), temperature=0)
pytestmark = [
    pytest.mark.skipif(not (SETTINGS.name and SETTINGS.host), reason="set HARNESS_TEST_OLLAMA and HARNESS_TEST_MODEL"),
    pytest.mark.timeout(600),
]


def chat(*messages, settings=SETTINGS, **fields):
    model = connect(settings)
    messages = [{"role": "user", "content": each} if isinstance(each, str) else each for each in messages]
    return list(model.chat(Request([model.encode(message) for message in messages], **fields)))


def test_the_model_is_described():
    model = connect(SETTINGS)
    assert (model.window, model.small, model.native) == (8192, True, False)
    assert best_installed(SETTINGS)


def test_a_missing_model():
    with pytest.raises(ModelMissing, match="harness setup"):
        connect(replace(SETTINGS, name="no-such-model"))


def test_a_reply_streams_in_our_window_and_says_when_it_was_cut():
    chunks = chat("Tell a long story about 猫.", max_tokens=5)
    assert sum(bool(chunk.text) for chunk in chunks) > 1
    assert (chunks[-1].finish, chunks[-1].output_tokens) == ("length", 5)
    assert 8192 in [entry["context_length"] for entry in connect(SETTINGS).server.look_up("/api/ps")["models"]]


def test_an_overflow_is_refused_and_not_truncated():
    with pytest.raises(Overflow):
        chat("one two three " * 4000, {"role": "assistant", "content": "ok"}, "hi", max_tokens=1)


def test_native_tools_are_refused_for_a_model_without_them():
    with pytest.raises(ToolsUnsupported):
        chat("hi", tools=[{"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}])


def test_a_history_with_calls_is_accepted():
    asked = {
        "role": "assistant",
        "content": "",
        "tool_calls": [{"id": "a", "function": {"name": "glob", "arguments": {}}}],
    }
    told = {"role": "tool", "tool_name": "glob", "tool_call_id": "a", "content": "a.py"}
    assert chat("hi", asked, told, max_tokens=1, think=False)[-1].finish


def test_a_schema_holds_the_reply_to_real_lines(repo):
    line = 'X = "a\\d é" # \t[^{]'
    (repo / "odd.py").write_text(line + "\n")
    with Session(Workspace(repo, repo), Config(SETTINGS)) as session:
        schema, _declining = Steering(session.gate, "Change X in odd.py", follow_up=False).next_schema()["anyOf"]
    schema["properties"]["new"] = {"const": ""}
    reply = json.loads("".join(chunk.text for chunk in chat("hi", schema=schema, max_tokens=200)))
    assert (reply["tool"], reply["path"], reply["old"]) == ("edit", "odd.py", line)


def test_a_forced_answer_has_its_form():
    text = "".join(chunk.text for chunk in chat("Say hi.", schema=ANSWER, max_tokens=12))
    assert text.replace(" ", "").replace("\n", "").startswith('{"answer":"')


def test_a_whole_step_goes_through_the_gate(cli, repo):
    flags = "--host", SETTINGS.host, "--model", SETTINGS.name, "--mode", "accept-edits", "--max-steps", 1, "--json"
    done = cli("run", *flags, "Create hello.txt with the text Good day")
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert [event["input"] for event in events if event["type"] == "decision"] == ["hello.txt"]
    assert next(event for event in events if event["type"] == Usage.type)["prompt_tokens"] > 100
    assert (events[-1]["changed"], done.returncode) == (["hello.txt"], 4)
