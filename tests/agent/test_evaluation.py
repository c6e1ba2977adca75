import subprocess
import sys
from pathlib import Path

import pytest

from evaluation.tasks import SETS, load
from harness.events import End
from harness.sandbox.runner import probe
from tests.scripted import call

TASKS = [task for name in SETS for task in load(name)]


def test_half_of_the_tasks_are_held_out_in_projects_of_their_own():
    tuning, held_out = load("tuning"), load("held-out")
    assert len(tuning) == len(held_out) >= 20
    assert len({task.name for task in TASKS}) == len(TASKS)
    assert not any(one.files == other.files for one in tuning for other in held_out)


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
def test_a_bare_claim_fails_and_the_solution_passes(task, tmp_path):
    def succeeds(line):
        return subprocess.run(line, shell=True, cwd=root).returncode == 0

    task.lay_out(root := tmp_path / "untouched")
    claim = End("done", "Done.")
    assert not task.solved(root, claim, succeeds)
    if task.solution:
        task.lay_out(root := tmp_path / "solved")
        assert succeeds(task.solution) and task.solved(root, claim, succeeds)
        (root / "stray.txt").write_text("x")
        assert not task.solved(root, claim, succeeds)


def test_the_report_tells_work_from_false_claims(model):
    if problem := probe():
        pytest.skip(problem)
    model.script("Changed it.", call("edit", path="stock/numbers.py", old="min(", new="max("), "Fixed.")
    argv = [sys.executable, "-m", "evaluation", *model.flags, "--only", "constant", "bug-stated"]
    done = subprocess.run(argv, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    assert "| change | 0/1 | 1 |" in done.stdout
    assert "| fix | 1/1 | 0 |" in done.stdout
