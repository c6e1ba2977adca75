import os
import re

import pytest

from harness.events import Answer


def test_lines_are_numbered_and_the_hash_is_shown(tools, repo):
    (repo / "a.txt").write_bytes(b"\xef\xbb\xbfone\r\ntwo\x0c\xe2\x80\xa8still two\ncaf\xe9")
    text = tools.read(path="a.txt").text
    assert re.fullmatch("1\\|one\n2\\|two\x0c\u2028still two\n3\\|caf\ufffd\n\\[hash [0-9a-f]{8}]", text)


@pytest.mark.parametrize(
    ("offset", "limit", "numbers"), [(3, 2, [3, 4]), ("9", None, [9, 10]), (-2, 0, [9, 10]), (0, 1, [1])]
)
def test_ranges(tools, repo, offset, limit, numbers):
    (repo / "a.txt").write_text("".join(f"line {n}\n" for n in range(1, 11)))
    rows = tools.read(path="a.txt", offset=offset, limit=limit).text.split("\n")[:-1]
    assert rows == [f"{n}|line {n}" for n in numbers]


def test_following_the_advice_pages_through_every_line(tools, repo):
    lines = [f"line {n} " + "x" * (n % 1500) for n in range(1, 3200)]  # several chunks of the file
    (repo / "big.txt").write_text("\n".join(lines))
    rows, offset = [], 1
    while offset:
        text = tools.read(path="big.txt", offset=offset).text
        assert len(text) <= 25_000
        rows += text.split("\n")[:-1]
        offset = (found := re.search(r"offset=(\d+)", text)) and int(found[1])
    assert rows == [f"{n}|{line}" for n, line in enumerate(lines, 1)]
    assert tools.write(path="big.txt", content="short\n").ok


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x89PNG\0\0\0", "binary"),
        ("héllo".encode("utf-16"), "UTF-16"),
        ("héllo".encode("utf-32"), "UTF-32"),
        (b"x" * 2**20, "line too long"),
        (b"", "empty file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_odd_files_get_a_short_answer_that_names_the_cause(tools, repo, content, cause):
    (repo / "odd").write_bytes(content)
    text = tools.read(path="odd").text
    assert cause in text
    assert len(text) < 2200


def test_what_is_not_a_file_says_what_to_do(tools, repo):
    os.mkfifo(repo / "pipe")
    (repo / "src").mkdir()
    (repo / "src/config.py").write_text("x = 1\n")
    assert "FIFO" in tools.read(path="pipe").text
    assert "FIFO" in tools.write(path="pipe", content="x").text
    assert "glob" in tools.read(path="src").text
    assert "Did you mean src/config.py?" in tools.read(path="config.py").text
    assert "Did you mean src/config.py?" in tools.read(path="src/confg.py").text
    assert "only 1 line" in tools.read(path="app.py", offset=5).text
    assert not tools.read(path="a\0b").ok


@pytest.mark.parametrize("padding", [1980, 1990, 1999])
@pytest.mark.parametrize("tail", [10, 200_000])
def test_a_cut_never_shows_part_of_a_secret(secret, tools, repo, padding, tail):
    (repo / "bundle.js").write_text("x" * padding + secret + "y" * tail)
    assert "sk-l" not in tools.read(path="bundle.js").text


def test_a_hard_link_to_a_denied_file_is_not_read(start, repo):
    (repo / "private.txt").write_text("the\nplain words\n" * 20)
    os.link(repo / "private.txt", repo / "innocent.txt")
    os.link(repo / "app.py", repo / "twin.py")
    tools = start('[permissions]\ndeny = ["Read(private.txt)"]')
    for result in tools.read(path="innocent.txt"), tools.edit(path="innocent.txt", old="?", new="!"):
        assert "hard link" in result.text
    assert tools.grep(pattern="plain").text.startswith("No matches")
    assert tools.read(path="twin.py").ok


@pytest.mark.parametrize("swapped", ["docs", "docs/a.txt"])
@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("read", {}), ("grep", {"pattern": "side"}), ("edit", {"old": "side", "new": "SIDE"})],
)
def test_a_link_swapped_in_after_the_check_leads_nowhere(start, repo, tmp_path, swapped, tool, arguments):
    for top, text in (repo, "inside\n"), (tmp_path / "elsewhere", "outside\n"):
        (top / "docs").mkdir(parents=True)
        (top / "docs/a.txt").write_text(text)

    def swap(question):
        (repo / swapped).rename(tmp_path / "moved")
        (repo / swapped).symlink_to(tmp_path / "elsewhere" / swapped)
        return Answer("once")

    tools = start('[permissions]\nask = ["Read(docs/**)", "Edit(docs/**)"]', approver=swap)
    result = tools.gate.call(tool, {"path": "docs/a.txt", **arguments})
    assert (result.ok, "link" in result.text) == (False, True)
    assert (tmp_path / "elsewhere/docs/a.txt").read_text() == "outside\n"
