import os
import signal
import stat
import subprocess
import sys
import threading
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.conftest import HARNESS
from tests.scripted import call
from tests.terminal.conftest import Terminal, streamed

SECRET = "sk-live-4f9a8b7c6d5e4f3a2b1c"
EDIT = call("edit", path="app.py", old="hi", new="hello")
CTRL_C, CTRL_D, SHIFT_TAB, UP = "\x03", "\x04", "\x1b[Z", "\x1b[A"


def last_prompt(model):
    return model.requests[-1]["messages"][-1]["content"]


def test_a_conversation_streams_remembers_and_clears(terminal, model):
    release = threading.Event()
    thought = {"thinking": "Pondering.", "content": "A **bold** start"}
    model.script(thought, streamed("Still com", "ing ", then=release), "Fresh.")
    screen = terminal()
    screen.wait("m · default mode · sandbox on · context 0%")
    screen.until(lambda: model.warm_ups)
    screen.say("first", "Done.")
    assert screen.look("bold start").bold
    assert "\x1b[2;3mPondering." in screen.raw
    screen.ready()
    assert "context 0%" not in screen.text
    screen.say("second", "Still coming")
    release.set()
    screen.say("/history", "you    first\nmodel  A **bold** start\nyou    second")
    screen.say("/clear", "A new conversation")
    screen.say("/etc/hosts is wrong", "Fresh.")
    assert [message["role"] for message in model.requests[-1]["messages"]] == ["system", "user"]
    screen.say("/hepl", "Did you mean /help?")
    screen.say("/?", "/permissions")
    screen.say("exit", "--resume")
    assert screen.finish() == 0
    assert screen.text.count("Still coming") == 2  # the reply and /history: nothing was left behind


def test_ctrl_c_stops_the_reply_or_the_command_and_keeps_the_conversation(terminal, model):
    release = threading.Event()
    model.script(streamed("Endless ", then=release), call("bash", command="echo $((6 * 7))th; sleep 600"), "Back.")
    screen = terminal("--mode", "auto")
    screen.say("one", "Endless")
    screen.send(CTRL_C)
    screen.wait("Interrupted")
    release.set()
    screen.say("two", "42th")
    screen.send(CTRL_C)
    screen.wait("Interrupted", 2)
    screen.ready()
    screen.send("never sent" + CTRL_C)
    screen.say("three", "Back.")
    asked = [message["content"] for message in model.requests[-1]["messages"] if message["role"] == "user"]
    assert [text.split()[-1] for text in asked] == ["one", "two", "three"]
    assert screen.text.count("42th") == 1
    screen.ready()
    screen.send(CTRL_C)
    screen.wait("ctrl-c again leaves")
    screen.send(CTRL_C)
    assert screen.finish() == 0


@pytest.mark.parametrize("busy", [True, False])
def test_sigterm_ends_a_conversation_and_restores_the_terminal(terminal, model, busy):
    release = threading.Event()
    model.script(streamed("Endless ", then=release))
    screen = terminal()
    screen.ready()
    if busy:
        screen.say("one", "Endless")
    assert not screen.child.getecho()
    screen.child.kill(signal.SIGTERM)
    assert screen.finish() == 130
    assert screen.child.getecho()
    release.set()


def test_text_wraps_to_the_new_width_after_a_resize(terminal, model):
    release = threading.Event()
    model.script(streamed("Before.\n", then=release), "word " * 30)
    screen = terminal()
    screen.say("one", "Before.")
    screen.resize(42)
    release.set()
    screen.wait("Done.")
    screen.send("two\r")
    screen.wait("Done.", 2)
    assert [len(line.split()) for line in screen.lines if "word" in line] == [8, 8, 8, 6]
    assert screen.text.count("Before.") == 1
    assert "Writing" not in screen.text


def test_input_takes_several_lines_a_paste_and_completions(terminal, model, repo):
    (repo / "my notes.txt").write_text("tabs are better\n")
    screen = terminal()
    screen.say("one\\\rtwo\x1b\r\x1b[200~three\r/quit\x1b[201~", "Done.")
    assert last_prompt(model).endswith("one\ntwo\nthree\n/quit")
    screen.ready()
    screen.send("see @my")
    screen.wait("notes.txt")
    screen.send("\t")
    screen.wait("see @my\\ notes.txt")
    screen.send(" please\r")
    screen.wait("Done.", 2)
    assert "tabs are better" in last_prompt(model)
    screen.ready()
    screen.send("/perm")
    screen.wait("/permissions")


def test_a_file_is_completed_by_its_name_alone_unless_it_is_denied_or_ignored(terminal, repo):
    (repo / ".gitignore").write_text("build/\n")
    (repo / "agent.toml").write_text('[permissions]\ndeny = ["Read(hr/)"]\n')
    for folder in ("build", "hr", "src/billing"):
        (repo / folder).mkdir(parents=True)
        (repo / folder / "Invoice.py").touch()
    screen = terminal()
    screen.ready()
    screen.send("see @inv")
    screen.wait("src/billing/Invoice.py")
    assert screen.text.count("Invoice.py") == 1
    screen.send("\t")
    screen.wait("see @src/billing/Invoice.py")


def test_the_status_line_is_below_the_cursor_where_a_resize_cannot_strand_it(terminal):
    screen = terminal()
    screen.ready()
    screen.until(lambda: screen.screen.display[screen.screen.cursor.y].startswith("›"))
    assert "default mode" in screen.screen.display[screen.screen.cursor.y + 1]


def test_history_is_private_redacted_and_there_next_time(terminal, home, repo):
    (repo / ".env").write_text(f"API_KEY={SECRET}\n")
    screen = terminal()
    screen.say(f"try {SECRET}", "Done.")
    assert SECRET not in screen.text
    screen.ready()
    screen.send(CTRL_D)
    assert screen.finish() == 0
    [history] = (home / ".local/state/harness/history").iterdir()
    assert stat.S_IMODE(history.stat().st_mode) == 0o600
    screen = terminal()
    screen.ready()
    screen.send(UP)
    screen.wait("› try [redacted:API_KEY]")


def test_a_path_wider_than_the_window_can_be_copied_whole(terminal):
    screen = terminal()
    screen.say(f"/memory add see {'dir/' * 30}end", "The model is given")
    assert f"1  see {'dir/' * 30}end" in screen.raw


def test_shift_tab_cycles_the_modes_but_yolo(terminal):
    screen = terminal()
    screen.ready()
    for mode in ("accept-edits", "auto", "plan", "default"):
        screen.send(SHIFT_TAB)
        screen.wait(f"· {mode} mode")
    screen.say("/mode YOLO", "· yolo mode")
    screen.say("/mode fast", "There is no mode fast")


def test_diff_and_undo_never_show_a_secret(terminal, model, repo):
    (repo / ".env").write_text(f"API_KEY={SECRET}\n")
    (repo / "app.py").write_text(f"key = '{SECRET}'\nprint('hi')\n")
    (repo / "notes.txt").write_text("plain words\n")
    model.script(EDIT, call("edit", path="notes.txt", old="plain", new="private"))
    screen = terminal("--mode", "accept-edits", rows=100)
    screen.say("greet", "Done.")
    assert screen.look("+print('hello')").fg == "green"
    screen.say("/permissions deny Read(notes.txt)", "Saved")
    screen.say("/diff", "b/notes.txt")
    diff = screen.text.rpartition("/diff")[2]
    assert "+print('hello')" in diff
    assert "words" not in diff
    screen.say("/undo", "Undid")
    assert "'hi'" in (repo / "app.py").read_text()
    screen.say("/redo", "Redid")
    assert "'hello'" in (repo / "app.py").read_text()
    assert SECRET not in screen.raw


def test_model_memory_and_compact(terminal, model):
    screen = terminal()
    screen.say("/model other", "other · default mode")
    screen.say("hello", "Done.")
    assert model.requests[-1]["model"] == "other"
    screen.say("/compact", "nothing to compact")
    screen.say("/memory add Tests run with make.", "1  Tests run with make.")
    screen.say("/memory delete 1", "Nothing is remembered")


@pytest.mark.parametrize(("key", "after"), [("2", "hello"), ("n", "hi"), ("\r", "hi")])
def test_a_plan_ends_with_an_offer_to_carry_it_out(terminal, model, repo, key, after):
    model.script("1. Greet properly.", EDIT, "Carried out.")
    screen = terminal("--plan", "plan it")
    screen.wait("Press 1, 2, 3, n:")
    screen.send(key)
    assert screen.finish() == 0
    assert (repo / "app.py").read_text() == f"print('{after}')\n"


def test_a_repos_rules_widen_only_once_trusted(terminal, model, repo):
    (repo / "agent.toml").write_text('[permissions]\nallow = ["Edit(app.py)"]\n')
    model.script(EDIT)
    screen = terminal("--model", "flagged", "greet")
    screen.wait("Trust it?")
    screen.send("y\r")
    assert screen.finish() == 0
    assert "● edit app.py · Edit(app.py), agent.toml:2" in screen.lines
    assert model.requests[0]["model"] == "flagged"


def test_a_broken_sandbox_can_be_tested_again(terminal, tmp_path):
    broken = tmp_path / "bin" / "bwrap"
    broken.parent.mkdir()
    broken.write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n")
    broken.chmod(0o755)
    screen = terminal(PATH=f"{broken.parent}:{os.environ['PATH']}")
    screen.wait("test again")
    assert "There is no sandbox" in screen.text
    broken.unlink()
    screen.send("t")
    screen.wait("sandbox on")


def test_a_dumb_terminal_gets_no_escape_code(terminal, model):
    model.script(call("bash", command="ls"), EDIT, "Use `app.py`.")
    screen = terminal(TERM="dumb")
    screen.wait("context 0%\n>")
    screen.send("go\r")
    screen.wait("Press")
    screen.send("y")
    screen.wait("changed  app.py")
    screen.wait("\n>", 2)
    screen.send(CTRL_D)
    assert screen.finish() == 0
    assert screen.text.count("README.md") == 1
    assert "\x1b" not in screen.raw


def test_no_color_is_honoured(terminal, model):
    model.script(EDIT, "Use `app.py`.")
    screen = terminal("--mode", "accept-edits", NO_COLOR="1")
    screen.say("go", "Use `app.py`.")
    screen.ready()
    assert {cell.fg for row in screen.screen.buffer.values() for cell in row.values()} == {"default"}


def test_a_dry_run_on_a_terminal_shows_calls_and_patch(terminal, model, repo):
    model.script(EDIT, call("bash", command="make docs"))
    screen = terminal("--dry-run", "--mode", "accept-edits", "go")
    assert screen.finish() == 3
    report = screen.text.partition("This was a dry run")[2]
    assert "edit app.py  [allow" in report
    assert "bash make docs  [ask" in report
    assert "+print('hello')" in report
    assert (repo / "app.py").read_text() == "print('hi')\n"


def test_a_background_job_never_touches_the_keyboard(repo, model):
    model.script(EDIT)
    screen = Terminal(["bash", "-mc", '"$@" & wait $!', "bash", HARNESS, "run", *model.flags, "go"], {})
    assert screen.finish() == 3
    assert "refused: nobody to ask" in screen.text


def test_a_conversation_can_be_logged_through_a_pipe(repo, model):
    screen = Terminal(["bash", "-c", '"$@" | cat > log.txt', "bash", HARNESS, "run", *model.flags], {})
    screen.wait(">")
    screen.send("hello\r/quit\r")
    assert screen.finish() == 0
    assert (repo / "log.txt").read_text() == "done\n"


def test_a_capture_becomes_a_picture(tmp_path):
    script, picture = Path(__file__).parents[2] / "scripts" / "screenshot", tmp_path / "picture.svg"
    subprocess.run([sys.executable, script, picture], input="\x1b[32m✓\x1b[0m a<b\n\n".encode(), check=True)
    assert "a<b" in "".join(ElementTree.parse(picture).getroot().itertext())
    assert 'url("http' not in picture.read_text()
