import shutil

import pytest

from tests.tools.conftest import approve


def plant(root, *names, text="needle\n"):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def files_of(result):
    return [row.partition(":")[0] for row in result.text.split("\n")]


@pytest.mark.parametrize("in_git", [True, False])
def test_ignored_files_and_git_are_skipped_but_dotfiles_are_found(start, repo, tmp_path, monkeypatch, in_git):
    plant(repo, ".github/ci.yml", "src/a.txt", "src/gen/b.txt", "build/c.txt", "skip.txt", "vendor/.git/d.txt")
    (repo / ".gitignore").write_text("build/\nskip.txt\n/src/gen\n")
    (repo / ".ignore").write_text("src\n")
    (tmp_path / ".gitignore").write_text("*.yml\n")
    (tmp_path / "rgrc").write_text("--no-ignore\n")
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", str(tmp_path / "rgrc"))
    if not in_git:
        shutil.rmtree(repo / ".git")
    tools = start()
    assert files_of(tools.grep(pattern="needle")) == [".github/ci.yml", "src/a.txt"]
    assert files_of(tools.grep(pattern="needle", glob="*.txt")) == ["src/a.txt"]
    assert files_of(tools.grep(pattern="needle", path="src")) == ["src/a.txt"]
    assert files_of(tools.glob(pattern="*.{txt,yml}")) == [".github/ci.yml", "src/a.txt"]
    assert files_of(tools.grep(pattern="needle", path="build")) == ["build/c.txt"]


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("*.ts", ["a.ts", "src/b.ts", "src/[id]/c.ts"]),
        ("**/*.ts", ["a.ts", "src/b.ts", "src/[id]/c.ts"]),
        ("./*.ts", ["a.ts"]),
        ("src/*.ts", ["src/b.ts"]),
        ("src/**/*.ts", ["src/b.ts", "src/[id]/c.ts"]),
        ("src", ["src/b.ts", "src/[id]/c.ts"]),
        ("src/", ["src/b.ts", "src/[id]/c.ts"]),
        ("[!ab].ts", ["src/[id]/c.ts"]),
        ("src/[id]/c.ts", ["src/[id]/c.ts"]),
        ("*/?.ts", ["src/b.ts"]),
        ("b.ts", ["src/b.ts"]),
    ],
)
def test_globs(tools, repo, pattern, found):
    plant(repo, "a.ts", "src/b.ts", "src/[id]/c.ts")
    assert tools.glob(pattern=pattern).text.split("\n") == found


def test_paths_start_where_the_user_did(start, repo, monkeypatch):
    plant(repo, "src/a.txt", "b.txt")
    monkeypatch.chdir(repo / "src")
    tools = start()
    assert tools.glob().text == "a.txt"
    assert tools.grep(pattern="needle", path="..").text == "../b.txt:1:needle\na.txt:1:needle"


@pytest.mark.parametrize("pattern", ["--pre=sh", "-v", "call(", "a[0]", r"^x.*\)$", "CALL|call"])
def test_a_pattern_is_a_regex_or_else_text_and_never_an_option(tools, repo, pattern):
    (repo / "-f").write_bytes(b"other\r\nx --pre=sh -v call(a[0])\r\n")
    assert tools.grep(pattern=pattern, path="-f").text == "-f:2:x --pre=sh -v call(a[0])"


def test_a_regex_that_cannot_be_used_is_not_reported_as_no_match(tools):
    assert "not a valid regex: look-around" in tools.grep(pattern="print(?=x)").text


def test_a_glob_may_be_sent_as_the_path(tools):
    assert files_of(tools.grep(pattern="[a-z]", path="*.py")) == ["app.py"]


def test_only_readable_or_approved_files_are_shown(start, repo, tmp_path):
    plant(repo, "open.txt", "hr/pay.txt")
    plant(repo, "secrets/a.txt", ".env", text="a hidden needle\n")
    plant(tmp_path, "other/notes.txt", "other/.env")
    (repo / "link.txt").symlink_to("secrets/a.txt")
    (repo / "linked").symlink_to(tmp_path / "other")
    tools = start('[permissions]\ndeny = ["Read(secrets/)"]\nask = ["Read(hr/)"]', approver=approve)
    assert tools.grep(pattern="needle").text == "open.txt:1:needle"
    assert tools.grep(pattern="needle", glob=".env").text == tools.grep(pattern="absent").text
    assert files_of(tools.grep(pattern="needle", path="hr")) == ["hr/pay.txt"]
    assert files_of(tools.grep(pattern="needle", path=str(tmp_path / "other"))) == [str(tmp_path / "other/notes.txt")]
    assert tools.refuses("grep", pattern="needle", path="secrets")
    assert tools.glob(pattern="*.txt").text == "open.txt\nhr/pay.txt"


def test_the_private_tmp_goes_by_the_name_that_commands_know(start):
    tools = start(mode="auto")
    assert tools.bash(command="mkdir /tmp/notes && echo needle > /tmp/notes/a.txt").ok
    assert tools.grep(pattern="needle", path="/tmp/notes").text == "/tmp/notes/a.txt:1:needle"
    assert tools.glob(pattern="/tmp/notes/*").text == "/tmp/notes/a.txt"


def test_a_glob_outside_the_workspace_asks(tools, home):
    assert tools.refuses("glob", pattern="~/*")
    assert tools.refuses("glob", pattern="../*")


def test_output_is_bounded_and_says_how_to_get_the_rest(tools, repo):
    plant(repo, *(f"many/{n}.txt" for n in range(600)))
    assert "100 more files" in tools.glob(pattern="many/").text
    assert tools.grep(pattern="needle").text.count("needle") == 200
    tools.gate.output_limit = 1000
    for text in tools.grep(pattern="needle").text, tools.glob().text:
        assert len(text) <= 1000
        assert "arrow" in text.split("\n")[-1]


def test_a_long_line_is_shown_around_its_match_without_half_a_secret(secret, tools, repo):
    for gap in 135, 140:
        (repo / "min.js").write_text(f"{'x' * 300_000}{secret}{'.' * gap}needle{'.' * gap}{secret}{'y' * 300_000}")
        text = tools.grep(pattern="needle").text
        assert ("needle" in text, "sk-l" in text, "wT3n" in text, len(text) < 500) == (True, False, False, True)


def test_binary_and_utf16_files(tools, repo):
    (repo / "a.bin").write_bytes(b"\0needle")
    (repo / "b.txt").write_text("needle\n", encoding="utf-16")
    assert tools.grep(pattern="needle").text == "b.txt:1:needle"
    assert tools.grep(pattern="needle", path="a.bin").text == "a.bin: binary file matches"


def test_grep_takes_gnu_alternatives_unless_that_very_text_is_there(tools, repo):
    assert files_of(tools.grep(pattern=r"demo\|print")) == ["README.md", "app.py"]
    plant(repo, "table.md", text="demo|print\n")
    assert files_of(tools.grep(pattern=r"demo\|print")) == ["table.md"]


def test_a_glob_that_repeats_itself_ends(tools, repo):
    plant(repo, "a/" * 20 + "deep.txt")
    assert tools.glob(pattern="**/" * 50 + "*.py").text == "app.py"
