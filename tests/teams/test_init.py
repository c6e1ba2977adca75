import json
import tomllib

import pytest

from harness.policy.init import draft_config

SCRIPTS = {"scripts": {"test": "jest", "lint": "eslint .", "deploy": "ship"}}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.mark.parametrize(
    ("files", "allowed", "asked"),
    [
        ({"package.json": "\ufeff" + json.dumps(SCRIPTS)}, "npm test && npm run lint", "npm run deploy"),
        ({"package.json": json.dumps(SCRIPTS), "pnpm-lock.yaml": ""}, "pnpm test; pnpm lint", "pnpm add x"),
        ({"pyproject.toml": "[tool.ruff]", "uv.lock": ""}, "uv run pytest -x; ruff check .", "uv run python x.py"),
        ({"requirements.txt": ""}, "python -m pytest; python -m unittest", "mypy ."),
        ({"services/api/Cargo.toml": ""}, "cd services/api && cargo test && cargo clippy", "cargo run"),
        ({"go.mod": "", "package.json": "[broken"}, "go test ./... && go vet ./...", "go run ."),
        ({"Makefile": "lint := x\nbuild test: a\ndeploy:\n"}, "make test; make build", "make test deploy"),
        ({"Makefile": "lint := x\n"}, "ls", "make lint"),
    ],
)
def test_a_projects_checks_are_allowed_and_nothing_else(repo, decide, files, allowed, asked):
    write(repo, files)
    text = draft_config(repo)
    assert (decide(text, "bash", allowed), decide(text, "bash", asked)) == ("allow", "ask")


def test_secret_files_are_denied_and_their_look_alikes_are_not(repo, decide):
    secret = ["api/prod.env", "secrets/token", "a (1) [x].key", "infra/prod.tfvars", "web/.npmrc", "Credentials.json"]
    public = {".env.example": "", "ca.pem": "-----BEGIN CERTIFICATE-----", "lib/secrets/vault.py": "", "key.py": ""}
    write(repo, dict.fromkeys([*secret, "node_modules/p/test.key"], "_authToken=abc") | public)
    text = draft_config(repo)
    assert {decide(text, "read", path) for path in secret} == {"deny"}
    assert [rule for rule in tomllib.loads(text)["permissions"]["deny"] if "ca.pem" in rule or "test.key" in rule] == []
    assert {decide(text, "read", path) for path in public if path != "ca.pem"} == {"allow"}


def test_the_file_is_trusted_passes_its_own_checks_and_is_never_overwritten(cli, repo):
    write(repo, {"package.json": json.dumps(SCRIPTS), "my secrets.env": "A=1"})
    assert cli("init").returncode == 0
    assert cli("check", "bash", "npm test").returncode == 0
    assert "4 passed" in cli("policy", "test").stdout
    assert cli("policy", "lint").returncode == 0
    (repo / "agent.toml").write_text("# mine")
    assert cli("init").returncode == 2
    assert (repo / "agent.toml").read_text() == "# mine"


def test_init_does_not_write_through_a_link(cli, repo, tmp_path):
    (repo / "agent.toml").symlink_to(tmp_path / "elsewhere")
    assert cli("init").returncode == 2
    assert not (tmp_path / "elsewhere").exists()


def test_a_virtualenv_named_like_a_secret_stays_readable(repo, decide):
    write(repo, {".env/pyvenv.cfg": "", ".env/lib/a.py": "", "api/.env": "A=1"})
    assert [decide(draft_config(repo), "read", path) for path in (".env/lib/a.py", "api/.env")] == ["allow", "deny"]


def test_oddly_named_secrets_give_rules_that_match_and_pass_lint(cli, repo):
    for name in (" a.env", "$b.env", "c, d.env"):
        (repo / name).write_text("A=1")
    cli("init")
    assert [cli("policy", command).returncode for command in ("lint", "test")] == [0, 0]
