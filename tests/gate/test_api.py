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
