from tests.scripted import call

TASK = '[agent]\ntools = ["task"]\n'


def tool_names(request):
    return [tool["function"]["name"] for tool in request["tools"]]


def test_a_subagent_starts_fresh_and_reports_back(run, model):
    ran = run(
        call("task", prompt="look"), call("read", path="app.py"), "It greets.", "Done.", config=TASK, prompt="xyzzy"
    )
    parent, child = model.requests[:2]
    assert "task" in tool_names(parent)
    assert "task" not in tool_names(child)
    assert "xyzzy" not in str(child)
    assert model.tool_results == ["It greets."]
    assert [event["tool"] for event in ran.of("decision")] == ["task", "read"]
    assert ran.end["answer"] == "Done."


def test_a_subagent_has_no_more_rights_than_its_parent(run, repo):
    ran = run(call("task", prompt="write"), call("write", path="a.txt", content="x"), config=TASK, flags=["--plan"])
    assert [event["decision"] for event in ran.of("decision")] == ["allow", "deny"]
    assert ran.code == 3
    assert not (repo / "a.txt").exists()


def test_what_a_subagent_read_does_not_count_as_read_by_its_parent(run, repo):
    script = (
        call("task", prompt="look"),
        call("read", path="app.py"),
        "Seen.",
        call("write", path="app.py", content="x"),
    )
    run(*script, config=TASK, flags=["--mode", "accept-edits"])
    assert (repo / "app.py").read_text() == "print('hi')\n"


def test_the_planner_only_reads_and_the_executor_gets_its_plan(run, repo, model):
    planner = call("write", path="early.txt", content="x"), "1. Write late.txt."
    executor = call("write", path="late.txt", content="x"), "Done."
    run(*planner, *executor, config='[model]\nplanner = "big"\n', flags=["--mode", "accept-edits"])
    assert [request["model"] for request in model.requests] == ["big", "big", "m", "m"]
    assert "1. Write late.txt." in model.requests[2]["messages"][-1]["content"]
    assert [path.name for path in repo.glob("*.txt")] == ["late.txt"]
