import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.config.rules import parse_rule
from harness.effects import Decision
from harness.errors import ConfigError


@pytest.mark.parametrize(
    ("text", "tool", "pattern"),
    [
        ("Bash(npm test:*)", "Bash", "npm test:*"),
        ("  bash ( npm   test :* ) ", "Bash", "npm test:*"),
        ("Bash(echo 'a  (b')", "Bash", "echo 'a  (b'"),
        ("Bash(*)", "Bash", None),
        ("EDIT", "Edit", None),
        ("Write(src/My Notes/**)", "Edit", "src/My Notes/**"),
        ("Read(app/(shop)/\\[id\\]/*)", "Read", "app/(shop)/\\[id\\]/*"),
        ("Grep(secrets/)", "Read", "secrets/"),
        ("WebFetch(domain:Docs.Example.com.)", "Net", "docs.example.com"),
        ("Net(*.example.com)", "Net", "*.example.com"),
        ("Net([::1]:5432)", "Net", "[::1]:5432"),
        ("WebFetch", "web_fetch", None),
        ("WebSearch", "web_search", None),
        ("mcp__db", "mcp__db__*", None),
        ("MCP__db__dropTable", "mcp__db__dropTable", None),
        ("mcp__*", "mcp__*", None),
        ("order_status", "order_status", None),
    ],
)
def test_a_rule_is_normalised(text, tool, pattern):
    rule = parse_rule(text, Decision.DENY)
    assert (rule.tool, rule.pattern, rule.negated) == (tool, pattern, False)


def test_an_exception_widens_a_deny_and_narrows_an_allow():
    deny, allow = (parse_rule("Read(! .env.example)", decision) for decision in (Decision.DENY, Decision.ALLOW))
    assert (deny.pattern, deny.widens, allow.widens) == (".env.example", True, False)


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ("Raed(.env)", 'Did you mean "Read"?'),
        ("Read(.env", "Write Read(.env)."),
        ("Read(.env))", "do not pair up"),
        ("Read(.env), Read(.npmrc)", "quotes of its own"),
        ("Read(.env) # why", "nothing before or after"),
        ("Read: .env", "Write Read(.env)."),
        ("Read[.env]", "Write Read(.env)."),
        (".env", "Did you mean Read(.env)?"),
        ("rm -rf:*", "Did you mean Bash(rm -rf:*)?"),
        ("!Read(.env.example)", "Write Read(!.env.example)."),
        ("Bash()", "the pattern is empty"),
        ("Bash(!git push)", "only Read and Edit"),
        ("Read(secrets\\key)", "not by a backslash"),
        ("Read(secrets\token)", "U+0009"),
        ("Bash(rm\xa0-rf:*)", "U+00A0"),
        ("Read(#notes)", "is a comment"),
        ("Read([z-a].key)", "not a valid set"),
        ("Net(https://example.com/docs)", "Write Net(example.com)."),
        ("Net(localhost:99999)", "write a host"),
        ("task(explore)", "takes no pattern"),
        ("mcp__*", "names its server in full"),
        ("*", "Name each tool"),
    ],
)
def test_a_malformed_rule_is_refused_with_its_line_and_the_cure(text, cure):
    with pytest.raises(ConfigError) as error:
        parse_rule(text, Decision.ALLOW, "agent.toml", 7)
    assert str(error.value).startswith("agent.toml:7: ")
    assert cure in str(error.value)


@given(st.sampled_from(["Bash", "Read", "Net", "mcp__a", ""]), st.text("ab*[]()!\\/:.- '\n#", max_size=10))
def test_any_text_is_an_error_or_a_rule_that_reads_back_the_same(tool, pattern):
    try:
        rule = parse_rule(f"{tool}({pattern})", Decision.DENY)
    except ConfigError:
        return
    assert parse_rule(rule.text, Decision.DENY) == rule
    assert rule.pattern != ""
