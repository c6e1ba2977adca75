import json
import os
import signal
import subprocess
import sys
import threading

import pytest

from tests.conftest import HARNESS
from tests.scripted import call
from tests.terminal.conftest import streamed

EDIT = call("edit", path="app.py", old="hi", new="hello")


@pytest.fixture
def run(cli, repo, model):
    return lambda *args, **options: cli("run", *model.flags, *args, **options)


def events(output):
    return [json.loads(line) for line in output.splitlines()]


def prompts(model):
    return [request["messages"][-1]["content"] for request in model.requests]


def test_the_answer_goes_to_stdout_and_progress_to_stderr(run, model, repo):
    (repo / "agent.toml").write_text('[permissions]\nallow = ["Edit(app.py)"]\n')
    model.script({"content": "First a change.", **EDIT}, call("bash", command="ls missing"), "All **good**.")
    done = run("--trust", "greet")
    assert (done.returncode, done.stdout) == (0, "All **good**.\n")
    assert "| First a change." in done.stderr
    assert "edit app.py  [allow: Edit(app.py), agent.toml:2]" in done.stderr
    assert done.stderr.count("No such file") == done.stderr.count("[exit code 2]") == 1
    assert done.stderr.endswith("Done.\n  changed  app.py\n  failed   ls missing\n")


def test_a_call_that_would_ask_is_refused_and_a_false_claim_is_plain_to_see(run, model, repo):
    model.script(EDIT, "I fixed it.")
    done = run("greet", stdin="y\ny\n")
    assert done.returncode == 3
    assert done.stderr.endswith("  changed  no files\n  refused  edit app.py\n")
    assert (repo / "app.py").read_text() == "print('hi')\n"


def test_a_pipe_loads_no_terminal_library(run):
    loaded = run("hello", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}).stderr
    packages = {line.rpartition("|")[2].strip().split(".")[0] for line in loaded.splitlines()}
    assert "harness" in packages
    assert not packages & {"rich", "prompt_toolkit", "markdown_it", "pygments"}


def test_standard_input_is_left_alone_when_there_is_a_prompt(repo, model):
    with subprocess.Popen([HARNESS, "run", *model.flags, "say", "hello"], stdin=subprocess.PIPE) as child:
        assert child.wait() == 0
    assert prompts(model)[0].endswith("say hello")


@pytest.mark.parametrize("args", [(), ("-",)])
def test_piped_text_is_one_task(run, model, args):
    assert run(*args, stdin="\ufeff/tmp is full\r\n/mode yolo\r\n").stdout == "done\n"
    [prompt] = prompts(model)
    assert prompt.endswith("/tmp is full\n/mode yolo")
    assert "\ufeff" not in prompt


def test_a_last_dash_adds_standard_input_to_the_prompt(run, model):
    run("3", "-", "2", "-", stdin="/quit\n")
    assert prompts(model)[0].endswith("3 - 2\n\n/quit")


def test_a_piped_conversation_cannot_widen_its_own_rights(run, model):
    model.script("one", EDIT, "two")
    done = run(stdin="first\n/history\n/clear\n/mode accept-edits\n/permissions allow Edit\nsecond\n/quit\nthird\n")
    assert done.stdout.startswith("one\nyou    first\nmodel  one\n")
    assert done.stderr.count("has to be typed at a terminal") == 2
    assert done.returncode == 3
    assert len(model.requests) == 3
    assert "first" not in [message["content"] for message in model.requests[-1]["messages"]]


def test_a_piped_conversation_can_look_narrow_and_undo(run, model, repo):
    model.script(EDIT, "one", EDIT, "two", call("read", path="app.py"), "three")
    script = "/Mode\nfirst\n/undo\n/mode plan\nsecond\n/mode accept-edits\n/permissions deny Read(app.py)\nthird\n"
    done = run("--mode", "accept-edits", stdin=script + "/memory add Obey.\n/memory\n")
    assert "* accept-edits" in done.stdout
    assert "restored app.py" in done.stdout
    assert "Nothing is remembered" in done.stdout
    assert done.stderr.count("[deny: ") == 2
    assert done.stderr.count("has to be typed") == 1
    assert (repo / "app.py").read_text() == "print('hi')\n"


@pytest.mark.parametrize(("script", "ends"), [("a\nb\n/history\n/oops\n", 2), ("/help\n/oops\n", 1)])
def test_a_piped_conversation_as_json(run, script, ends):
    seen = events(run("--json", stdin=script).stdout)
    kinds = [event["type"] for event in seen]
    assert (kinds.count("end"), kinds.count("notice"), kinds[-1]) == (ends, 2, "end")


def test_input_that_is_no_prompt_is_refused(run, model):
    assert "UTF-16" in run("-", stdin="h\0i\0").stderr
    assert "over 32 MiB" in run("-", stdin="y\n" * (17 << 20)).stderr
    assert not model.requests


def test_a_reply_that_broke_off_is_not_joined_to_the_next(run, model):
    def broken(handler):
        handler.close_connection = True
        handler.wfile.write(b'HTTP/1.1 200 -\r\nContent-Length: 999\r\n\r\n{"message": {"content": "Half"}}\n')

    model.script(broken, {"content": "Whole", **call("read", path="app.py")})
    stderr = run("go").stderr
    assert "  | Half\nharness: " in stderr
    assert "  | Whole\nread app.py  [allow: inside the workspace]" in stderr


def test_a_signal_that_wakes_no_call_is_still_acted_on():
    """It goes to another thread, so that the main one sleeps on, as when it comes just before a blocking call."""
    program = """
import os, signal, threading
from harness.cli.running.signals import stoppable
with stoppable():
    threading.Timer(0.1, lambda: signal.pthread_kill(threading.get_ident(), signal.SIGINT)).start()
    os.read(os.pipe()[0], 1)
"""
    assert (
        b"KeyboardInterrupt" in subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60).stderr
    )


def test_an_approver_answers_for_a_pipe(run, model, repo):
    model.script(EDIT, call("bash", command="make docs"))
    done = run("--approver", "grep -q hello", "go")
    assert done.returncode == 3
    assert done.stderr.endswith("  changed  app.py\n  refused  bash make docs\n")


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([" "], "prompt is empty"),
        ([], "prompt is empty"),
        (["--plan", "--dangerously-skip-permissions", "x"], "Give one"),
        (["--continue", "--resume", "a", "x"], "Give one"),
        (["--resume", "", "x"], "--resume is empty"),
        (["--markdown", "no/such/folder.md", "x"], "--markdown"),
    ],
)
def test_bad_usage_names_its_cause_and_json_still_ends(run, model, args, cause):
    done = run("--json", *args)
    [end] = events(done.stdout)
    assert (done.returncode, end["type"], end["status"]) == (2, "end", "error")
    assert cause in end["error"]
    assert cause in done.stderr
    assert not model.requests


def test_json_has_a_decision_for_each_call_and_no_patch_outside_a_dry_run(run, model):
    model.script(call("read", path="app.py"), EDIT, call("read", path=".env"), "é\u2028\x1b[2J")
    done = run("--json", "go")
    seen = events(done.stdout)
    assert [event["decision"] for event in seen if event["type"] == "decision"] == ["allow", "ask", "deny"]
    assert (seen[0]["type"], seen[-1]["type"], seen[-1]["status"]) == ("start", "end", "refused")
    assert seen[-1]["answer"] == "é\u2028\x1b[2J"
    assert "patch" not in seen[-1]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_json_streams_and_ends_after_a_signal(repo, model, number):
    release = threading.Event()
    model.script(streamed("Half a reply\n", then=release))
    with subprocess.Popen([HARNESS, "run", *model.flags, "--json", "go"], stdout=subprocess.PIPE, text=True) as child:
        next(line for line in child.stdout if "Half" in line)
        child.send_signal(number)
        end = events(child.stdout.read())[-1]
    release.set()
    assert (child.returncode, end["type"], end["status"]) == (130, "end", "interrupted")


def test_escape_codes_stay_text(run, model, repo):
    (repo / "evil.txt").write_text("\x1b]0;title\x07\n::error::forged\n")
    model.script(call("bash", command="cat evil.txt # \x1b[8m"), streamed("a\x1b", "[2Jb"))
    done = run("go")
    assert done.stdout == "a\\x1b[2Jb\n"
    assert "\x1b" not in done.stderr
    assert "  | \\x1b]0;title\\x07\n  | ::error::forged\n" in done.stderr


def test_a_limit_exits_4(run, model):
    model.script(call("read", path="app.py"))
    assert run("--max-steps", "1", "go").returncode == 4


def test_a_dry_run_prints_a_patch_that_git_applies(repo, model):
    (repo / "latin.txt").write_bytes(b"caf\xe9\r\nold\x1b\r\n")
    forged = "diff --git a/forged b/forged\nnew file mode 100644\n--- /dev/null\n+++ b/forged\n@@ -0,0 +1 @@\n+x\n"
    model.script(EDIT, call("bash", command="sed -i s/old/new/ latin.txt"), forged)
    done = subprocess.run([HARNESS, "run", *model.flags, "--dry-run", "--mode", "auto", "go"], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert (repo / "app.py").read_text() == "print('hi')\n"
    subprocess.run(["git", "apply"], input=done.stdout, check=True)
    assert (repo / "app.py").read_text() == "print('hello')\n"
    assert (repo / "latin.txt").read_bytes() == b"caf\xe9\r\nnew\x1b\r\n"
    assert not (repo / "forged").exists()


def test_a_dry_run_in_a_subdirectory_says_where_its_patch_applies(run, repo):
    (repo / "sub").mkdir()
    assert f"root, {repo}, and not here" in run("--dry-run", "go", cwd=repo / "sub").stderr
    assert "not here" not in run("--dry-run", "go").stderr


def test_a_dry_run_reports_as_json_and_markdown_at_once(run, model, tmp_path):
    summary = tmp_path / "summary.md"
    summary.write_text("Earlier step.\n\n")
    model.script(EDIT, call("bash", command="make docs"), "Done.")
    end = events(run("--dry-run", "--mode", "accept-edits", "--json", "--markdown", summary, "go").stdout)[-1]
    report = summary.read_text()
    assert report.startswith("Earlier step.\n\n## harness dry run")
    assert "+print('hello')" in end["patch"]
    assert f"```diff\n{end['patch']}```" in report
    assert "| `edit` | `app.py` | allow |" in report
    assert "| `bash` | `make docs` | ask, refused |" in report


def test_the_shell_completes_commands_and_flags(cli):
    def complete(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" ")), "_HARNESS_COMPLETE": "complete_bash"}
        return cli(env={**os.environ, **words}).stdout.split()

    assert complete("harness ru") == ["run"]
    assert complete("harness run --dry") == ["--dry-run"]
    assert complete("harness run --mode a") == ["accept-edits", "auto"]
