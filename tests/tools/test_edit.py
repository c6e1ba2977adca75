import os
import re
import resource
import subprocess

import pytest

from harness.errors import ToolError
from harness.events import Answer
from harness.tools.files import Target, explained, replace_file
from harness.workspace import Workspace
from tests.tools.conftest import approve

EDITS = {
    "crlf": (b"a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", b"a\r\nx\r\ny\r\nc\r\n"),
    "crlf, new line in one": (b"a\r\nb\r\n", "b", "b\nc", b"a\r\nb\r\nc\r\n"),
    "crlf, old starts at an ending": (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
    "mixed endings": (b"a\nb\r\nc\n", "b", "b\nb2", b"a\nb\r\nb2\r\nc\n"),
    "bom": (b"\xef\xbb\xbfa\nb\n", "a  \n", "x\n", b"\xef\xbb\xbfx\nb\n"),
    "latin-1": (b"caf\xe9\nx = 1\n", "x = 1", "x = 2", b"caf\xe9\nx = 2\n"),
    "no final newline": (b"a\r\nb", "b\n", "c\nd\n", b"a\r\nc\r\nd"),
    "form feed": (b"a\x0cb\xe2\x80\xa8c\nd \n", "d\n", "e\n", b"a\x0cb\xe2\x80\xa8c\ne\n"),
    "trailing spaces": (b"a  \nb\t\nc\n", "a\nb", "x", b"x\nc\n"),
    "indent lost": (b"  if a:\n    b\n", "if a:\n  b", "if a:\n  b\n\n  c", b"  if a:\n    b\n\n    c\n"),
    "indent too shallow": (b"    a\n", "  a", "  a\n\n  b", b"    a\n\n    b\n"),
    "indent left out of old": (b"    a\n", "a", "a\n    b", b"    a\n    b\n"),
    "indent added": (b"if a:\n  b\n", "  if a:\n    b", "  if z:\n    b", b"if z:\n  b\n"),
    "tabs as spaces": (
        b"{\n\tif a {\n\t\tb\n",
        "  if a {\n    b",
        "  if a {\n    b\n      c",
        b"{\n\tif a {\n\t\tb\n\t\t\tc\n",
    ),
    "spaces as tabs": (b"if a:\n    b\n", "\tb", "\tb\n\t\tc", b"if a:\n    b\n        c\n"),
    "literal": (b"x\n", "x", r"\1 $& C:\new \g<0>", rb"\1 $& C:\new \g<0>" + b"\n"),
    "numbers in both": (b"a\nb\nc\n", "2|b\n3|c", "2|b\nextra\n3|d", b"a\nb\nextra\nd\n"),
    "numbers in old": (b"a\nb\n", "     2\tb", "c", b"a\nc\n"),
    "numbers in new": (b"a\nb\n", "b", "2|c", b"a\nc\n"),
    "a number picks the match": (b"a\na\na\n", "2|a", "b", b"a\nb\na\n"),
    "cat's numbers in new": (b"a\nb\n", "b", "     2\tc", b"a\nc\n"),
    "numbering a list": (b"a\nb\n", "a\nb", "1: a\n2: b", b"1: a\n2: b\n"),
    "adding a column of ids": (b"a\nb\n", "a\nb", "1\ta\n2\tb", b"1\ta\n2\tb\n"),
    "data like numbers": (b"1|ann\n2|bob\n", "2|bob", "2|bob\n3|cy", b"1|ann\n2|bob\n3|cy\n"),
    "keys like numbers": (b"codes:\n  x: y\n", "  x: y", "  200: ok\n  404: no", b"codes:\n  200: ok\n  404: no\n"),
    "numbers before such keys": (b"200: ok\n", "200: ok", "1|200: ok\n404: no", b"200: ok\n404: no\n"),
    "a list that starts at 1": (b"todo\n", "todo", "1: wash", b"1: wash\n"),
    "an empty file": (b"", "", "a\n", b"a\n"),
}


@pytest.mark.parametrize(("before", "old", "new", "after"), EDITS.values(), ids=EDITS)
def test_edits(tools, repo, before, old, new, after):
    (repo / "f").write_bytes(before)
    result = tools.edit(path="f", old=old, new=new)
    assert result.ok, result.text
    assert (repo / "f").read_bytes() == after


FAILURES = {
    "duplicates": ("x = 1\ny\nx = 1\n", "x = 1", "x = 2", "2 times.*\n1\\|x = 1\n3\\|x = 1"),
    "overlaps": ("aaa\n", "aa", "b", "2 times"),
    "near miss": (
        "a\ntotal = price * count\n",
        "total = price * amount",
        "z",
        "closest.*\n2\\|total = price \\* count",
    ),
    "invented middle": ("def f():\n  keep()\n  end()\n", "def f():\n  other()\n  end()", "z", "closest"),
    "applied": ("port = 9000\n", "port = 8000", "port = 9000", "already applied"),
    "applied, one word": ("port = 9000\n", "8000", "9000", "already applied"),
    "numbers": ("alpha\n", "1|alpho", "z", "copied the line numbers"),
    "wrong numbers in new": ("a\nb\n", "b", "7|c", "copied the line numbers"),
    "uneven indent": ("a:\n  b\n    c\n", "a:\nb\nc", "z", "closest"),
    "unrelated": ("a\n", "zzzz", "y", "does not contain.*\n1\\|a"),
    "empty old": ("a\n", "", "b", "old must be"),
    "same": ("a\n", "a", "a", "same"),
    "elided": ("a\nb\nc\n", "a\nb\nc", "x\n# ... rest unchanged ...", "full text"),
}


@pytest.mark.parametrize(("before", "old", "new", "advice"), FAILURES.values(), ids=FAILURES)
def test_a_failure_writes_nothing_and_gives_a_next_step(tools, repo, before, old, new, advice):
    (repo / "f").write_text(before)
    result = tools.edit(path="f", old=old, new=new)
    assert not result.ok
    assert re.match(f"Nothing was written.*{advice}", result.text), result.text
    assert (repo / "f").read_text() == before


def test_all_replaces_each_match_and_the_diff_applies(tools, repo):
    before = "".join(f"{'old' if n in (1, 3, 30) else n}\n" for n in range(31)).rstrip()
    (repo / "f").write_text(before)
    result = tools.edit(path="f", old="old", new="new\nline", all="true")
    assert (repo / "f").read_text() == before.replace("old", "new\nline")
    assert "3 places" in result.text
    assert "33|new" in result.text
    subprocess.run(["git", "apply", "-R"], input=result.diff.encode(), check=True)
    assert (repo / "f").read_text() == before


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    cc a.c", "    cc a.c\n    strip a"),
        ("all:\n        cc a.c\n", "all:\n        cc a.c\n        strip a\n"),
        ("cc a.c", "cc a.c\n  strip a"),
    ],
)
def test_a_recipe_sent_with_spaces_still_starts_with_a_tab(tools, repo, old, new):
    (repo / "Makefile").write_text("X = a \\\n    b\nall:\n\tcc a.c\n")
    assert tools.edit(path="Makefile", old=old, new=new).ok
    assert (repo / "Makefile").read_text() == "X = a \\\n    b\nall:\n\tcc a.c\n\tstrip a\n"


@pytest.mark.parametrize(("name", "text"), [("a.py", "x = (1)\n"), ("a.json", '{"x": [(1)]}'), ("a.toml", "x = [1]\n")])
def test_a_new_syntax_error_is_reported_once(tools, repo, name, text):
    (repo / name).write_text(text.replace("[(1)]", "[1]"))
    assert "syntax error" in tools.edit(path=name, old="1", new="1[").text
    assert "syntax error" not in tools.edit(path=name, old="x", new="y").text


def test_mode_and_link_are_kept(tools, repo):
    (repo / "app.py").chmod(0o751)
    (repo / "link.py").symlink_to("app.py")
    assert tools.edit(path="link.py", old="hi", new="ho").ok
    assert (repo / "link.py").is_symlink()
    assert ((repo / "app.py").read_text(), (repo / "app.py").stat().st_mode & 0o777) == ("print('ho')\n", 0o751)


def test_a_new_file_gets_its_folders_and_the_usual_mode(tools, repo):
    assert tools.write(path="ä/b/ç.txt", content="héllo").ok
    assert (repo / "ä/b/ç.txt").read_text() == "héllo"
    assert (repo / "ä/b/ç.txt").stat().st_mode == (repo / "app.py").stat().st_mode


def test_the_hash_check_goes_by_content(tools, repo):
    file = repo / "app.py"
    shown = re.search(r"hash (\w+)", tools.read(path="app.py").text)[1]
    os.utime(file, (1, 1))
    assert not tools.edit(path="app.py", old="hi", new="ho", hash="0badc0de").ok
    assert not tools.write(path="app.py", content="", hash="0badc0de").ok
    assert tools.edit(path="app.py", old="hi", new="ho", hash=shown).ok
    times = file.stat()
    file.write_text("PRINT('ho')\n")
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    refusal = tools.edit(path="app.py", old="ho", new="hu")
    assert (refusal.ok, "1|PRINT('ho')" in refusal.text) == (False, True)
    assert tools.edit(path="app.py", old="ho", new="hu").ok


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("edit", {"path": "app.py", "old": "hi", "new": "ho"}), ("write", {"path": "new.py", "content": "x"})],
)
def test_a_change_made_while_the_user_read_the_prompt_is_kept(start, repo, tool, arguments):
    def type_meanwhile(question):
        assert "\n+" in question.diff
        (repo / arguments["path"]).write_text("print('hi')  # mine\n")
        return Answer("once")

    assert not start(mode="default", approver=type_meanwhile).gate.call(tool, arguments).ok
    assert (repo / arguments["path"]).read_text() == "print('hi')  # mine\n"


def test_write_replaces_only_what_was_read_whole(tools, repo):
    assert "1|print('hi')" in tools.write(path="app.py", content="x\n").text
    assert (repo / "app.py").read_text() == "print('hi')\n"
    assert tools.write(path="app.py", content="x\n").ok
    (repo / "f").write_text("a\nb\nc\n")
    tools.read(path="f", limit=2)
    assert tools.edit(path="f", old="a", new="A").ok
    assert "not read all" in tools.write(path="f", content="x\n").text
    assert (repo / "f").read_text() == "A\nb\nc\n"


def test_a_file_that_needs_approval_is_neither_shown_nor_replaced_unread(start, tmp_path):
    outside = tmp_path / "notes.txt"
    outside.write_text("private words\n")
    assert "private" not in start(approver=lambda _: Answer("no")).edit(path=str(outside), old="?", new="!").text
    assert not start(approver=approve).write(path=str(outside), content="gone").ok
    assert outside.read_text() == "private words\n"


@pytest.mark.parametrize(
    ("line", "is_elision"),
    [
        ("# rest of the file unchanged", True),
        ("// ... existing code ...", True),
        ("    # ... (rest of the code remains the same)", True),
        ("<!-- Rest of file -->", True),
        ("/* other methods unchanged */", True),
        ("[remaining lines omitted]", True),
        ("# (the rest is unchanged)", True),
        ("# Leave the rest of the file unchanged when the header is missing.", False),
        ("    ...", False),
        ("    ...rest,", False),
        ("    ...other,", False),
        ("    ...existing.items,", False),
        ('print("existing code here")', False),
    ],
)
def test_write_refuses_a_note_in_place_of_code(tools, repo, line, is_elision):
    tools.read(path="app.py")
    assert tools.write(path="app.py", content=f"import os\n{line}\n").ok != is_elision


@pytest.mark.parametrize(
    "note", ["# ...", "/* ... */", "# all else stays the same", "// no changes below", "# [unchanged]"]
)
def test_a_vague_note_is_refused_only_where_lines_are_lost(tools, repo, note):
    (repo / "f").write_text("a\nb\nc\n")
    tools.read(path="f")
    assert "would replace real text" in tools.write(path="f", content=f"z\n{note}\n").text
    assert tools.write(path="f", content=f"a\nb\nc\n{note}\n").ok
    assert tools.write(path="f", content=f"a\n{note}\n").ok


def test_write_can_number_a_list(tools, repo):
    (repo / "f").write_text("apples\npears\n")
    tools.read(path="f")
    tools.write(path="f", content="1: apples\n2: pears\n")
    assert (repo / "f").read_text() == "1: apples\n2: pears\n"


def test_write_makes_no_file_of_a_name_with_a_stray_space(tools, repo):
    assert "space" in tools.write(path="app.py ", content="x").text
    assert not (repo / "app.py ").exists()


def test_the_model_is_shown_no_bom_and_told_that_endings_stay(tools, repo):
    (repo / "f").write_bytes(b"\xef\xbb\xbfa\r\n")
    assert "\n1|b\n" in tools.edit(path="f", old="a", new="b").text
    assert "CRLF line endings are kept" in tools.edit(path="f", old="\r\n", new="\n").text


def test_extended_attributes_are_kept(tools, repo):
    try:
        os.setxattr(repo / "app.py", "user.origin", b"here")
    except (AttributeError, OSError):
        pytest.skip("no extended attributes here")
    assert tools.edit(path="app.py", old="hi", new="ho").ok
    assert os.getxattr(repo / "app.py", "user.origin") == b"here"


def test_write_keeps_what_the_model_cannot_see_and_drops_what_read_added(tools, repo):
    (repo / "f").write_bytes(b"\xef\xbb\xbfa\r\nb\r\n")
    page = tools.read(path="f").text
    assert tools.write(path="copy", content=page).ok
    assert (repo / "copy").read_bytes() == b"a\nb"
    assert tools.write(path="f", content="1|a\n2|c\n").ok
    assert (repo / "f").read_bytes() == b"\xef\xbb\xbfa\r\nc\r\n"
    assert tools.write(path="table", content="1|ann\n2|bob\n").ok
    assert (repo / "table").read_text() == "1|ann\n2|bob\n"


def test_bytes_that_are_not_utf8_are_not_overwritten_by_their_stand_in(tools, repo):
    (repo / "f").write_bytes(b"caf\xe9\n")
    tools.read(path="f")
    assert "not UTF-8" in tools.write(path="f", content="caf\ufffd\nmore\n").text
    assert (repo / "f").read_bytes() == b"caf\xe9\n"


def test_a_secret_keeps_its_bytes_and_its_placeholder_is_never_written(secret, tools, repo):
    (repo / "s.py").write_text(f'KEY = "{secret}"\nRETRIES = 7\n')
    line = tools.read(path="s.py").text.split("\n")[0].removeprefix("1|")
    assert "[redacted:" in line
    for result in (
        tools.write(path="s.py", content=f"{line}\n"),
        tools.write(path="other.py", content=f"{line}\n"),
        tools.edit(path="s.py", old=line, new=f"{line}  # key"),
        tools.edit(path="s.py", old=line, new="KEY = None"),
        tools.edit(path="s.py", old="sk-", new="sk- "),
    ):
        assert (result.ok, "9fK2" in result.text) == (False, False)
    assert tools.edit(path="s.py", old="7", new="8", all=True).ok
    assert (repo / "s.py").read_text() == f'KEY = "{secret}"\nRETRIES = 8\n'


def test_a_write_that_runs_out_of_room_leaves_the_file_whole(repo):
    file, names = repo / "app.py", sorted(os.listdir(repo))
    target = Target("app.py", str(file), str(file))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(ToolError, match="Nothing was changed"), explained(target):
            replace_file(target, [b"x" * 2**21], file.stat())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (file.read_text(), sorted(os.listdir(repo))) == ("print('hi')\n", names)


def test_a_dry_run_reads_what_it_borrows_and_never_writes_it(start, repo, tmp_path, secret):
    (repo / "node_modules/lib").mkdir(parents=True)
    (repo / "node_modules/lib/index.js").write_text("exports.x = 1\n")
    (repo / "node_modules/alias").symlink_to("lib")
    (repo / "node_modules/key").symlink_to("../.env")
    (view := tmp_path / "view").mkdir()
    tools = start(workspace=Workspace(view, view, repo, ("node_modules",)))
    assert "exports.x" in tools.read(path="node_modules/alias/index.js").text
    assert "exports.x" in tools.grep(pattern="exports", path="node_modules").text
    assert not tools.read(path="node_modules/key").ok
    assert "dry run" in tools.edit(path="node_modules/lib/index.js", old="1", new="2").text
    assert tools.write(path=str(repo / "new.txt"), content="x").ok
    assert ((view / "new.txt").exists(), (repo / "new.txt").exists()) == (True, False)
