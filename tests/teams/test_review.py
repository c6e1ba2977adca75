"""The commands that judge the repo's file as written: test, lint and diff."""

import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness.config.layer import parse_layer
from harness.config.load import read_layers
from harness.policy.review.diff import newly_permitted
from harness.policy.review.lint import findings
from tests.teams.conftest import commit, toml

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["agent.toml", "agent.toml.example"])
def test_our_own_files_pass(cli, repo, name):
    assert cli("policy", "lint", "--config", ROOT / name).stdout == "No problems.\n"
    assert " passed, 0 failed" in cli("policy", "test", "--config", ROOT / name).stdout


def test_a_failing_case_is_named_whatever_the_users_own_rules_and_folder(cli, repo, home):
    (home / ".config/harness").mkdir(parents=True)
    (home / ".config/harness/agent.toml").write_text(toml(["Bash(make docs)"]))
    (repo / "sub").mkdir()
    (repo / "agent.toml").write_text(
        'permissions.allow = ["Edit(/app.py)"]\n'
        '[[test]]\nedit = "app.py"\nexpect = "allow"\n'
        '[[test]]\nedit = "app.py"\nmode = "plan"\nexpect = "deny"\n'
        '[[test]]\nbash = "make docs"\nexpect = "allow"\n'
    )
    done = cli("policy", "test", cwd=repo / "sub")
    assert done.returncode == 1
    for expected in ("agent.toml:9: bash make docs", "expected allow, got ask", "2 passed, 1 failed"):
        assert expected in done.stdout


@pytest.mark.parametrize("command", ["lint", "test"])
def test_a_missing_file_is_no_pass(cli, repo, command):
    assert cli("policy", command).returncode == 2


@pytest.fixture
def lint(workspace, policy):
    def problems(*args, **tables):
        policy(*args, **tables)
        return [f"{each.subject} {each.problem}" for each in findings(workspace, read_layers(workspace))]

    return problems


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        *((rule, "allows any") for rule in ("Bash", "Bash(*)", "Bash(python:*)", "Bash(/usr/bin/python3.12 *)")),
        *((rule, "allows any") for rule in ("Bash(npx:*)", "Bash(node -e:*)", "Bash(uv run:*)", "Bash(npm:*)")),
        *((rule, "allows any") for rule in ("Bash(uv run python:*)", "Bash(* --help)", "Bash(python*)")),
        *((rule, "allows any") for rule in ("Net(*)", "Read(~/**)", "Edit(//**)", "Bash(sh -c *)")),
        *((rule, "outward") for rule in ("Bash(git push:*)", "Bash(npm publish)", "Bash(git reset --hard *)")),
        ("Edit(agent.toml)", "never"),
        ("Read(.env)", "never"),
    ],
)
def test_lint_names_an_allow_that_is_too_wide_or_dead(lint, rule, problem):
    [found] = lint([rule])
    assert found.startswith(rule)
    assert problem in found


@pytest.mark.parametrize(
    "rule",
    [
        "Bash(curl * | sh)",
        "Bash(cd a && make:*)",
        "Bash(git:* push)",
        "Bash(echo 'a:*)",
        "Read(*.{pem,key})",
        "Read(.env:*)",
        "Read(a.key, b.key)",
        "Read($HOME/.ssh/**)",
        "Read('a.key')",
        "Read(a/../b)",
        "Read(/etc/passwd)",
    ],
)
def test_lint_names_a_deny_that_can_never_match(lint, rule):
    [found] = lint(deny=[rule])
    assert found.startswith(f"{rule} can never match")


def test_lint_names_rules_that_a_stricter_one_covers(lint):
    found = lint(
        ["Bash(make docs:*)", "Edit(db/new/**)"], ["Net(a.b.com)"], ["Bash(make *)", "Read(db/)", "Net(*.b.com)"]
    )
    assert [each.split(" can never")[0] for each in found] == ["Bash(make docs:*)", "Edit(db/new/**)", "Net(a.b.com)"]


@pytest.mark.parametrize("denied", [["Read(!a.log)", "Read(*.log)"], ["Read(logs/)", "Read(!logs/a)"]])
def test_lint_names_an_exception_that_reopens_nothing(lint, denied):
    [found] = lint(deny=denied)
    assert found.startswith("Read(!")


def test_lint_passes_a_sound_file(lint):
    allow = ["Bash(python -m pytest:*)", "Bash(uv run pytest:*)", "Bash(node build.js:*)", "Bash(python --version)"]
    allow += ["Bash(git commit:*)", "Bash(echo 'a | b')", "Edit(**/*.py)", "Edit(logs/keep)", "Net(*.example.com)"]
    deny = ["Bash(git commit --amend:*)", "Bash(python:*x)", "Read(.env.*)", "Read(!.env.example)", "Read(../a/)"]
    assert lint(allow, ["Bash(rm:*)"], [*deny, "Bash(rm -rf:*)", "Edit(logs/*)", "Edit(!logs/keep)"]) == []


def test_lint_names_wide_settings_and_denied_files_that_git_tracks(cli, repo, policy):
    policy(deny=["Read(*.txt)"], agent={"mode": "yolo"}, sandbox={"enabled": False})
    for name in (".env", "a b.txt"):
        (repo / name).write_text("A=1")
    commit(repo)
    (repo / "untracked.txt").write_text("A=1")
    done = cli("policy", "lint", "--json")
    subjects = {json.loads(line)["subject"] for line in done.stdout.splitlines()}
    assert (done.returncode, subjects) == (1, {".env", "a b.txt", 'mode = "yolo"', "sandbox.enabled"})


@pytest.fixture
def wider(workspace):
    return lambda old, new: newly_permitted(workspace, parse_layer(old, "old"), parse_layer(new, "new"))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (toml(), toml(["Bash(make docs:*)"]), "run `make docs` with any arguments"),
        (toml(["Bash(npm test)"]), toml(["Bash(npm test *)"]), "npm test"),
        (toml(["Bash(git:*)"]), toml(["Bash(git:*)", "Bash(git push:*)"]), "git push"),
        (toml(["Bash(git:*)"]), toml(["Bash(git push * main)"]), "git push"),
        (toml(["Bash(timeout:*)"]), toml(["Bash(timeout 5 make:*)"]), "make"),
        (toml(["Edit"]), toml(["Edit(../other/**)"]), "edit ../other"),
        (toml(["Edit(src/**)"]), toml(["Edit(src)"]), "edit src"),
        (toml(["Edit(a/**)", "Edit(!a/b)"]), toml(["Edit(a/**)", "Edit(!a/b)", "Edit(a/b)"]), "edit a/b"),
        (toml(["Net(*.a.com)"]), toml(["Net(a.com)"]), "reach a.com"),
        (toml(deny=["Bash(curl:*)"]), toml(ask=["Bash(curl:*)"]), "once approved"),
        (toml(deny=["Read(db/**)"]), toml(deny=["Read(/db/**)"]), "read db/**"),
        (toml(deny=["Read(db/)"]), toml(deny=["Edit(db/)"]), "read db/"),
        (toml(), toml(deny=["Read(!.env)"]), "exception"),
        (toml(deny=["Read(db/*)"]), toml(deny=["Read(db/*)", "Read(!.env.example)"]), "exception"),
        (toml(deny=["Edit(/db/**)"]), toml(deny=["Edit(/db/**)", "Edit(!db/a)"]), "exception"),
        (toml(), toml(["Edit(~/**)"], ["Edit"]), "edit ~/**"),
        (toml(["Read(~/a/**)"]), toml(["Read(~/a/../b/**)"]), "read ~/a/../b"),
        (toml(["Net(*)"]), toml(["Net(db.localhost)"]), "reach db.localhost"),
        (toml(["Net(a.com:443)"]), toml(["Net(a.com)"]), "reach a.com"),
        (toml(agent={"mode": "plan"}), toml(), "default mode"),
        (toml(), toml(sandbox={"enabled": False}), "sandbox off"),
        (toml(), toml(sandbox={"grant": [{"command": "a", "read": [".env"]}]}), "let `a` read .env"),
        (toml(), toml(model={"host": "box"}), "send prompts and code to box"),
    ],
)
def test_diff_says_what_widens(wider, old, new, words):
    [found] = wider(old, new)
    assert words in found


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (toml(["Bash(npm:*)", "Bash(a)"]), toml(["bash(npm test *)"], deny=["Read(a)"])),
        (toml(["Edit(src/**)", "Net(*.a.com)"]), toml(["Edit(./src/web/*.ts)", "Net(b.a.com)"])),
        (toml(["mcp__db"]), toml(["mcp__db__list"])),
        (toml(["Net(a.com)"], deny=["Net(localhost)"]), toml(["Net(a.com:443)"], deny=["Net(*)"])),
        (toml(["Net(a.com)", "Net(*.b.com)"]), toml(["Net(a.com:443)", "Net(*.c.b.com)"])),
        (toml(["Edit(a/**)", "Edit(!a/b)", "Edit(c/**)"]), toml(["Edit(c/**)"])),
        (toml(deny=["Read(.env)"]), toml(deny=["Read(.env*)", "Read(!.env.example)"])),
        (toml(), toml(deny=["Edit(db/*)", "Edit(!db/README)"])),
        (toml(deny=["Read(a.*)", "Read(!a.md)"]), toml(deny=["Read(a*)", "Read(!a.md)"])),
        tuple(toml(sandbox={"grant": [{"command": each, "env": ["KEY"]}]}) for each in ("make:*", "make test")),
        (toml(ask=["Bash(curl -X:*)"], deny=["Edit(db/old/**)"]), toml(deny=["Bash(curl:*)", "Read(db/)"])),
        (toml(deny=["Read(./notes)"]), toml(deny=["Read(**/notes)"])),
        (toml(deny=["Bash(curl:*)"]), toml(["Bash(curl -s:*)"], deny=["Bash(curl:*)"])),
        (toml(agent={"mode": "auto"}), toml(agent={"mode": "accept-edits"}, model={"name": "m"})),
    ],
)
def test_diff_passes_what_narrows_or_only_respells(wider, old, new):
    assert wider(old, new) == []


_GLOBS = [
    "a",
    "/a",
    "./a",
    "a/",
    "a/**",
    "/a/**",
    "a/*",
    "a/b",
    "/a/b",
    "./a/b",
    "a/b/**",
    "**/b",
    "*.x",
    "b",
    "**",
    "?",
]
_RULES = [f"{tool}({bang}{glob})" for tool in ("Edit", "Read") for bang in ("", "", "!") for glob in _GLOBS]
_RULES += ["Edit", *(f"Bash({each})" for each in ("t", "t:*", "t a", "t a *", "t*", "t * b", "t a b", "t -f:*"))]
_LISTS = st.lists(st.sampled_from(_RULES), max_size=2)
_CALLS = [("edit", path) for path in ("a", "b", "a/b", "a/c", "a/b/c.x", "c/a", "c/a/b", "c/a/b/c", "c.x", "../a")]
_CALLS += [("bash", line) for line in ("t", "t a", "t a b", "tt", "t c b", "t a -f", "t -f a")]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=80)
@given(st.tuples(_LISTS, _LISTS, _LISTS), st.integers(0, 2), _LISTS)
def test_when_diff_passes_no_call_is_judged_more_leniently(wider, decide, lists, changed, replacement):
    old, new = toml(*lists), toml(*lists[:changed], replacement, *lists[changed + 1 :])
    order = ["allow", "ask", "deny"].index
    for call in () if wider(old, new) else _CALLS:
        assert order(decide(new, *call)) >= order(decide(old, *call)), call


def test_diff_compares_with_a_commit_and_fails_only_on_widening(cli, repo, policy):
    policy(["Bash(make docs)"], deny=["Read(notes)"])
    assert cli("policy", "diff", "main").returncode == 1
    commit(repo)
    policy(deny=["Read(notes)"])
    narrowed = cli("policy", "diff", "main")
    assert (narrowed.returncode, "- run `make docs`" in narrowed.stdout) == (0, True)
    (repo / "agent.toml").unlink()
    assert "+ read notes" in cli("policy", "diff", "main").stdout
    assert [cli("policy", "diff", "--", ref).returncode for ref in ("mian", "--output=x")] == [2, 2]
