import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import dirs
from harness.config.rules import parse_rule
from harness.config.schema import Config, Grant, SandboxSettings
from harness.effects import Access, Decision, Mode, Use
from harness.policy.always import patterns_for
from harness.policy.calls import effects_of
from harness.policy.decide import Policy
from harness.workspace import Workspace
from tests.rules.conftest import ALLOW, ASK, DENY, Judge, build_project


@pytest.mark.parametrize(
    ("deny", "denied", "spared"),
    [
        (["Read(./notes)"], "notes a/notes notes/x", "notes2"),
        (["Read(/notes)"], "notes", "a/notes"),
        (["Read(db/**)"], "db/x a/db/y/z", "dbx/y"),
        (["Read(a/b.txt)"], "a/b.txt", "c/a/b.txt"),
        (["Read(*.log)", "Read(!keep.log)"], "x.log a/y.log", "keep.log a/keep.log"),
        (["Read(!keep.log)", "Read(*.log)"], "keep.log", "x"),
        (["Read(db/)", "Read(!open.txt)"], "db/open.txt", "open.txt"),
        (["Read(db/**)", "Read(!db/open.txt)"], "db/x db/a/open.txt", "db/open.txt"),
        (["Read(db/*)"], "db/x db/a/b", "x"),
        (["Read(!.env.test)"], ".env .env.x", ".env.test"),
        (["Read(!spec/**)"], "a.pem lib/spec/a.pem", "spec/a.pem"),
        ([], ".env a/.env.local id_rsa a/x.key .netrc", ".env.example .env.local.example id_rsa.pub .envrc env.py"),
        (["Read"], "x a/b", ""),
    ],
)
def test_path_patterns(project, deny, denied, spared):
    judge = Judge(project, deny=deny)
    paths = denied.split() + spared.split()
    assert [path for path in paths if judge(path, "read") == "deny"] == denied.split()
    assert [path for path in paths if judge(path, "edit", "yolo") == "deny" and path != ".envrc"] == denied.split()
    assert judge.policy.read_denied_among(paths) == denied.split()


def test_an_exception_reaches_only_built_ins_and_its_own_file(project):
    exception = parse_rule("Read(!.env)", Decision.DENY, "other.toml", 1)
    assert Judge(project, rules=[exception])(".env", "read") == "allow"
    assert Judge(project, deny=["Read(.env)"], rules=[exception])(".env", "read") == "deny"
    assert Judge(project, rules=[replace(exception, lifts_built_in=False)])(".env", "read") == "deny"
    assert Judge(project, allow=["Read(.env)", "Read(!.env)"])(".env", "read") == "deny"


def test_allow_patterns_are_anchored_and_must_cover_a_links_target(project):
    judge = Judge(project, allow=["Edit(./x.md)", "Edit(lib/**)", "Edit(!lib/io.py)"])
    paths = ["x.md", "a/x.md", "lib/core.py", "a/lib/x", "lib/io.py", "lib/deep/away/file.txt"]
    assert [path for path in paths if judge(path, "edit") == "allow"] == ["x.md", "lib/core.py"]


def test_rules_reach_outside(project, home):
    (home / "notes").mkdir()
    judge = Judge(project, allow=["Read(~/notes/**)", f"Edit(/{project.parent}/neighbour/)", "Edit"])
    assert judge("cat ~/notes/a; grep -r x ~/notes; touch ../neighbour/x; cat lib/deep/away/file.txt") == "allow"
    assert [judge(line) for line in ("touch ~/notes/a", "cat ~/other", "cat ~/notes/.env")] == ["ask", "ask", "deny"]
    assert judge.policy.outside_paths("Read", Decision.ALLOW) == [str(home / "notes")]


def test_virtualenvs_and_certificates_are_not_secrets(tmp_path):
    files = {
        ".env/pyvenv.cfg": "",
        ".env/lib/ca.pem": "-----BEGIN CERTIFICATE-----\n",
        "both.pem": "-----BEGIN CERTIFICATE-----\n-----BEGIN EC PRIVATE KEY-----\n",
        "app/.env/production": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert Judge(tmp_path).policy.read_denied_among(files) == ["both.pem", "app/.env/production"]


def test_nothing_lifts_the_protection_of_config_git_and_state(project):
    judge = Judge(project, allow=["Edit", "Edit(//**)"], deny=["Edit(!agent.toml)"], files=(str(project / "x.toml"),))
    for path in ("agent.toml", ".git/config", "a/.git", "x.toml", dirs.state_dir() / "x", dirs.config_dir() / "x"):
        assert {judge(str(path), "write", mode) for mode in Mode} == {"deny"}
    assert sorted(judge.policy.edit_denied_among(["a", "agent.toml", "x.toml"])) == ["agent.toml", "x.toml"]


def test_letter_case_is_ignored_where_the_file_system_ignores_it(project):
    judge = Judge(project, deny=["Read(Vault/)"])
    judge.policy._ignores_case = True
    assert {judge(path, "edit") for path in (".ENV", "vAULT/x", "Agent.toml", ".GIT/config")} == {"deny"}


@pytest.mark.parametrize(
    ("rule", "allowed", "asked"),
    [
        ("git:*", "git stash", "git push"),
        ("git push:*", "git push origin main", "git clean -f"),
        ("rm:*", "rm -r out", "rm -rf out"),
        ("rm -rf out", "rm -rf out", "rm -rf lib"),
        ("npm run:*", "npm run build", "npm run deploy"),
        ("python manage.py migrate:*", "CI=1 python manage.py migrate app", "python manage.py flush"),
        ("python manage.py:*", "python manage.py test", "python manage.py migrate"),
        ("timeout:*", "timeout 5 ls", "timeout 5 make"),
        ("FOO=1 make:*", "FOO=1 make x", "FOO=2 make x"),
        ("uv run:*", "uv run tox", "uv run twine upload x"),
        ("git * main", "git merge main", "git push origin main"),
        ("mak*", "make x", "cmake x"),
        ("tox -e 'a b'", 'tox -e "a b"', "tox -e a b"),
        ("*", "FOO=1 anything", "sudo ls"),
    ],
)
def test_allow_rules_match_strictly(project, rule, allowed, asked):
    judge = Judge(project, allow=[f"Bash({rule})"])
    assert (judge(allowed), judge(asked)) == ("allow", "ask")


@pytest.mark.parametrize(
    ("rule", "denied", "spared"),
    [
        ("npm install -g:*", "npm install x --global", "npm install x"),
        ("git push", "git -C lib push", "git stash push"),
        ("git push * main", "/usr/bin/git -C lib push origin main", "git push origin other"),
        ("git branch -D:*", "git branch old -D", "git branch -d old"),
        ("make clean:*", "make all clean", "make cleaner"),
        ("docker compose down:*", "docker compose -f x.yml down -v", "docker compose logs down"),
        ("python:*", "python3.12 x.py", "pythonic"),
        ("./scripts/wipe.sh:*", "bash scripts/wipe.sh", "cat scripts/wipe.sh"),
        ("cat:*", "ls | xargs cat", "echo cat"),
        ("bash:*", "bash -c ls", "ls"),
    ],
)
def test_deny_rules_match_generously(project, rule, denied, spared):
    judge = Judge(project, deny=[f"Bash({rule})"])
    assert judge(denied) == "deny"
    assert judge(spared) != "deny"


@given(
    program=st.sampled_from(["rm", "/bin/rm", "\\rm", "'r'm", "command rm", "env X=1 rm", "$'\\x72m'"]),
    words=st.tuples(st.sampled_from(["-r", "-R", "--recursive", "-vr"]), st.sampled_from(["-f", "--force"])).flatmap(
        lambda flags: st.permutations([*flags, "out"])
    ),
)
def test_spellings_of_a_command_get_one_decision(project, program, words):
    assert Judge(project, deny=DENY).verdict(" ".join([program, *words])).rule == "Bash(rm -rf:*)"


@given(st.lists(st.sampled_from([*"ab \n;&|()<>{}[]$`'\"\\#*~=,!", "<<", "$(", "${", "if ", "case ", "for ", "cd "])))
def test_any_text_gets_a_decision_with_a_reason(project, pieces):
    Judge(project).verdict("".join(pieces)).reason.encode()


@pytest.mark.parametrize(
    "line",
    [
        "echo " + "a" * 100_000,
        "echo " + "$(" * 60 + "ls" + ")" * 60,
        "( " * 5000,
        "echo " + "${a:-" * 5000,
        "eval " * 500 + "ls",
        "nice " * 500 + "ls",
        "echo " + "{1..999}" * 3,
        "f0() { ls; }; " + "".join(f"f{n + 1}() {{ f{n}; f{n}; }}; " for n in range(25)),
        "cat a\0b",
        "ls|" * 5000,
    ],
    ids=range(10),
)
def test_lines_past_a_limit_are_refused_in_every_mode(judge, line):
    assert judge(line, mode="yolo") == "deny"


def test_a_verdict_names_its_rule_and_each_part(judge):
    verdict = judge.verdict("yarn test && wget x")
    assert (verdict.rule, verdict.source) == ("Bash(wget:*)", "agent.toml:1")
    assert verdict.reason == "`wget x` is denied by Bash(wget:*). Do not try another route."
    assert [(part.text, str(part.decision)) for part in verdict.parts] == [("yarn test", "allow"), ("wget x", "deny")]


def test_an_allow_is_explained_by_the_part_that_needed_most(judge):
    assert judge.verdict("ls && python x.py", mode="auto").reason == "`python x.py` is allowed in auto mode"
    assert judge.verdict("ls && python x.py && tox", mode="auto").rule == "Bash(tox:*)"


def test_hosts(project):
    allow = ["Net(*.a.com)", "WebFetch(domain:b.com)", "Net(localhost:5432)"]
    judge = Judge(project, allow=allow, deny=["Net(x.a.com)"])
    expected = {
        "https://w.w.a.com/x": "allow",
        "B.com./x": "allow",
        "http://127.0.0.1:5432": "allow",
        "https://a.com": "ask",
        "https://b.com@evil.com": "ask",
        "https://b.com.evil.com": "ask",
        "http://localhost:80": "ask",
        "https://x.a.com": "deny",
        "https://evil.com\\@b.com": "deny",
        "file:///etc/passwd": "deny",
    }
    assert {url: judge(url, "web_fetch", "plan") for url in expected} == expected
    assert judge.policy.local_ports() == [5432]
    anywhere = Judge(project, allow=["Net(*)"]).policy
    assert [str(anywhere.net(host, 80)) for host in ("a.com", "localhost", "10.0.0.1")] == ["allow", "ask", "ask"]
    fetching = Judge(project, allow=["WebFetch"])
    assert (fetching("a.com", "web_fetch"), fetching("a.com:443", "net")) == ("allow", "ask")


def test_tools_by_mode(project):
    judge = Judge(project, allow=["mcp__db"], deny=["mcp__db__drop", "mcp__ops", "Grep"])
    expected = {
        "task": "allow allow allow allow allow",
        "remember": "deny ask ask ask allow",
        "web_search": "ask ask ask ask allow",
        "mcp__db__list": "deny allow allow allow allow",
        "mcp__db__drop": "deny deny deny deny deny",
        "grep": "deny deny deny deny deny",
    }
    assert {tool: " ".join(judge(".", tool, mode) for mode in Mode) for tool in expected} == expected
    assert [name for name in ("mcp__db", "mcp__ops", "grep", "bash") if judge.policy.tool_denied(name)] == [
        "mcp__ops",
        "grep",
    ]


def test_a_waived_sandbox_keeps_allow_rules_but_hides_nothing(project):
    judge = Judge(project, ALLOW, sandbox=SandboxSettings(enabled=False))
    assert [judge(line, sandboxed=False) for line in ("yarn test", "grep -r x .")] == ["allow", "ask"]


def test_git_is_not_harmless_unconfined_where_its_config_names_a_program(tmp_path):
    root = build_project(tmp_path)
    (root / "lib/HEAD").touch()
    assert [Judge(root)(line, sandboxed=False) for line in ("git status", "git -C lib status")] == ["allow", "ask"]
    subprocess.run(["git", "config", "core.fsmonitor", "./watch"], cwd=root, check=True)
    assert [Judge(root)("git status", sandboxed=each) for each in (True, False)] == ["allow", "ask"]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("rust-toolchain.toml", '# see https://example.com\n[toolchain]\nchannel = "1.80"\n', "allow"),
        ("rust-toolchain.toml", '[toolchain]\npath = "/proc/self/cwd/own"\n', "ask"),
        ("rust-toolchain.toml", '[toolchain]\npath = "\\u002fown"\n', "ask"),
        ("rust-toolchain", "/own\n", "ask"),
    ],
)
def test_cargo_is_not_harmless_where_the_project_brings_its_own_toolchain(tmp_path, name, text, expected):
    (tmp_path / "crate").mkdir()
    (tmp_path / name).write_text(text)
    assert Judge(tmp_path.resolve())("cd crate && cargo --version") == expected


def test_without_a_sandbox_cargo_asks_where_it_may_download_a_toolchain(tmp_path):
    judge = Judge(tmp_path.resolve())
    assert judge("cargo --version", sandboxed=False) == "allow"
    (tmp_path / "rust-toolchain").write_text("nightly\n")
    assert judge("cargo --version", sandboxed=False) == "ask"


@pytest.mark.parametrize(
    "line", ["zcat dump.sql", "gzip -dc dump.sql", "zgrep a dump.sql", "unzip -p .a", "unzip -p '*'"]
)
def test_a_denied_archive_is_denied_under_the_names_that_its_reader_completes(tmp_path, line):
    for name in ("dump.sql.gz", ".a.zip"):
        (tmp_path / name).touch()
    assert Judge(tmp_path.resolve())(line) == "allow"
    assert Judge(tmp_path.resolve(), deny=["Read(*.gz)", "Read(*.zip)"])(line) == "deny"


def test_a_grant_needs_the_line_to_itself(project):
    grants = (Grant("tox:*", read=(".env",)), Grant("mcp__db", env=("KEY",)))
    judge = Judge(project, ALLOW, sandbox=SandboxSettings(grant=grants))
    for line in ("tox", "cd lib && timeout 9 tox -q 2>&1 | grep x | tail -3", "tox --env-file .env"):
        assert (judge.policy.grant_for(judge.effects(line)), judge(line)) == (Access(read=(".env",)), "allow")
    others = ["tox; ls", "tox | python x.py", "tox | grep -r x", "tox > lib/x", "tox $(ls)", "PATH=. tox", "./tox"]
    assert [line for line in others if judge.policy.grant_for(judge.effects(line)) != Access()] == []
    assert judge.policy.grant_for([Use("mcp__db__list")]).env == ("KEY",)


@pytest.mark.parametrize(
    ("line", "patterns"),
    [
        ("make docs -j4 && yarn test", ["Bash(make docs:*)"]),
        ("timeout 5 npm run e2e -- -x | tail", ["Bash(npm run e2e:*)"]),
        ("mypy lib > book/types.txt", ["Edit(book/**)", "Bash(mypy:*)"]),
        ("alembic current; gh release list", ["Bash(alembic current:*)", "Bash(gh release list:*)"]),
        *((line, []) for line in ("ipython", "python3.13t x", "yarn node x", "uv tool run x", "gh api x", "R -e 1")),
        ("uv run pytest -q", ["Bash(uv run pytest:*)"]),
        ("touch 'a[1].txt'", [r"Edit(/a\[1\].txt)"]),
        *((line, []) for line in ("python x.py", "bash x.sh", "uv run python x.py", "make docs; git push", "make")),
        *((line, []) for line in ("curl a.com", "FOO=1 make docs", "touch setup.cfg", "$X", "docker run x", "ls ~/..")),
        *((line, []) for line in ("sort --compress-program=x NOTES.md", "git diff --ext-diff", "ionice make")),
    ],
)
def test_always_proposes_narrow_rules_that_end_the_asking(project, judge, line, patterns):
    assert list(patterns_for(judge.verdict(line), judge.workspace)) == patterns
    assert Judge(project, [*ALLOW, *patterns], ASK)(line) == ("allow" if patterns else "ask")


def test_a_dry_run_judges_the_origins_paths_as_its_own(project, tmp_path):
    judge = Judge(project, ALLOW)
    effects = effects_of("bash", f"touch {tmp_path}/lib/x", Workspace(project, project, origin=tmp_path))
    assert judge.policy.decide(effects, Mode.DEFAULT).decision is Decision.ALLOW


def test_a_dry_run_keeps_rules_that_name_the_real_tree(project, home):
    judge = Judge(project, allow=["Read(~/sibling/**)"], deny=["Read(~/real/NOTES.md)"])
    view = Workspace(project, project, origin=home / "real")
    policy = Policy(view, Config(rules=tuple(rule for rule in judge.policy.rules if rule.line)))
    lines = ("cat NOTES.md", "cat ../sibling/x", "touch ../x")
    decisions = [str(policy.decide(effects_of("bash", line, view), Mode.DEFAULT).decision) for line in lines]
    assert decisions == ["deny", "allow", "ask"]
    assert policy.read_denied_among(["NOTES.md", "Makefile"]) == ["NOTES.md"]


def test_built_in_names_say_nothing_about_the_folders_above_the_workspace(tmp_path):
    judge = Judge(build_project(tmp_path / ".claude/worktrees"))
    assert [judge(path, "edit", "auto") for path in ("lib/x", ".claude/settings.json")] == ["allow", "ask"]
    assert judge.policy.edit_guarded_among(["lib/x", ".claude/x"]) == [".claude/x"]


def test_a_virtualenvs_python_is_not_outside_the_workspace(tmp_path):
    root = build_project(tmp_path)
    (root / ".venv/bin").mkdir(parents=True)
    (root / ".venv/bin/python").symlink_to(sys.executable)
    (root / ".venv/bin/python3").symlink_to(tmp_path / "neighbour/file.txt")
    lines = (".venv/bin/python -m pytest", "uv pip list --python .venv/bin/python", "cat .venv/bin/python3")
    assert [Judge(root)(line, mode="auto") for line in lines] == ["allow", "allow", "ask"]
    assert Judge(root, deny=["Read(.venv/)"])(lines[0], mode="auto") == "deny"


def test_a_plain_line_needs_neither_bashlex_nor_pathspec(project):
    script = """if True:
        import pathlib, sys
        from harness.config.schema import Config
        from harness.effects import Mode
        from harness.policy.calls import effects_of
        from harness.policy.decide import Policy
        from harness.workspace import Workspace
        here = Workspace(pathlib.Path.cwd(), pathlib.Path.cwd())
        Policy(here, Config()).decide(effects_of("bash", "cat NOTES.md | wc -l && make", here), Mode.DEFAULT)
        print(*{"bashlex", "pathspec"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", script], cwd=project, text=True).strip() == ""
