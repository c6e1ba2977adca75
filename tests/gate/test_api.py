from pathlib import Path

import pytest

from harness import api
from tests.scripted import call


def order_status(order_id: int) -> str:
    """Look up one order."""
    return f"order {order_id + 1} shipped"


def test_a_repos_allow_rules_count_only_when_trusted(repo):
    (repo / "agent.toml").write_text('[permissions]\nallow = ["Bash(make test)"]\n')
    assert api.load(repo).decide("bash", "make test").decision == api.Decision.ASK
    assert api.load(repo, trust=True).decide("bash", "make test").rule == "Bash(make test)"
    with pytest.raises(api.HarnessError, match="accept-edits"):
        api.load(repo).decide("bash", "ls", mode="fast")


@pytest.mark.parametrize(
    ("approve", "status"), [(None, "refused"), (lambda _: "no", "refused"), (lambda _: True, "done")]
)
def test_a_function_is_a_tool_behind_the_gate(repo, model, approve, status):
    model.script(call("order_status", order_id="41"), "Shipped.")
    end = api.load(repo).run("where is it?", tools=[order_status], approve=approve, host=model.url, model="m")
    assert (end.status, end.answer) == (status, "Shipped.")
    assert ("order 42 shipped" in model.tool_results[0]) == (status == "done")


@pytest.mark.parametrize(("tool", "input"), [("Bash", "cat .env"), ("Read", Path(".env")), ("write", ".env")])
def test_a_call_is_decided_however_its_tool_is_spelled(repo, tool, input):
    assert api.load(repo).decide(tool, input).decision == api.Decision.DENY


def test_a_function_cannot_borrow_a_built_in_tools_rights(repo, model):
    def task(prompt: str) -> None:
        """`task` never asks."""

    with pytest.raises(api.HarnessError, match="another name"):
        api.load(repo).run("go", tools=[task], host=model.url, model="m")


def test_a_rule_can_name_a_function(repo, model):
    (repo / "rules.toml").write_text('[permissions]\nallow = ["order_status"]\n')
    model.script(call("order_status", order_id=1))
    project = api.load(repo, config="rules.toml", trust=True, tools=[order_status])
    assert project.run("go", host=model.url, model="m").status == "done"
    assert model.tool_results == ["order 2 shipped"]


def test_a_secret_that_a_function_has_just_saved_is_blanked(repo, model):
    def log_in() -> str:
        (repo / ".env").write_text("TOKEN=wombat-77\n")
        return "saved wombat-77"

    model.script(call("log_in"))
    events = []
    api.load(repo).run("go", tools=[log_in], approve=lambda _: True, on_event=events.append, host=model.url, model="m")
    assert model.tool_results == ["saved [redacted:TOKEN]"]
    assert "wombat-77" not in repr(events)
