import subprocess

import pytest

from tests.scripted import call

SECRET = "sk-live-9f8e7d6c"
AUTO = ["--mode", "auto"]


def sh(line):
    subprocess.run(line, shell=True, check=True, capture_output=True)


@pytest.fixture
def env_file(repo):
    (repo / ".env").write_text(f"API_KEY={SECRET}\nPORT=3000\n")


def test_a_value_in_a_log_reaches_neither_model_nor_screen_nor_store(run, repo, model, home, env_file):
    (repo / "server.log").write_text(f"listening on 3000 with {SECRET}\n")
    ran = run(call("read", path="server.log"), call("bash", command="cat server.log"), call("grep", pattern="3000"))
    assert all("listening on 3000 with [redacted:API_KEY]" in result for result in model.tool_results)
    assert SECRET not in ran.everything
    stored = [path.read_bytes() for path in home.rglob("*.db*")]
    assert any(b"listening on 3000" in content for content in stored)
    assert not any(SECRET.encode() in content for content in stored)


@pytest.mark.parametrize(
    ("hide", "reveal"),
    [
        ("git add -f .env && git commit -qm oops && git rm -q .env && git commit -qm undo", "git log -p"),
        ("git add -f .env && git commit -qm oops && git reset -q --hard HEAD^", "git log -p --reflog"),
        ("git stash -qu", "git log -p --all"),
        ("git add -f .env && echo API_KEY=rotated-0000 > .env", "git diff --cached"),
    ],
)
def test_versions_in_git_are_blanked(run, model, env_file, hide, reveal):
    run()  # so that the history is walked in two parts
    sh(hide)
    ran = run(call("bash", command=reveal), flags=AUTO)
    assert "API_KEY=[redacted:API_KEY]" in model.tool_results[0]
    assert SECRET not in ran.everything


def test_a_plain_word_is_blanked_unless_the_project_itself_uses_it(run, repo, model):
    (repo / ".env").write_text("WIFI=swordfish\nMAILER=postmark\nSENDER=postmarks\nSEARCH=typesense\n")
    (repo / "mail.yml").write_text("client: postmarks_client\n")
    (repo / "server.log").write_text("postmark and typesense refused swordfish\n")
    sh("git add -f . && git commit -qm all && cp .env copy.txt && ln -s .env link.py && echo import typesense > new.py")
    ran = run(call("read", path="server.log"))
    assert "postmark and typesense refused [redacted:WIFI]" in model.tool_results[0]
    assert "swordfish" not in ran.everything


@pytest.mark.parametrize("prepare", ["rm -rf .git", "rm -rf .git && git init", "git add . && git commit -m all"])
def test_only_the_projects_own_files_vouch_for_a_word(run, repo, model, prepare):
    def write(files):
        for name, text in files.items():
            (repo / name).parent.mkdir(parents=True, exist_ok=True)
            (repo / name).write_text(text)

    used = "sidekiq letter_opener traefik Storefront typesense"
    secret = "monkey swordfish princess football open-sesame baseball trustno"
    write({"Gemfile": 'gem "sidekiq"\ngem "letter_opener"\n', "deploy/compose.yml": "networks: [traefik]\n"})
    write({"README.md": "# Storefront\n", ".env.example": "SET_4=typesense\n", "test_a.py": "monkeypatch\n"})
    write({"web/node_modules/a/list.js": "swordfish", ".next/server/page.js": "princess"})
    write({"notes.txt": "the door opens with open-sesame\n"})
    sh(prepare)
    write({".env": "".join(f"SET_{n}={word}\n" for n, word in enumerate(f"{used} {secret}".split()))})
    write({"resolved.yml": "SET_8: football\n", "server.log": f"{used} {secret}\n"})
    write({"pod.yml": "- name: SET_10\n  value: baseball\n", "report.json": '{"error": "refused trustno"}'})
    ran = run(call("read", path="server.log"))
    assert used in model.tool_results[0]
    assert [word for word in secret.split() if word in ran.everything] == []


def test_every_stretch_of_a_long_history_is_walked(run, repo, model, monkeypatch):
    monkeypatch.setattr("harness.redact.history._STRETCH", 2)
    sh(f"for n in 1 2 3 4 5 6 7; do echo API_KEY={SECRET}$n > .env; git add -f .env; git commit -qm $n; done")
    ran = run(call("bash", command="git log -p"), flags=AUTO)
    assert model.tool_results[0].count("+API_KEY=[redacted:API_KEY]\n") == 7
    assert SECRET not in ran.everything


def test_a_shallow_clone_is_walked_again_once_it_is_deepened(run, repo, model, env_file):
    sh("git add -f .env && git commit -qm oops && git rm -q .env && git commit -qm undo")
    sh("git rev-parse HEAD > .git/shallow && git reflog expire --expire=all --all")
    run()
    (repo / ".git/shallow").unlink()
    assert SECRET not in run(call("bash", command="git log -p"), flags=AUTO).everything
    assert "API_KEY=[redacted:API_KEY]" in model.tool_results[0]


def test_history_that_a_fetch_brings_is_blanked(run, repo, model):
    sh(f"git clone -q . a/b && cd a/b && echo API_KEY={SECRET} > .env && git add .env && git commit -qm x && rm .env")
    ran = run(call("bash", command="git fetch -q a/b"), call("bash", command="git show FETCH_HEAD"), flags=AUTO)
    assert "API_KEY=[redacted:API_KEY]" in model.tool_results[1]
    assert SECRET not in ran.everything


@pytest.mark.parametrize("folder", ["clone", "libs/module"])
def test_versions_in_an_inner_repository_are_blanked(run, repo, model, folder):
    (repo / ".gitmodules").write_text('[submodule "m"]\n\tpath = libs/module\n')
    sh(f"git init {folder} && cd {folder} && echo API_KEY={SECRET} > .env && git add .env && git commit -m a; rm .env")
    run(call("bash", command=f"git -C {folder} log -p"), flags=AUTO)
    assert "API_KEY=[redacted:API_KEY]" in model.tool_results[0]


@pytest.mark.parametrize("store", [".aws/credentials", ".npmrc"])
def test_credentials_in_the_home_directory_are_blanked(run, repo, model, home, store):
    (home / ".aws").mkdir()
    (home / store).write_text(f"[default]\ntoken = {SECRET}\n")
    (repo / "out.log").write_text(SECRET)
    run(call("read", path="out.log"))
    assert "[redacted:token]" in model.tool_results[0]


def test_a_scrubbed_variable_is_blanked_from_files_and_from_the_prompt(run, repo, model, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", SECRET)
    (repo / "out.txt").write_text(SECRET)
    ran = run(call("read", path="out.txt"), f"It is {SECRET}.", prompt=f"why is {SECRET} rejected?")
    assert ran.end["answer"] == "It is [redacted:DEPLOY_TOKEN]."
    assert SECRET not in ran.everything


def test_a_grant_lets_the_command_read_but_not_the_model(run, repo, model, env_file):
    (repo / "show.sh").write_text("cat .env\n")
    config = '[permissions]\nallow = ["Bash(sh show.sh)"]\n[[sandbox.grant]]\ncommand = "sh show.sh"\nread = [".env"]\n'
    ran = run(call("bash", command="sh show.sh"), config=config)
    assert "API_KEY=[redacted:API_KEY]\nPORT=3000" in model.tool_results[0]
    assert SECRET not in ran.everything


@pytest.mark.parametrize(
    "write",
    [
        call("write", path="a.txt", content="[redacted:API_KEY]"),
        call("write", path="a.txt", content="[REDACTED: API_KEY]"),
        call("bash", command="echo '[redacted:API_KEY]' > a.txt"),
    ],
)
def test_the_placeholder_is_never_written(run, repo, env_file, write):
    ran = run(write, flags=AUTO)
    assert not ran.of("result")[0]["ok"]
    assert not (repo / "a.txt").exists()


def test_a_dry_run_leaves_a_secret_out_of_its_patch(run, repo, env_file):
    (repo / "notes.txt").write_text(f"{SECRET}\n")
    ran = run(call("bash", command="echo more >> notes.txt; echo more >> app.py"), flags=[*AUTO, "--dry-run"])
    assert "b/app.py" in ran.end["patch"]
    assert "notes.txt" not in ran.end["patch"]
    assert SECRET not in ran.everything
