import io
import os
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.console import Console
from rich.text import Text

from harness.cli.running.report import MarkdownReport
from harness.cli.running.words import output_lines
from harness.cli.terminal import inline, markdown
from harness.cli.terminal.diffs import diff_lines
from harness.cli.terminal.highlight import Highlighter
from harness.cli.terminal.screen import Screen
from harness.events import Decided, End, Result, Start

AWKWARD = ["`", "```", "~~~", "\n", "\r", "|", "\\", " ", "<img src=x>", "[a](http://b)", "# ", "*", "@you", "\x1b[2J"]
awkward = st.lists(st.sampled_from([*AWKWARD, "&#x202e;", "&#13;", "\u202e", "-|-\n", "x"]), max_size=14).map("".join)


class Page(Screen):
    """A screen of 40 columns that only scrolls."""

    size = os.terminal_size((40, 24))

    def __init__(self):
        super().__init__()
        self.console.file = io.StringIO()


@pytest.fixture(autouse=True, scope="module")
def dumb_terminal():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TERM", "dumb")
        yield


def shown(source, step=None):
    page = Page()
    stream = markdown.MarkdownStream(page)
    for start in range(0, len(source), step or len(source) or 1):
        stream.feed(source[start : start + (step or len(source))])
    stream.close()
    return "\n".join(line.rstrip() for line in page.console.file.getvalue().split("\n"))


@pytest.mark.parametrize("step", [None, 1, 7])
@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("# Title\r\n\r\n\r\n**bold** `a_b` __init__.py", "Title\n\nbold `a_b` __init__.py\n"),
        ("- " + "word " * 9, "• word word word word word word word\n  word word\n"),
        ("x" * 30 + " **a long bold phrase here** end", "x" * 30 + " a long\nbold phrase here end\n"),
        ("[https://bank.example](https://evil.example)", "https://bank.example\n(https://evil.example)\n"),
        ("[red]a[/red] <b>c</b> :smile:", "[red]a[/red] <b>c</b> :smile:\n"),
        ("````md\n```\n  # *kept*\n````\n*gone*", "````md\n```\n  # *kept*\n````\ngone\n"),
        ("| a | b |\n|---|---|\n| 1 | 2 | 3 |", "a   b\n─────────\n1   2   3\n"),
        ("| no table", "| no table\n"),
        ("2 * 3 * 4 and *.py", "2 * 3 * 4 and *.py\n"),
    ],
)
def test_markdown_looks_the_same_however_it_is_cut(source, expected, step):
    assert shown(source, step) == expected


@given(awkward, st.integers(1, 5))
def test_no_reply_can_send_the_terminal_a_control(source, step):
    assert all(character.isprintable() for character in shown(source, step).replace("\n", ""))


@settings(max_examples=30)
@given(st.lists(st.text("abé漢", min_size=1, max_size=15), min_size=1, max_size=60), st.integers(1, 30))
def test_wrapping_keeps_every_word_within_the_window(words, step):
    page = shown(" ".join(words), step)
    assert page.split() == words
    assert max(Text(line).cell_len for line in page.split("\n")) <= 40


@pytest.mark.parametrize("unit", ["word ", "x", "`open *and [never closed ", "- item\n", "| a | b |\n"])
def test_a_long_reply_is_parsed_in_linear_time(unit, monkeypatch):
    parse, parsed = inline._PARSER.parseInline, []
    monkeypatch.setattr(inline._PARSER, "parseInline", lambda source: parsed.append(len(source)) or parse(source))
    shown((unit * 6000)[:6000], step=50)
    assert max(parsed, default=0) < 1000
    assert sum(parsed) < 10 * 6000


@pytest.mark.parametrize(
    ("language", "opening", "closing"),
    [
        ("python", 'x = """', '"""'),
        ("python", "'''", "'''"),
        ("js", "x = `", "`"),
        ("js", "/*", "*/"),
        ("c", "/*", "*/"),
    ],
)
@pytest.mark.parametrize("length", [1, 50])
def test_a_string_or_comment_keeps_its_colour_over_several_lines(language, opening, closing, length):
    def first_style(line):
        return highlighter.colour(line).get_style_at_offset(Console(), 0)

    highlighter = Highlighter(language)
    keyword = first_style("return 1")
    highlighter.colour(opening)
    inside = {first_style(line) for line in ["return 1", "words"] * length}
    highlighter.colour(closing)
    assert len(inside) == 1 and keyword not in inside
    assert first_style("return 1") == keyword


def test_a_progress_bar_is_shown_as_it_ends_up():
    assert output_lines("\r10%\r100%\nCRLF\r\n\rplain\n") == ["… 100%", "CRLF", "plain"]


def test_a_changed_line_that_looks_like_a_header_is_shown():
    lines = diff_lines("--- a/q.sql\n+++ b/q.sql\n@@ -1 +1 @@\n--- old comment\n+++ hidden\n", headers=False)
    assert [(line.plain, line.style) for line in lines[1:]] == [("--- old comment", "red"), ("+++ hidden", "green")]


@given(awkward)
def test_no_text_breaks_out_of_the_report(text):
    def outside_code(value):
        file = io.StringIO()
        report = MarkdownReport(file)
        report(Start("id", value, value, "auto", True, "/", "/"))
        report(Decided(1, value, value, "allow", value, value))
        report(Result(1, value, False, value))
        report(End("error", value, (value,), (value,), (), (value,), error=value, patch=value))
        html = MarkdownIt().enable("table").render(file.getvalue())
        return re.sub(r"<code.*?</code>", "CODE", html, flags=re.DOTALL)

    assert outside_code(text or " ") == outside_code("harmless")
