"""What a small model is shown and offered. Whether it then succeeds is the evaluation's to measure."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.agent.guide.source import Source
from harness.agent.guide.vocabulary import Work
from harness.agent.guide.wording import read_wording
from harness.effects import Mode
from harness.sandbox.runner import probe

CODE = "LIMIT = 1\nHARD_LIMIT = 1\n\ndef ten(n):\n    return n\n\ndef often(n):\n    return n\n"


@pytest.fixture
def run(start, small, repo):
    (repo / "code.py").write_text(CODE)
    (repo / "names.txt").write_text("Ada\nBo")

    def run_task(task, *replies, **options):
        small.script(*map(json.dumps, replies))
        return start(**options).run(task)

    return run_task


def offered(request):
    """Each move's name, and the schema of its other keys."""
    moves = [move["properties"] for move in request["format"]["anyOf"]]
    return {move["tool"]["const"] if "tool" in move else "answer": move for move in moves}


def shown(model):
    return model.requests[0]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("task", "work"),
    [
        ("What is the limit set to?", [Work.ASK]),
        ("In a.py, does add() remove anything?", [Work.ASK]),
        ("Can you set it to 3?", [Work.CHANGE]),
        ("Write a file which lists them", [Work.CREATE]),
        ("Find the bug and fix it, then run the tests.", [Work.CHANGE, Work.RUN]),
        ("Don't change anything. Explain 'delete me'.", [Work.ASK]),
        ("Lösche a.txt", [Work.DELETE]),
        ("a.txtを削除して", [Work.DELETE]),
        ("Сколько строк?", [Work.ASK]),
        ("Thanks!", []),
        ("Do the same for b.py", []),
        ("The limit should be 3. Then run the tests.", [Work.CHANGE, Work.RUN]),
        ("Run the tests, they should pass.", [Work.RUN]),
        ("sum_up has a bug: it should add them", [Work.CHANGE]),
        ("It crashes when the list is empty, and must return 0.", [Work.CHANGE]),
        ("What should it return", [Work.ASK]),
        ("In the report change the date", [Work.CHANGE]),
        ("Give me the port", [Work.ASK]),
    ],
)
def test_the_kind_of_work_is_read_from_the_wording(task, work):
    assert list(read_wording(task).work) == work


def test_a_question_sees_its_file_and_cannot_edit(run, small):
    assert run("What is HARD_LIMIT?", {"answer": "1"}).answer == "1"
    assert "code.py (8 lines)" in shown(small) and "Ada" not in shown(small)
    assert not {"edit", "write"} & offered(small.requests[0]).keys()


def test_a_denied_file_is_neither_shown_nor_offered(run, small):
    run("Change Ada in names.txt", deny=["Read(names.txt)"])
    run("Who is Ada?", deny=["Read(names.txt)"])
    assert "Bo" not in json.dumps(small.requests)


def test_a_fix_is_offered_its_functions_lines_and_no_claim_until_it_is_made(run, small, repo):
    run("Fix often", {"tool": "edit", "path": "code.py", "old": "return n", "new": "n += 1\nreturn n"})
    before, after = map(offered, small.requests)
    assert (list(before), list(after)) == (["edit", "answer"], ["answer"])
    assert before["edit"]["old"] == {"enum": ["return n"]}
    assert "Nothing was changed" in before["answer"]["answer"]["pattern"]
    assert "def often" in shown(small) and "def ten" not in shown(small)
    assert (repo / "code.py").read_text() == CODE.removesuffix("return n\n") + "n += 1\n    return n\n"


def test_a_file_shown_in_part_cannot_be_overwritten(run, repo):
    run("Fix often", {"tool": "write", "path": "code.py", "content": "x"})
    assert (repo / "code.py").read_text() == CODE


@pytest.mark.parametrize(
    ("task", "path", "edit", "result"),
    [
        ("Set LIMIT to 2", "code.py", {"old": "LIMIT = 1", "new": "LIMIT = 2"}, CODE.replace("1", "2", 1)),
        ("Rename ten to uno", "code.py", {"old": "ten", "new": "uno", "all": True}, CODE.replace(" ten", " uno")),
        ("Remove Ada from names.txt", "names.txt", {"old": "Ada", "new": ""}, "Bo"),
        ("Fix ten", "code.py", {"old": "return n", "new": "return 1\n\ndef often(n):"}, CODE.replace("n n", "n 1", 1)),
    ],
)
def test_a_short_hand_edit_is_made_exact(run, small, repo, task, path, edit, result):
    run(task, {"tool": "edit", "path": path, **edit})
    assert offered(small.requests[0])["edit"].keys() == {"tool", "path", *edit}
    assert (repo / path).read_text() == result


def test_a_steered_edit_still_needs_approval_and_its_refusal_is_admitted(run, small, repo):
    end = run(
        "Change Bo to Cy in names.txt",
        {"tool": "edit", "path": "names.txt", "old": "Bo", "new": "Cy"},
        agent={"mode": Mode.DEFAULT},
    )
    assert (end.status, (repo / "names.txt").read_text()) == ("refused", "Ada\nBo")
    assert "Nothing was changed" in offered(small.requests[1])["answer"]["answer"]["pattern"]


def test_plan_mode_offers_no_change(run, small):
    run("Set LIMIT to 2", agent={"mode": Mode.PLAN})
    assert "answer" in offered(small.requests[0]) and "edit" not in offered(small.requests[0])


def test_tests_must_be_run_before_they_are_reported_on(run, small, repo):
    (repo / "Makefile").write_text("test:\n\ttrue\n")
    run("Do the tests pass?")
    assert offered(small.requests[0]) == {"bash": {"tool": {"const": "bash"}, "command": {"enum": ["make test"]}}}


@pytest.mark.parametrize("content", ["Cy\n", "Ada\nBo\nCy"])
def test_an_addition_goes_at_the_end_once(run, small, repo, content):
    run("Add Cy to names.txt", {"tool": "write", "path": "names.txt", "append": True, "content": content})
    assert "append" in offered(small.requests[0])["write"]
    assert (repo / "names.txt").read_text() == "Ada\nBo\nCy"


@pytest.mark.parametrize(
    ("task", "path"),
    [
        ("Make a file called notes with hi", "notes"),
        ("Add a LICENSE file", "LICENSE"),
        ("Create a Procfile", "Procfile"),
    ],
)
def test_a_new_file_needs_no_extension(run, small, task, path):
    run(task)
    assert offered(small.requests[0])["write"]["path"] == {"enum": [path]}


def test_a_value_that_looks_like_a_path_creates_no_file(run, small):
    run("Set LIMIT to example.org")
    assert list(offered(small.requests[0])) == ["edit", "answer"]


def test_a_phrase_is_replaced_whole(run, small, repo):
    (repo / "by.txt").write_text("By Ada King, with thanks to Ada.\n")
    run("Replace Ada King with Bo in by.txt")
    assert offered(small.requests[0])["edit"]["old"] == {"const": "Ada King"}


def test_a_second_value_is_due_after_the_first(run, small):
    run(
        "Set LIMIT to 2 and HARD_LIMIT to 3",
        {"tool": "edit", "path": "code.py", "old": "LIMIT = 1", "new": "LIMIT = 2"},
    )
    assert [move["old"] for move in offered(small.requests[1]).values()] == [{"enum": ["HARD_LIMIT = 1"]}]


def test_a_rename_goes_on_through_every_file_that_uses_the_name(run, small, repo):
    paths = [f"use{number}.py" for number in range(6)]
    for path in paths:
        (repo / path).write_text("get_all(forget_all)\n")
    run(
        "Rename get_all to fetch",
        *({"tool": "edit", "path": p, "old": "get_all", "new": "fetch", "all": True} for p in paths),
    )
    assert [list(offered(request)) for request in small.requests[1:]] == [["edit"]] * 5 + [["answer"]]
    assert {(repo / path).read_text() for path in paths} == {"fetch(forget_all)\n"}


def test_a_file_too_large_to_see_gets_no_blind_rename(run, small, repo):
    (repo / "big.py").write_text("ten = often = 0\n" * 9000)
    run("Rename ten to uno in big.py")
    assert "all" not in offered(small.requests[0])["edit"]


@pytest.mark.parametrize(("task", "goes_on"), [("Fix the typo in names.txt", True), ("Update names.txt", False)])
def test_only_the_search_for_a_fault_goes_on_to_the_next_line(run, small, task, goes_on):
    run(task, {"tool": "edit", "path": "names.txt", "old": "Ada", "new": "Ada"})
    assert offered(small.requests[1])["edit"]["old"] == {"enum": ["Bo"]}
    assert ("answer" not in offered(small.requests[1])) == goes_on


@pytest.mark.parametrize(("passes", "moves"), [(False, ["edit"]), (True, ["edit", "answer"])])
def test_a_fix_is_due_only_if_the_tests_do_fail(run, small, repo, passes, moves):
    if problem := probe():
        pytest.skip(problem)
    (repo / "test_it.py").write_text(f"assert {passes}\n")
    command = {"tool": "bash", "command": "python3 test_it.py"}
    run("Fix code.py so that the tests pass", command, agent={"mode": Mode.AUTO})
    assert list(offered(small.requests[1])) == moves


def test_a_second_thing_to_fix_may_follow_the_first(run, small):
    run("Fix ten and often", {"tool": "edit", "path": "code.py", "old": "return n", "new": "return 10"})
    assert {"edit", "answer"} <= offered(small.requests[1]).keys()


@pytest.mark.parametrize(
    ("old", "new", "result"),
    [
        ("go();", "if (a) {\n  go();\n}", "f() {\n  if (a) {\n    go();\n  }\n}"),
        ("go();", "stop();\n}", "f() {\n  stop();\n}"),
        ("go();", "stop()", "f() {\n  stop();\n}"),
        ("go();", "go()", "f() {\n  go()\n}"),
    ],
)
def test_brackets_and_endings_come_out_as_meant(old, new, result):
    text = "f() {\n  go();\n}"
    edit = Source("f.js", text.split("\n"), True, read_wording("")).exact_edit({"old": old, "new": new})
    assert text.replace(edit["old"], edit["new"]) == result


def test_a_large_file_is_shown_where_it_matters(run, small, repo):
    (repo / "big.py").write_text("filler = 0\n" * 9000 + "DEEP_VALUE = 7\n" + "filler = 0\n" * 9000)
    run("What is DEEP_VALUE in big.py?")
    assert "DEEP_VALUE = 7" in shown(small) and len(shown(small)) < 2500


@given(
    st.lists(st.sampled_from(["a", "ab", "  a", "b a", ""]), min_size=2), st.data(), st.sampled_from(["z", "a z", ""])
)
def test_an_exact_edit_changes_the_chosen_line_and_no_other(lines, data, new):
    lines = ["b", *lines]
    old = data.draw(st.sampled_from([line.strip() for line in lines if line]))
    index = [line.strip() for line in lines].index(old)
    edit = Source("f", lines, True, read_wording("")).exact_edit({"old": old, "new": new})
    text = "\n".join(lines)
    assert text.count(edit["old"]) == 1
    wanted = [*lines[:index], *[lines[index].replace(old, new)] * bool(new), *lines[index + 1 :]]
    assert text.replace(edit["old"], edit["new"]) == "\n".join(wanted)


@given(st.text())
def test_any_task_can_be_read(task):
    assert all(term in task or " " in term for term in read_wording(task).terms)
