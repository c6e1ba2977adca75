import json
import os
import tomllib
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from harness.config.json_schema import document_schema
from harness.config.layer import SIZE_LIMIT, parse_layer
from harness.config.lines import Lines
from harness.errors import ConfigError

ROOT = Path(__file__).parents[2]
EXAMPLE = (ROOT / "agent.toml.example").read_text()
TOOL = '[tools.order]\ndescription = "d"\ncommand = ["o", "{number}"]\nparameters.number = { type = "string" }\n'


@pytest.mark.parametrize(
    ("text", "line", "cure"),
    [
        ("\n[permisions]\n", 2, 'Did you mean "permissions"?'),
        ("[permissions]\nallow = []\ndeney = []", 3, 'Did you mean "deny"?'),
        ('deny = ["Read(.env)"]', 1, "belongs under [permissions]"),
        ('[model]\nname = "m"\nrequires = ">=0"', 3, "belongs at the top"),
        ('[permissions]\ndeny = [\n "Read(a)", # Raed(b)\n\n "Raed(b)",\n]', 5, 'Did you mean "Read"?'),
        ('[permissions]\ndeny = ["Bsah"]', 2, 'Did you mean "Bash"?'),
        (TOOL + '[permissions]\ndeny = ["ordr"]', 6, 'Did you mean "order"?'),
        ('[mcp.db]\nurl = "http://h"\n[permissions]\ndeny = ["mcp__bd__drop"]', 4, 'Did you mean "db"?'),
        ('[permissions]\ndeny = "Read(.env)"', 2, "must be a list"),
        ("[permissions]\ndeny = [\n1]", 3, "must be text"),
        ("[permissions]\ndeny = []\nDeny = []", 3, "written twice"),
        ("[permissions]\ndeny = []\ndeny = []", 3, "written twice"),
        ('[agent]\nmode = "accept-edit"', 2, 'Did you mean "accept-edits"?'),
        ('[agent]\ntools = ["web_serch"]', 2, 'Did you mean "web_search"?'),
        ("[agent]\nmax-steps = 3", 2, 'Did you mean "max_steps"?'),
        ("[agent]\nmax_steps = 0", 2, "more than 0"),
        ("[agent]\nmax_steps = true", 2, "whole number"),
        ("[agent]\nmax_time = nan", 2, "finite"),
        ('[sandbox]\nenabled = "false"', 2, "true or false"),
        ("[sandbox]\nenabled = False", 2, "lower case"),
        ('[sandbox.grant]\ncommand = "a"', 1, "[[sandbox.grant]]"),
        ('[[sandbox.grant]]\ncommand = "a"\n[[sandbox.grant]]\nread = []', 3, 'needs "command"'),
        ('[[sandbox.grant]]\ncommand = "Bash(a)"', 2, "without Bash(...)"),
        ('[[sandbox.grant]]\ncommand = "a"\nnet = ["https://a.b/c"]', 3, "Net(a.b)"),
        (TOOL.replace("order", "Bash"), 1, "cannot name a tool"),
        (TOOL.replace("{number}", "{numbr}"), 3, 'Did you mean "number"?'),
        (TOOL.replace('"string"', '"str"'), 4, 'Did you mean "string"?'),
        ("[mcp.db]\n", 1, "either command"),
        ('[[test]]\nbash = "a"\nread = "b"\nexpect = "ask"', 1, "exactly one"),
        ("[agent]\nmode = “plan”", 2, "curly quotes"),
        ("[agent]\nmode = plan", 2, "in quotes"),
        ('[permissions]\ndeny = [\n"Read(a)"\n"Read(b)"]', 4, "comma"),
        ("[agent]\n<<<<<<< HEAD\n", 2, "merge conflict"),
        ('future = 1\nrequires = ">=999"', 2, "Upgrade harness"),
        ('requires = "soon"', 1, "range of versions"),
        pytest.param("a = " + "[" * 5000, 1, "nested too deeply", id="deep"),
    ],
)
def test_a_fault_is_reported_with_its_line_and_the_cure(files, text, line, cure):
    with pytest.raises(ConfigError) as error:
        files.write(repo=text).load()
    assert str(error.value).startswith(f"agent.toml:{line}: ")
    assert cure in str(error.value)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " \t\n  "),
        lambda text: text.replace("[permissions]", "[ Permissions ]").replace("deny =", "DENY="),
        lambda text: text.replace('"default"', '" Default "').replace("web_fetch", "WebFetch"),
        lambda text: text.replace('"Bash(', '" bash ( ').replace(')",', ' ) ",'),
    ],
)
def test_a_file_as_people_save_it_means_the_same(files, change):
    def meaning(text):
        config = files.write(repo=text).load(trust=True)
        return replace(config, rules=[(rule.meaning, rule.line) for rule in config.rules])

    assert meaning(change(EXAMPLE)) == meaning(EXAMPLE)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_text(EXAMPLE, "utf-16"), "Save the file as UTF-8"),
        (lambda path: path.write_bytes(b"#" * (SIZE_LIMIT + 1)), "larger than"),
        (lambda path: path.symlink_to("gone"), "does not exist"),
        (Path.mkdir, "not a regular file"),
        (os.mkfifo, "not a regular file"),
    ],
)
def test_a_file_that_cannot_be_read_is_never_skipped(files, make, cause):
    make(files.paths["repo"])
    with pytest.raises(ConfigError, match=cause):
        files.load()


def test_a_syntax_error_does_not_show_the_line(files):
    with pytest.raises(ConfigError) as error:
        files.write(repo="TOKEN=hunter2hunter2\n").load()
    assert "hunter2" not in str(error.value)


def test_a_tools_arguments_and_parameter_schemas_are_kept_exactly():
    text = TOOL.replace('"{number}"', '" ", "{print}"').replace('"string"', '"string", maxLength = 3')
    tool = parse_layer(text, "f").tools["order"]
    assert (tool.command, tool.parameters) == (("o", " ", "{print}"), {"number": {"type": "string", "maxLength": 3}})


def test_lines_are_found_in_every_form_of_toml():
    text = 'a.b = """\n[x] # "\n"""\n"c.d" . e = { f = [\n1979-05-27 07:32:00, [\n\'\'\'\n\'\'\', 2] ] }\n'
    lines = Lines(text + "[[t]]\n[[t]]\n[t.u]\nv = 1")
    paths = [("a", "b"), ("c.d", "e", "f", 0), ("c.d", "e", "f", 1, 1), ("t", 1), ("t", 1, "u", "v"), ("t", 0, "no")]
    assert [lines.of(path) for path in paths] == [1, 5, 7, 9, 11, 8]


_TEXT = st.text("a.#[]{}=,'\"\\\n ", max_size=6)
_VALUES = st.recursive(
    _TEXT | st.floats() | st.datetimes(), lambda inner: st.lists(inner) | st.dictionaries(_TEXT, inner), max_leaves=6
)


@given(st.dictionaries(_TEXT, _VALUES, max_size=3), st.booleans())
def test_whatever_comes_before_it_a_rule_is_found_on_its_line(document, multiline):
    text = tomli_w.dumps(document, multiline_strings=multiline) + '[permissions]\ndeny = ["x",\n"y"]'
    assert Lines(text).of(("permissions", "deny", 1)) == text.count("\n") + 1


def test_the_committed_json_schema_is_current(cli):
    assert cli("policy", "schema").stdout == (ROOT / "agent.schema.json").read_text(), (
        "Run: harness policy schema > agent.schema.json"
    )


def test_the_json_schema_takes_our_files_and_refuses_a_typo():
    schema = json.loads(json.dumps(document_schema()))
    for text in (EXAMPLE, TOOL, (ROOT / "agent.toml").read_text()):
        jsonschema.validate(tomllib.loads(text), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"permissions": {"deney": []}}, schema)


def test_the_manual_names_every_key():
    manual = (ROOT / "docs/agent-toml.md").read_text()

    def keys(schema):
        for key, inner in schema.get("properties", {}).items():
            yield from keys(inner) if inner["type"] == "object" and key != "parameters" else [key]
            yield from keys(inner.get("items", {}))
        if isinstance(schema.get("additionalProperties"), dict):
            yield from keys(schema["additionalProperties"])

    assert [key for key in keys(document_schema()) if f"`{key}`" not in manual and f"{key}]]`" not in manual] == []
