import json
import threading
import time
from itertools import pairwise

import pytest

from harness.agent.history import UNANSWERED
from harness.agent.prompt import PLAN_MODE, PLAN_MODE_OVER
from harness.effects import Mode
from harness.events import Notice, Text, Thinking
from harness.store.sessions import Sessions
from tests.scripted import call

WRITE = call("write", path="new.txt", content="whole\n")


def shown(events, kind):
    return "".join(event.text for event in events if isinstance(event, kind))


def test_calls_are_run_in_order_and_answered_by_id(start, model, repo, events):
    both = {"tool_calls": WRITE["tool_calls"] + call("read_file", filepath="new.txt")["tool_calls"], "thinking": "Hm."}
    model.script(both, "Écrit 完了")
    end = start().run("Écris 这个")
    assert (end.status, end.answer, end.changed) == ("done", "Écrit 完了", ("new.txt",))
    assert (shown(events, Thinking), shown(events, Text)) == ("Hm.", "Écrit 完了")
    _, task, asked, *results = model.requests[-1]["messages"]
    assert task == {"role": "user", "content": "Écris 这个"}
    assert [each["id"] for each in asked["tool_calls"]] == [result["tool_call_id"] for result in results]
    assert "1|whole" in results[1]["content"]


@pytest.mark.parametrize("protocol", ["native", "text"])
def test_each_request_extends_the_last_and_forbids_truncation(start, model, protocol):
    model.script(call("read", path="app.py"), "one", call("glob"), "two", "three")
    session = start(protocol=protocol)
    session.run("first")
    session.mode = Mode.PLAN
    session.run("second")
    for before, after in pairwise(model.requests):
        assert after["messages"][: len(before["messages"])] == before["messages"]
        assert {**after, "messages": []} == {**before, "messages": []}
    start(protocol=protocol).run("another run")
    first, last = model.requests[0], model.requests[-1]
    assert first["messages"][:-1] == last["messages"][:-1]
    assert (first["truncate"], first["options"]["temperature"]) == (False, 0.1)
    assert first["options"]["num_ctx"] >= 8192
    assert (len(model.requests), model.warm_ups) == (5, [])


def test_only_the_text_protocol_has_examples_and_a_file_list(start, model):
    model.script("hi", '{"tool": "read", "path": "app.py"}', '{"answer": "It prints hi."}')
    start().run("hello")
    assert start(protocol="text").run("What does it do?").answer == "It prints hi."
    native, _, text = model.requests
    assert (len(native["messages"]), len(native["tools"])) == (2, 6)
    assert "tools" not in text
    assert {message["role"] for message in text["messages"][1:]} == {"user", "assistant"}
    assert len(text["messages"]) > 10
    assert "README.md, app.py" in text["messages"][-3]["content"]
    assert "print('hi')" in text["messages"][-1]["content"]


def test_a_call_in_text_meets_the_same_rules(start, model, repo):
    (repo / ".env").write_text("TOKEN=hunter2-hunter2\n")
    model.script("<function=read_file>\n<parameter=file_path>\n.env\n</parameter>\n</function>", "no")
    assert start().run("go").status == "refused"
    assert "hunter2" not in json.dumps(model.requests)


def test_an_unknown_tool_is_told_the_real_ones(start, model):
    model.script('{"name": "greet", "arguments": {"text": "hi"}}', "Hello")
    assert start().run("hi").answer == "Hello"
    assert "read, write" in model.tool_results[0]


def test_a_loop_gets_a_nudge_then_a_forced_answer(start, model):
    model.script(*[call("read", path="app.py")] * 3, '{"answer": "It prints hi."}')
    end = start().run("go")
    assert (end.exit_code, end.answer) == (4, "It prints hi.")
    assert ["already made this call" in result for result in model.tool_results] == [False, True, True]
    assert [("format" in request) for request in model.requests] == [False, False, False, True]


def test_a_model_that_alternates_for_ever_is_stopped(start, model):
    model.script(*[call("read", path="app.py"), call("glob")] * 20)
    assert start().run("go").status == "loop"
    assert len(model.requests) == 6


def test_the_same_check_after_each_new_change_is_no_loop(start, model):
    model.script(
        *[step for n in range(5) for step in (call("write", path=f"{n}", content="x"), call("read", path="app.py"))]
    )
    assert start().run("go").status == "done"


def test_the_step_limit(start, model, events):
    model.script(*[call("grep", pattern=f"x{n}") for n in range(9)])
    assert start(agent={"max_steps": 3}).run("go").status == "limit"
    assert len(model.requests) == 3
    assert "--max-steps" in shown(events, Notice)


def test_the_time_limit_ends_a_silent_reply(start, model):
    over = threading.Event()
    model.script(lambda handler: over.wait(30))
    assert start(agent={"max_time": 0.3}).run("go").status == "limit"
    over.set()


def test_ctrl_c_in_a_call_leaves_every_call_answered(start, model, monkeypatch):
    def interrupt(name, arguments):
        raise KeyboardInterrupt

    model.script({"tool_calls": WRITE["tool_calls"] * 2})
    session = start()
    monkeypatch.setattr(session.gate, "call", interrupt)
    assert session.run("go").status == "interrupted"
    assert session.run("next").status == "done"
    assert model.tool_results == [UNANSWERED] * 2


def test_a_history_that_was_killed_in_a_call_is_repaired(start, model):
    session = start()
    session.run("first")
    Sessions().open(session.id).add_message({"role": "assistant", "content": "", **WRITE})
    start(resume=session.id).run("second")
    roles = [message["role"] for message in model.requests[-1]["messages"]]
    assert roles == ["system", "user", "assistant", "assistant", "tool", "user"]


def test_plan_mode_is_announced_with_the_task(start, model):
    session = start(agent={"mode": Mode.PLAN})
    session.run("a")
    session.mode = Mode.DEFAULT
    session.run("b")
    session.run("c")
    said = [request["messages"][-1]["content"] for request in model.requests]
    assert said == [f"a\n\n{PLAN_MODE}", f"b\n\n{PLAN_MODE_OVER}", "c"]


def test_a_warm_up_has_the_prefix_and_options_of_the_real_request(start, model):
    session = start()
    session.warm()
    while not model.warm_ups:
        time.sleep(0.01)
    session.run("go")
    (warm,), (real,) = model.warm_ups, model.requests
    assert (warm["messages"][:-1], warm["tools"]) == (real["messages"][:-1], real["tools"])
    assert warm["options"] == real["options"] | {"num_predict": 1}


def test_agents_md_is_read_within_a_budget(start, model, repo):
    (repo / "AGENTS.md").write_bytes(b"\xef\xbb\xbfUse tabs.\r\n" + b"More advice here.\r\n" * 5000)
    start(context=8192).run("go")
    system = model.requests[0]["messages"][0]["content"]
    assert "\nUse tabs.\nMore" in system
    assert len(system) < 5000


@pytest.mark.parametrize("how", ["rule", "link"])
def test_agents_md_is_under_the_rules(start, model, repo, how):
    if how == "link":
        (repo / ".env").write_text("private words")
        (repo / "AGENTS.md").symlink_to(".env")
    else:
        (repo / "AGENTS.md").write_text("private words")
    start(deny=["Read(AGENTS.md)"] * (how == "rule")).run("go")
    assert "private" not in json.dumps(model.requests)


def test_mentioned_files_are_attached_if_the_rules_allow(start, model, repo, events):
    (repo / ".env").write_text("# private words")
    (repo / "my notes.txt").write_text("buy milk")
    start().run('Compare @app.py, @"my notes.txt" and @.env. Mail me@README.md, @property, @ap.py')
    sent = model.requests[0]["messages"][-1]["content"]
    assert "print('hi')" in sent and "buy milk" in sent
    assert "private" not in sent and "# demo" not in sent
    assert [event.text.split()[0] for event in events if isinstance(event, Notice)] == ["ap.py", ".env"]
