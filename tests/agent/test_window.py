import json
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from harness.agent.compaction import DROPPED, compacted
from harness.agent.history import calls_of, size_of
from tests.agent.test_faults import fail
from tests.scripted import call

OVERFLOW = fail(400, "the input length exceeds the context length")


def long_reads(repo, count):
    for number in range(count):
        (repo / f"{number}.txt").write_text(f"line of file {number}\n" * 3000)
    return [call("read", path=f"{number}.txt") for number in range(count)]


def test_a_long_task_is_compacted_rarely_and_keeps_its_task(start, model, repo):
    model.script(*long_reads(repo, 30))
    assert start(context=8192).run("the one task").status == "done"
    sizes = [len(json.dumps(request)) // 4 for request in model.requests]
    assert max(sizes) < 8192
    assert 0 < sum(after < before for before, after in pairwise(sizes)) <= 15
    assert all({"role": "user", "content": "the one task"} in request["messages"] for request in model.requests)
    assert model.tool_results[0] == DROPPED and "line of file 29" in model.tool_results[-1]


def test_tool_output_scales_with_the_window(start, model, repo):
    sizes = []
    for window in (4096, 16384):
        model.script(*long_reads(repo, 1))
        start(context=window).run("go")
        sizes.append(len(model.tool_results[0]))
    assert sizes[0] <= 4096 < sizes[1] / 2


def test_an_overflow_that_was_not_foreseen_is_compacted_and_sent_again(start, model, repo):
    model.script(*long_reads(repo, 1), OVERFLOW, "fine")
    assert start().run("go").answer == "fine"
    assert len(json.dumps(model.requests[2])) < 0.7 * len(json.dumps(model.requests[1]))


def test_a_task_that_cannot_fit_is_an_error_and_the_conversation_goes_on(start, model):
    session = start(context=8192)
    model.script(OVERFLOW, "fine")
    assert "model.context" in session.run("word " * 20_000).error
    assert session.run("short").answer == "fine"
    assert len(json.dumps(model.requests[-1])) < 8192


def test_compaction_on_demand_asks_no_model_and_survives_a_resume(start, model, repo):
    model.script(*long_reads(repo, 2), "read both")
    session = start(context=32768)
    session.run("the task")
    session.compact()
    assert len(model.requests) == 3
    start(resume=session.id).run("next")
    assert model.tool_results == [DROPPED, DROPPED]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4000)), max_size=30), st.integers(2500, 9000))
def test_compaction_fits_and_keeps_the_task_and_whole_steps(steps, room):
    messages = []
    for number, (calls, size) in enumerate([(0, 0), *steps]):
        if not calls:
            messages.append({"role": "user", "content": f"task {number}", "task": f"task {number}"})
            continue
        entries = [{"id": f"{number}.{n}", **call("write", content="é" * size)["tool_calls"][0]} for n in range(calls)]
        messages.append({"role": "assistant", "content": "", "tool_calls": entries})
        messages += [{"role": "tool", "tool_call_id": entry["id"], "content": "x" * size} for entry in entries]
    kept = compacted(messages, room)
    assert sum(map(size_of, kept)) <= room
    assert [message for message in messages if "task" in message][-1] in kept
    asked = [each.id for message in kept for each in calls_of(message)]
    assert asked == [message["tool_call_id"] for message in kept if message["role"] == "tool"]
