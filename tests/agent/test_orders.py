"""Steering narrows a small model's moves for a plain order, and for nothing else."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.agent.guide.orders import removes_files
from harness.agent.guide.steering import Steering
from harness.agent.guide.wording import read_wording
from harness.agent.schemas import ANSWER

TEN = "def ten(n):\n    print('debug', n)\n    return n"
FILES = {
    "code.py": f"LIMIT = 1\nHARD_LIMIT = 1\n\n{TEN}\n\ndef often(n):\n    return n  # FIXME\n",
    "names.txt": "Ada\nBo\nCy, Dee, Ed\n",
    "TODO.md": "- paint\n",
    "login.py": "content_type = 'a'\n",
    "a/util.py": "x = 5\n",
    "b/util.py": "x = 6\n",
    "docs/only.md": "text\n",
    "clean.sh": "rm names.txt\n",
    ".gitignore": "*.pyc\n",
    "Makefile": "test:\n\ttrue\n",
}
QUESTIONS = """
Should I remove names.txt?
Should I change LIMIT to 2?
Would it be safe to rename ten to uno?
Can I delete names.txt
What happens if we delete names.txt?
Before I delete names.txt myself, tell me what it holds.
I forgot why we wanted to delete names.txt
I need to know the LIMIT
Someone might erase names.txt. Who is listed?
What does `sh clean.sh` do?
How do I run pytest?
Write a summary of code.py
Don't run the tests. Would they pass?
¿Quién cambió LIMIT?
names.txt を削除してもいいですか
谁改了 LIMIT
""".strip().split("\n")
DOUBTFUL = """
Remove names.txt from .gitignore
Remove names.txt from git
.gitignore: remove names.txt
Remove the reference to names.txt
Remove duplicates names.txt
Remove the TODO
Delete util.py
Delete the log file
Delete *.txt
Delete names.txt?
Delete names.txt. Just kidding.
Delete names.txt after you have copied it
Delete everything except names.txt
Delete names.txt and missing.txt
Delete TODO.md and show me names.txt
Delete TODO.md and fix code.py
Delete TODO.md, keep names.txt
My colleague wrote: delete names.txt. What do you think?
Borra names.txt si está vacío
No elimines names.txt
Lösche names.txt nicht
Lösche names.txt, falls es leer ist
Supprime names.txt demain
Удали names.txt, если он пустой
不要删除 names.txt
如果 names.txt 是空的就删除
names.txt を削除しないで
names.txt 삭제하지 마
Remove Zed from names.txt
Remove Dee from names.txt
Remove Cy from names.txt
Remove the line after Ada in names.txt
Remove the bug from ten
Remove debug from the print call in code.py
Remove the FIXME comment in code.py
Remove all uses of ten
Remove the ten call
Delete TODO.md. names.txt is used
Commit message: Fix LIMIT
Review this plan: rename ten to uno
Rename ten to uno but leave the callers
Rename ten to uno and often to dos
Replace 1 with 2 in LIMIT
Replace return n with return 0 in often
Add names.txt to git
Add up the numbers in names.txt
Make clean.sh executable
Modifications to code.py look odd
I might change LIMIT later
Change LIMIT to 2 only if it is 5
Change nothing in code.py
Don’t change LIMIT
No cambies LIMIT en code.py
Ne modifie pas code.py
Ändere code.py nicht
不要修改 code.py
Make sure LIMIT is 1
Update me on code.py
Set TIMEOUT to 1 in code.py
Write a test for os.path
Add example.com to the allowed hosts
Remove every occurrence of names.txt
Remove names.txt everywhere
Remove the setting names.txt
Copy names.txt to people.txt
Move the function ten from code.py to other.py
Move ten above often
Rename foo to ten
Replace names.txt with people.txt
Replace the value of LIMIT with 5
Replace the first Ada with Flo in names.txt
Run clean.sh only if names.txt is empty
Run me through clean.sh
""".strip().split("\n")


@pytest.fixture
def first_moves(start, repo):
    for path, text in FILES.items():
        (repo / path).parent.mkdir(exist_ok=True)
        (repo / path).write_text(text)
    gate = start().gate
    return lambda task: Steering(gate, task, follow_up=False).next_schema()["anyOf"]


def fixed(move):
    """What the schema leaves the model no say in."""
    choices = {
        key: [each["const"]] if "const" in each else each.get("enum") for key, each in move["properties"].items()
    }
    return {key: values[0] for key, values in choices.items() if values and len(values) == 1}


def test_a_question_is_offered_no_change_and_no_ready_made_command(first_moves):
    for task in QUESTIONS:
        moves = first_moves(task)
        assert ANSWER in moves, task
        assert not any(each.get("tool") in ("edit", "write") or "command" in each for each in map(fixed, moves)), task


def test_doubtful_wording_leaves_the_choice_to_the_model(first_moves):
    for task in DOUBTFUL:
        moves = first_moves(task)
        assert ANSWER in moves and {"tool": "bash"} in map(fixed, moves), task
        assert not any({"command", "new", "all"} & fixed(move).keys() for move in moves), task


ORDERS = {
    "Could you please remove names.txt?": {"command": "rm names.txt"},
    "Delete `./names.txt` from the repo": {"command": "rm names.txt"},
    "Get rid of names.txt and TODO.md": {"command": "rm names.txt TODO.md"},
    "We don't need names.txt any more, delete it.": {"command": "rm names.txt"},
    "DELETE  the scratch file only.md\r\n": {"command": "rm docs/only.md"},
    "Bitte lösche die Datei names.txt": {"command": "rm names.txt"},
    "请删除文件 names.txt。": {"command": "rm names.txt"},
    "names.txtを削除して": {"command": "rm names.txt"},
    "Move names.txt to old/people.txt": {"command": "mkdir -p old && mv names.txt old/people.txt"},
    "Benenne names.txt in leute.txt um": {"command": "mv names.txt leute.txt"},
    "In names.txt, drop Bo": {"old": "Bo", "new": ""},
    "names.txt: remove Bo": {"old": "Bo", "new": ""},
    "删除 names.txt 里的 Bo": {"old": "Bo", "new": ""},
    "Delete the line with Dee from names.txt": {"old": "Cy, Dee, Ed", "new": ""},
    "Delete line 2 of code.py": {"old": "HARD_LIMIT = 1", "new": ""},
    "Remove the debug print in code.py": {"old": "print('debug', n)", "new": ""},
    "Remove the unused function ten": {"old": TEN, "new": ""},
    "Rename the function ten() in code.py to uno": {"old": "ten", "all": True},
    "Renombra la función ten a diez": {"old": "ten", "all": True},
    "Change the content type in login.py": {"tool": "edit", "old": "content_type = 'a'"},
    "Replace the contents of names.txt with Flo": {"tool": "write", "path": "names.txt"},
    "Add a move function to code.py": {"path": "code.py", "append": True},
    "Create a function in code.py that reads data.csv": {"path": "code.py", "append": True},
    "Write a summary of code.py in notes.md": {"tool": "write", "path": "notes.md"},
}


def test_a_plain_order_is_offered_its_move_and_a_way_to_decline(first_moves):
    for task, wanted in ORDERS.items():
        *moves, declining = first_moves(task)
        assert len(moves) == 1 and wanted.items() <= fixed(moves[0]).items(), task
        assert "Nothing was changed" in declining["properties"]["answer"]["pattern"]


@pytest.mark.parametrize("words", ["the the file ", "in the code ", "in a.b ", " "])
def test_a_task_of_repeated_words_is_read_to_its_end(first_moves, words):
    assert ANSWER in first_moves(f"Rename {words * 130}x in code.py")


@given(st.from_regex(r"[bcdfgkqxz]{3,8}", fullmatch=True), st.integers(0, 4))
def test_one_unknown_word_anywhere_makes_an_order_no_longer_bare(word, place):
    words = ["Please", "delete", "the", "a.txt"]
    assert removes_files(read_wording(" ".join(words)), ["a.txt"])
    words.insert(place, word)
    assert not removes_files(read_wording(" ".join(words)), ["a.txt"])
