import json
from fnmatch import fnmatchcase
from itertools import product

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness.effects import Decision
from harness.errors import ConfigError
from harness.policy.importing.source import import_file


@pytest.fixture
def imported(tmp_path):
    def draft(settings, path=tmp_path / "settings.json"):
        path.write_text(settings if isinstance(settings, str) else json.dumps(settings))
        return import_file(path)

    return draft


def test_claude_codes_rules_keep_their_meaning(cli, repo, decide):
    permissions = {
        "allow": ["Bash(npm test *)", "Edit(/src/**)", "WebFetch(domain:docs.example.com)", "mcp__db__list"],
        "ask": ["Write(src/gen/**)"],
        "deny": ["Read(./notes.txt)", "Bash(curl:*)"],
        "defaultMode": "acceptEdits",
    }
    (repo / "s.json").write_text(json.dumps({"permissions": permissions, "env": {"KEY": "hunter2"}}))
    done = cli("policy", "import", "s.json")
    assert (done.returncode, 'mode = "accept-edits"' in done.stdout) == (0, True)
    assert "hunter2" not in done.stdout + done.stderr
    calls = {
        ("bash", "npm test -- a"): "allow",
        ("edit", "src/a.py"): "allow",
        ("net", "docs.example.com"): "allow",
        ("mcp__db__list", None): "allow",
        ("edit", "src/gen/a.py"): "ask",
        ("read", "docs/notes.txt"): "deny",
        ("bash", "curl a"): "deny",
    }
    assert {call: decide(done.stdout, *call) for call in calls} == calls


@pytest.mark.parametrize(
    "rule",
    ["Write(src/**)", "Write", "Glob(//**)", "bash(make)", "Net(*)", "WebFetch(a.com)", "Agent(x)", "mcp__*", "Skill"],
)
def test_an_allow_that_would_mean_more_here_is_named_and_left_out(imported, rule):
    draft = imported({"permissions": {"allow": [rule], "defaultMode": "bypassPermissions"}})
    assert (draft.rules[Decision.ALLOW], draft.mode) == ([], None)
    assert rule in draft.notes[0]
    assert "bypassPermissions" in draft.notes[1]


@pytest.mark.parametrize(
    ("rule", "wider", "fails"),
    [("Agent(Explore)", "task", False), ("Bash(run_in_background:true)", "Bash", False), ("Read(a", "Read", True)],
)
def test_a_deny_with_no_counterpart_is_made_wider(imported, rule, wider, fails):
    draft = imported({"permissions": {"deny": [rule]}})
    assert (draft.rules[Decision.DENY], draft.lost_a_deny) == ([wider], fails)


def test_an_exception_reopens_no_more_than_it_does_there(imported, decide):
    denied = ["Read(/a.log)", "Read(vault/)", "Read(*.log)", "Read(!a.log)", "Read(!b.log)"]
    text = imported({"permissions": {"deny": denied}}).toml()
    assert [decide(text, "read", path) for path in ("a.log", "vault/b.log", "b.log")] == ["deny", "deny", "allow"]


def test_a_leading_slash_in_the_users_settings_is_their_own_folder(imported, home):
    (home / ".claude").mkdir()
    draft = imported({"permissions": {"allow": ["Edit(/notes/**)"]}}, home / ".claude/settings.json")
    assert draft.rules[Decision.ALLOW] == ["Edit(~/.claude/notes/**)"]


def test_opencodes_last_match_becomes_rules_in_any_order(imported, decide):
    draft = imported("""{ // a comment
      "$schema": "https://opencode.ai/config.json", "mcp": {"db": {}},
      "permission": {
        "bash": {"*": "ask", "make docs": "allow", "make *": "ask", "npm *": "allow", "npm ci *": "deny", },
        "edit": {"docs/*": "allow"}, /* another */
        "read": {"*.log": "deny", "*.public.log": "allow"},
        "db_drop": "deny", "lsp": "deny",
      }}""")
    calls = {
        ("bash", "npm test"): "allow",
        ("bash", "npm ci"): "deny",
        ("bash", "make docs"): "ask",
        ("bash", "ls"): "allow",
        ("edit", "docs/a/b.md"): "allow",
        ("edit", "src/docs/b.md"): "ask",
        ("read", "a/b.log"): "deny",
        ("read", "a/b.public.log"): "allow",
        ("mcp__db__drop", None): "deny",
    }
    assert {call: decide(draft.toml(), *call) for call in calls} == calls
    assert ["make docs" in draft.notes[0], "lsp" in draft.notes[1]] == [True, True]


def test_a_catch_all_deny_holds_and_the_allows_after_it_are_named(imported, decide):
    rules = [("shell", "*", "deny"), ("shell", "make *", "allow")]
    draft = imported(
        {"permissions": [dict(zip(("action", "resource", "effect"), each, strict=True)) for each in rules]}
    )
    assert decide(draft.toml(), "bash", "ls") == "deny"
    assert "make *" in draft.notes[0]


_PATTERNS = st.lists(st.sampled_from(["a", "b", "*", "?", "/a", "/*", ".x"]), min_size=1, max_size=4).map("".join)
_PATHS = st.lists(st.sampled_from(["a", "b", "ab", "a.x", "b.x"]), min_size=1, max_size=3).map("/".join)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(st.dictionaries(_PATTERNS, st.sampled_from(["allow", "ask", "deny"]), max_size=4), st.lists(_PATHS, min_size=8))
def test_no_path_gets_more_than_opencode_gives_it(imported, decide, rules, paths):
    text = imported({"permission": {"edit": rules}}).toml()
    for path in paths:
        there = ["ask", *(action for pattern, action in rules.items() if fnmatchcase(path, pattern))][-1]
        assert Decision[decide(text, "edit", path).upper()] >= Decision[there.upper()], path


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[]",
        "{}",
        '{"permissions": {"deny": "Bash"}}',
        '{"permissions": {"deney": []}}',
        '{"permissions": [1]}',
        '{"permission": {"bash": "never"}}',
    ],
)
def test_bad_settings_are_refused(imported, text):
    with pytest.raises(ConfigError, match=r"settings\.json"):
        imported(text)


_ACTIONS = st.sampled_from(["allow", "ask", "deny"])
_BY_PATTERN = st.dictionaries(st.sampled_from(["*", "a*", "a", "b"]), _ACTIONS, max_size=3)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(st.dictionaries(st.sampled_from(["*", "bash", "edit", "read", "e*"]), _ACTIONS | _BY_PATTERN, max_size=3))
def test_no_deny_is_lost_whichever_tools_a_key_names(imported, decide, permission):
    text = imported({"permission": permission}).toml()
    tables = {key: value if isinstance(value, dict) else {"*": value} for key, value in permission.items()}
    for tool, subject in product(("bash", "edit", "read"), ("a", "ab", "b", "c")):
        rules = [rule for key, table in tables.items() if fnmatchcase(tool, key) for rule in table.items()]
        there = ["allow", *(action for pattern, action in rules if fnmatchcase(subject, pattern))][-1]
        if there == "deny" or (there == "ask" and tool != "read"):
            assert Decision[decide(text, tool, subject).upper()] >= Decision[there.upper()], (tool, subject)


@pytest.mark.parametrize(
    ("source", "call"),
    [
        ({"permission": {"*": "deny", "read": "allow"}}, ("bash", "ls")),
        ({"permission": {"db_*": "deny"}}, ("mcp__db__drop", None)),
        ({"permission": {"list": "deny"}}, ("glob", ".")),
        ({"permissions": {"deny": ["NotebookRead(a)"]}}, ("read", "a")),
        ({"permissions": {"deny": ["Edit(a*)", "Write(!ab)"]}}, ("edit", "ab")),
    ],
)
def test_a_deny_under_another_name_still_denies(imported, decide, source, call):
    assert decide(imported(source).toml(), *call) == "deny"


@pytest.mark.parametrize(
    "source",
    [{"permissions": {"deny": ["rm -rf"]}}, {"permissions": {}, "sandbox": {"filesystem": {"denyRead": ["a"]}}}],
)
def test_a_deny_that_is_not_carried_over_fails_the_import(imported, source):
    assert imported(source).lost_a_deny
