import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from harness.model.calls import calls_in_text
from harness.model.errors import MalformedCall
from harness.model.names import canonical, tool_named
from harness.model.prose import Prose, without_thinking
from harness.tools import bash, edit, glob, grep, read, write

TOOLS = {
    kind.name: kind
    for kind in (read.ReadTool, write.WriteTool, edit.EditTool, bash.BashTool, grep.GrepTool, glob.GlobTool)
}
READ = ("read", {"path": "a.py"})
CALL = '{"name": "read", "arguments": {"path": "a.py"}}'


def parse(text):
    prose, calls = calls_in_text(text, lambda name: bool(tool_named(name, TOOLS)))
    return prose, [(call.name, call.arguments) for call in (canonical(call, TOOLS) for call in calls)]


@pytest.mark.parametrize(
    "text",
    [
        CALL,
        json.dumps(json.loads(CALL), indent=2),
        f"[{CALL}]",
        f"```json\n{CALL}\n```",
        f"```\n{CALL}\n```\nThat shows the file.",
        f"I will read it.\n```json\n{CALL}\n```\nThen I can fix it.",
        f"Reading it first:\n{CALL}",
        f"Let me check: {CALL}",
        f"The fix:\n```python\nx = 1\n```\n```json\n{CALL}\n```",
        "Checking what it contains.\n<function=read>\n<parameter=path>a.py</parameter>\n</function>\nOne moment.",
        f"<tool_call>\n{CALL}\n</tool_call>",
        f"Sure<tool_call>[{CALL}]",
        f"[TOOL_CALLS] [{CALL}]",
        f"<|python_tag|>{CALL}",
        '[TOOL_CALLS]read[ARGS]{"path": "a.py"}',
        '{"tool": "read", "parameters": {"path": "a.py"}}',
        '{"tool": "read", "path": "a.py"}',
        '{"type": "function", "function": {"name": "read", "arguments": "{\\"path\\": \\"a.py\\"}"}}',
        f'{{"tool_calls": [{CALL}]}}',
        "{'name': 'read', 'arguments': {'path': 'a.py',},}",
        CALL[:-1],
        CALL + "}",
        '{"name": "functions.read_file", "arguments": {"filepath": "a.py"}}',
        '{"name": "Read", "input": {"file_path": "a.py"}}',
        "Let me look.\n<function=read>\n<parameter=path>\na.py\n</parameter>\n</function>\n</tool_call>",
        "<tool_call><function=read><parameter=path> a.py",
        '<function=read>{"path": "a.py"}</function>',
        '<function_calls>\n<invoke name="read">\n<parameter name="path">a.py</parameter>\n</invoke>\n</function_calls>',
        'call:read{path:<|"|>a.py<|"|>}',
    ],
)
def test_every_spelling_is_the_same_call(text):
    assert parse(text)[1] == [READ]


@pytest.mark.parametrize("between", ["\n", " ", ",\n", "\n```\n```json\n", "</tool_call>\n<tool_call>"])
def test_several_calls_in_one_reply(between):
    assert parse(CALL + between + CALL)[1] == [READ, READ]


@pytest.mark.parametrize(
    ("name", "arguments", "meant"),
    [
        ("write_file", {"filename": "a", "text": "x"}, ("write", {"path": "a", "content": "x"})),
        ("Edit", {"filePath": "a", "old_string": "x", "new_str": ""}, ("edit", {"path": "a", "old": "x", "new": ""})),
        ("run_command", {"cmd": "ls"}, ("bash", {"command": "ls"})),
        ("shell", {"command": ["bash", "-c", "ls; pwd"]}, ("bash", {"command": "bash -c 'ls; pwd'"})),
        ("git_status", {}, ("bash", {"command": "git status"})),
        ("list_files", {"directory": "src"}, ("glob", {"path": "src"})),
        ("search_files", {"query": "x", "directory": "src"}, ("grep", {"pattern": "x", "path": "src"})),
        ("read", {"file": "b", "path": "a"}, ("read", {"path": "a", "file": "b"})),
        ("greet", {"text": "hi"}, ("greet", {"text": "hi"})),
    ],
)
def test_other_agents_names_are_translated(name, arguments, meant):
    assert parse(json.dumps({"name": name, "arguments": arguments}))[1] == [meant]


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "demo", "version": "1.0"}',
        '{"name": "read", "version": "1.0"}',
        'Your package.json:\n```json\n{"name": "edit", "scripts": {"test": "jest"}}\n```',
        '{"name": "bash", "description": "A shell", "parameters": {"type": "object"}}',
        'The setting is:\n{"name": "lint", "arguments": {"fix": true}}',
        f"A call is written {CALL} in that format.",
        f"For example:\n```json\n{CALL}\n```",
        f"The file contains:\n{CALL}",
        f"The log's last line is:\n{CALL}",
        f"Do not run this:\n```json\n{CALL}\n```",
        f"The log has one entry.\n\n```json\n{CALL}\n```\n\nIt is from Monday.",
        "Qwen wraps calls in `<tool_call>` and `<function=read>`.",
        "The parser waits for a <tool_call> tag first.",
        '{"broken": ',
        "[1, 2]",
        f"Use this.\n```python\nSTEPS = [\n    {CALL}\n]\n```",
        'Pass it on:\n{"name": "search", ...rest}',
        f"An example:\n```json\n{CALL}\n{CALL}\n```",
    ],
)
def test_an_answer_that_holds_json_is_an_answer(text):
    assert parse(text) == (text, [])


@pytest.mark.parametrize(
    "text",
    [
        'call:grep{path:<|"|>src<|"|>,pattern:\'def \\w+\'<|"|>}',
        "<tool_call>ls -la</tool_call>",
        '{"name": "write", "arguments": {"path": "a", "content": "say "hi" twice"}}',
        '{"name": "bash", "arguments": "ls"}',
        "<function=write>\n<parameter=path>\na\n</parameter>\n<parameter=content>\ndef f(",
        "<function=write>\n<parameter=path>\na\n</parameter>\n<parameter=content>\nIt ends at </function> and then",
    ],
)
def test_a_broken_call_is_never_an_answer(text):
    with pytest.raises(MalformedCall):
        parse(text)


def test_each_of_gemmas_calls_ends_at_its_own_brace():
    text = '<|tool_call>call:grep{pattern:<|"|>}\'<|"|>}<tool_call|><|tool_call>call:read{path:<|"|>a.py<|"|>}'
    assert parse(text)[1] == [("grep", {"pattern": "}'"}), READ]


def test_xml_with_no_closing_tags_at_all():
    text = "<function=write>\n<parameter=path> todo.txt\n<parameter=content> buy milk"
    assert parse(text)[1] == [("write", {"path": "todo.txt", "content": "buy milk"})]


def test_xml_keeps_indentation_and_closing_tags_in_a_value():
    text = "<function=write>\n<parameter=content>\n  a </function> b\n\n</parameter>\n</function>"
    assert parse(text)[1] == [("write", {"content": "  a </function> b\n"})]


def test_lone_backslashes_and_raw_newlines_are_kept():
    text = '{"name": "grep", "arguments": {"pattern": "\\bdef \\w+", "path": "a\nb"}}'
    assert parse(text)[1] == [("grep", {"pattern": "\\bdef \\w+", "path": "a\nb"})]


@given(st.text(), st.data())
def test_a_write_is_exact_when_whole_and_never_happens_when_cut(content, data):
    text = json.dumps({"name": "write", "arguments": {"path": "a", "content": content}})
    assert parse(text)[1] == [("write", {"path": "a", "content": content})]
    try:
        calls = parse(text[: data.draw(st.integers(0, len(text) - 1))])[1]
    except MalformedCall:
        calls = []
    assert calls == []


@given(st.lists(st.sampled_from([*"{}[]\"':,\\\n ", "name", "read", "<tool_call>", "<function=read>", "call:", "```"])))
def test_no_text_crashes_the_reader(pieces):
    try:
        prose, _ = parse("".join(pieces))
    except MalformedCall:
        prose = ""
    assert prose in "".join(pieces)


@pytest.mark.parametrize(
    ("text", "wrapped", "shown", "thought"),
    [
        ("Plain words", False, "Plain words", ""),
        ("Use\n```python\nx = 1\n```\nthere", False, "Use\n```python\nx = 1\n```\nthere", ""),
        (f"Looking.\n```json\n{CALL}\n```", False, "Looking.", ""),
        (f"Looking.<tool_call>{CALL}", False, "Looking.", ""),
        ("Looking.\n<function=read>", False, "Looking.", ""),
        (f"[TOOL_CALLS][{CALL}]", False, "", ""),
        ("<think>Hm, so.</think>\n\nAll pass", False, "All pass", "Hm, so."),
        (json.dumps({"answer": 'Say "é 😀"\nnow'}), True, 'Say "é 😀"\nnow', ""),
    ],
)
@pytest.mark.parametrize("size", [1, 3, 1000])
def test_prose_streams_and_calls_do_not(text, wrapped, shown, thought, size):
    words, thoughts = [], []
    prose = Prose(words.append, thoughts.append, wrapped)
    for start in range(0, len(text), size):
        prose.add(text[start : start + size])
    assert ("".join(words), "".join(thoughts)) == (shown, thought)


@given(
    st.lists(st.sampled_from([*'ab.: \n"\\<{`😀', "call", "<tool_call>", "```json\n", CALL]), max_size=60).map("".join),
    st.booleans(),
    st.integers(1, 9),
)
def test_what_is_shown_in_the_end_is_the_prose_however_it_was_split(text, wrapped, size):
    reply = json.dumps({"answer": text}) if wrapped else text
    try:
        wanted = text.strip() if wrapped else parse(text.strip())[0]
    except MalformedCall:
        assume(False)
    words = []
    prose = Prose(words.append, words.append, wrapped)
    for start in range(0, len(reply), size):
        prose.add(reply[start : start + size])
    prose.finish(wanted)
    assert (prose.text, "".join(words)) == (reply, wanted)


def test_only_a_leading_think_block_is_thinking():
    assert without_thinking("So.\n</think>\nDone") == ("So.\n", "\nDone")
    assert without_thinking("<think>never closed") == ("never closed", "")
    assert without_thinking("Strip <think>a\n</think> tags")[0] == ""
