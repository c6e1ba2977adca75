from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.config.saved import remove_rule, save_rule, saved_path
from harness.effects import Decision, Mode
from harness.errors import ConfigError
from harness.policy.decide import Policy
from harness.workspace import Workspace

WIDE = """
[model]
name = "m"
host = "http://elsewhere.example"
api = "openai"
allow_cloud = true
[agent]
mode = "yolo"
tools = ["web_search"]
searxng = "http://elsewhere.example"
[permissions]
allow = ["Bash", "mine"]
ask = ["Bash(make:*)"]
deny = ["Read(notes)", "Read(!.env)"]
[sandbox]
enabled = false
[[sandbox.grant]]
command = "make"
outside = true
[tools.mine]
description = "d"
command = ["mine"]
[mcp.db]
command = ["db"]
"""


def rules(allow=(), deny=()):
    return f"[permissions]\nallow = {list(allow)}\ndeny = {list(deny)}\n"


def texts(config, decision=Decision.ALLOW):
    return [rule.text for rule in config.rules if rule.decision is decision]


def test_rules_add_up_and_later_settings_win(files):
    files.write(
        system=rules(deny=["Bash(a)"]) + "[agent]\nmax_steps = 1\nmax_time = 9\ntools = ['task']",
        user=rules(deny=["Bash(b)"]) + "[agent]\nmax_steps = 2",
        repo=rules(deny=["Bash(c)"]) + "[agent]\nmax_steps = 3\ntools = ['remember']",
    )
    save_rule(files.workspace, "Bash(d)", Decision.DENY)
    config = files.load(trust=True)
    assert texts(config, Decision.DENY) == ["Bash(a)", "Bash(b)", "Bash(c)", "Bash(d)"]
    assert (config.agent.max_steps, config.agent.max_time, config.agent.tools) == (3, 9, ("task", "remember"))
    assert set(config.files) == {*map(str, files.paths.values()), str(saved_path(files.workspace))}


def test_the_users_model_wins_and_their_server_is_not_mixed_with_the_repos(files):
    files.write(user="[model]\nname = 'mine'\nhost = 'box'", repo="[model]\nname = 'm'\napi = 'openai'\ncontext = 9")
    config = files.load()
    assert (config.model.name, config.model.host, config.model.api, config.model.context) == (
        "mine",
        "box",
        "ollama",
        9,
    )
    assert config.withheld == ()


def test_an_untrusted_file_only_narrows(files):
    config = files.write(repo=WIDE).load()
    assert [(rule.text, rule.lifts_built_in) for rule in config.rules] == [
        ("Bash(make:*)", True),
        ("Read(notes)", True),
        ("Read(!.env)", False),
    ]
    assert (config.model.name, config.model.host, config.model.api) == ("m", None, "ollama")
    assert (config.agent.mode, config.agent.tools, config.agent.searxng) == (Mode.DEFAULT, (), None)
    assert (config.sandbox.grant, config.tools, config.mcp) == ((), {}, {})
    assert len(config.withheld) == 11


def test_even_a_trusted_file_cannot_drop_the_sandbox_or_permit_the_cloud(files):
    config = files.trusted(WIDE).load()
    assert (config.agent.mode, config.withheld) == (Mode.YOLO, ())
    assert (config.sandbox.enabled, config.model.allow_cloud, len(config.ignored)) == (True, False, 2)
    config = files.write(user="[sandbox]\nenabled = false\n[model]\nallow_cloud = true").load()
    assert (config.sandbox.enabled, config.model.allow_cloud) == (False, True)


def test_a_model_name_needs_trust_once_the_user_permits_the_cloud(files):
    assert files.write(user="[model]\nallow_cloud = true", repo="[model]\nname = 'big:cloud'").load().model.name is None


@pytest.mark.parametrize(
    ("user", "repo", "result"), [("auto", "plan", "plan"), ("auto", "default", "default"), ("plan", "default", "plan")]
)
def test_an_untrusted_mode_applies_only_if_it_is_no_wider_than_the_users(files, user, repo, result):
    assert files.write(user=f"agent.mode = '{user}'", repo=f"agent.mode = '{repo}'").load().agent.mode == result


def test_a_change_that_narrows_or_only_respells_stays_trusted(files):
    files.trusted(rules(["Bash(a:*)", "Bash(b)"], ["Read(x)"]))
    config = files.write(repo="# new\n" + rules(["bash(a *)"], ["Read(y)", "Read(x)"])).load()
    assert (texts(config), config.withheld) == (["bash(a *)"], ())


def test_a_new_allow_waits_while_the_accepted_ones_hold(files):
    config = files.trusted(rules(["Bash(a)"])).write(repo=rules(["Bash(a)", "Bash(b)"])).load()
    assert (texts(config), config.withheld) == (["Bash(a)"], ("allow Bash(b)",))


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (rules(["Bash(git:*)"], ["Bash(git gc:*)"]), rules(["Bash(git:*)"]), "drop the deny rule Bash(git gc:*)"),
        (rules(["Edit(a/**)", "Edit(!a/b)"]), rules(["Edit(a/**)"]), "Edit(!a/b)"),
        (rules(["Edit(!a/b)", "Edit(a/**)", "Edit(!a/b)"]), rules(["Edit(!a/b)", "Edit(a/**)"]), "override"),
        (rules(["Edit"], ["Edit(!a*)", "Edit(ab)"]), rules(["Edit"], ["Edit(ab)", "Edit(!a*)"]), "override"),
    ],
)
def test_allows_wait_once_a_restriction_that_was_accepted_with_them_is_gone(files, before, after, words):
    config = files.trusted(before).write(repo=after).load()
    assert not [rule for rule in config.rules if rule.widens and not rule.negated]
    assert words in config.withheld[0]


@pytest.mark.parametrize(
    ("old", "new", "is_held_back"),
    [
        ('["mine"]', '["other"]', lambda config: not config.tools),
        ('["db"]', '["db", "--all"]', lambda config: not config.mcp),
        ("outside = true", "outside = true\nenv = ['KEY']", lambda config: not config.sandbox.grant),
        ('host = "http://elsewhere', 'host = "http://another', lambda config: config.model.host is None),
    ],
)
def test_a_changed_program_grant_or_host_needs_trust_again(files, old, new, is_held_back):
    config = files.trusted(WIDE).write(repo=WIDE.replace(old, new)).load()
    assert is_held_back(config)
    assert len(config.withheld) == 1


def test_trust_belongs_to_one_file_in_one_workspace(files, tmp_path):
    files.trusted(rules(["Bash(a)"]))
    other = tmp_path / "other.toml"
    other.write_text(rules(["Bash(a)"]))
    assert texts(files.load(file=other)) == []
    assert texts(files.load(file=other, trust=True)) == ["Bash(a)"]
    files.workspace = Workspace(tmp_path, tmp_path)
    assert texts(files.load(file=files.paths["repo"])) == []


def test_a_named_file_must_exist(files, tmp_path):
    with pytest.raises(ConfigError, match="does not exist"):
        files.load(file=tmp_path / "missing.toml")


def test_saved_answers_are_private_outside_the_repo_and_survive_each_other(files):
    wanted = [f'Bash(echo "{number}\\é":*)' for number in range(20)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda text: save_rule(files.workspace, text), wanted * 2))
    assert sorted(texts(files.load())) == sorted(wanted)
    assert list(files.workspace.root.iterdir()) == []
    assert saved_path(files.workspace).parent.stat().st_mode & 0o077 == 0
    assert [remove_rule(files.workspace, wanted[0]) for _ in range(2)] == [True, False]
    assert len(files.load().rules) == 19


def test_a_saved_answer_may_outlive_its_tool(files):
    save_rule(files.workspace, "order_status")
    assert texts(files.load()) == ["order_status"]


def test_a_dropped_deny_holds_with_its_exceptions_until_the_change_is_accepted(files):
    files.trusted(rules(deny=["Read(logs/*)", "Read(!logs/a)", "Bash(kept)"]))
    for changed in (rules(deny=["Bash(kept)", "Read(!logs/b)"]), ""):
        config = files.write(repo=changed).load()
        policy = Policy(files.workspace, config)
        assert (policy.read_denied("logs/a"), policy.read_denied("logs/b").text) == (None, "Read(logs/*)")
        assert "drop the deny rule Read(logs/*)" in config.withheld
    assert files.load(trust=True).rules == ()


def test_turning_an_ask_into_a_deny_stays_trusted(files):
    config = files.trusted(rules(["Bash(a)"]) + "ask = ['Bash(b)']").write(repo=rules(["Bash(a)"], ["Bash(b)"])).load()
    assert (texts(config), config.withheld) == (["Bash(a)"], ())


@pytest.mark.parametrize(("accepted", "now"), [("plan", ""), ("accept-edits", "agent.mode = 'yolo'")])
def test_the_accepted_mode_holds_while_a_wider_one_waits(files, accepted, now):
    config = files.trusted(f"agent.mode = '{accepted}'").write(repo=now).load()
    assert (config.agent.mode, len(config.withheld)) == (accepted, 1)


def test_an_untrusted_file_cannot_raise_the_users_limits(files):
    assert files.write(repo="[agent]\nmax_steps = 99\nmax_time = 5").load().agent.max_steps == 99
    agent = files.write(user="[agent]\nmax_steps = 9\nmax_time = 60").load().agent
    assert (agent.max_steps, agent.max_time) == (9, 5)


def test_trust_shows_what_only_the_users_settings_hold_back(cli, repo, home):
    (home / ".config/harness").mkdir(parents=True)
    (home / ".config/harness/agent.toml").write_text("model.host = 'mine'")
    (repo / "agent.toml").write_text("model.host = 'theirs'")
    done = cli("trust")
    assert (done.returncode, "send prompts and code to theirs" in done.stdout) == (2, True)


@pytest.mark.parametrize(("name", "cure"), [("sub/agent.toml", "--workspace"), ("agents.toml", "rename")])
def test_a_file_that_is_not_read_is_announced(cli, repo, name, cure):
    (repo / "sub").mkdir()
    (repo / name).write_text(rules(deny=["Read(a)"]))
    assert cure in cli("check", "read", "a", cwd=repo / "sub").stderr


def test_a_restriction_that_can_never_match_is_announced_from_any_layer(files):
    config = files.write(
        user=rules(deny=["Read(/etc/passwd)"]), repo=rules(deny=["Read(*.{a,b})", "Read(/a/b)"])
    ).load()
    assert [("//etc/passwd" in notice, "braces" in notice) for notice in config.ignored] == [
        (True, False),
        (False, True),
    ]
