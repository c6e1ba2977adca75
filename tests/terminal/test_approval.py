import threading

import pytest

from tests.scripted import call

MAKE = call("bash", command="ls && make docs")


@pytest.fixture(autouse=True)
def makefile(repo):
    (repo / "Makefile").write_text("docs:\n\t@echo built >> built.txt\n")


def answer(screen, key, times=1):
    screen.wait("╰ Press", times)
    screen.send(key)


def test_the_prompt_marks_the_part_that_asks_and_once_means_once(terminal, model, repo):
    model.script(MAKE, MAKE)
    screen = terminal("go")
    screen.wait("╰ Press")
    assert "│ `make docs` needs approval" in screen.text
    assert "always in this workspace allow Bash(make docs:*)" in screen.text
    assert screen.look("make docs").underscore
    assert not screen.look("ls &&").underscore
    answer(screen, "y")
    answer(screen, "\x1b", 2)
    assert screen.finish() == 3
    assert (repo / "built.txt").read_text() == "built\n"


def test_an_answer_for_the_conversation_lasts_until_clear(terminal, model, repo):
    model.script(MAKE, call("bash", command="make docs"), "Twice.", MAKE)
    screen = terminal()
    screen.say("go", "╰ Press")
    screen.send("c")
    screen.wait("Twice.")
    assert (repo / "built.txt").read_text() == "built\nbuilt\n"
    screen.say("/clear", "A new conversation")
    screen.say("again", "╰ Press")


def test_always_is_saved_until_it_is_removed(terminal, model, cli):
    model.script(MAKE, "Built.", call("bash", command="make docs"), "Again.", MAKE)
    screen = terminal()
    screen.say("go", "╰ Press")
    screen.send("a")
    screen.wait("Built.")
    terminal("go").wait("● bash make docs · Bash(make docs:*), saved by you\n\nAgain.")
    assert cli("check", "bash", "make docs").returncode == 0
    screen.say("/permissions", "  saved by you")
    screen.say("/permissions remove Bash(make docs:*)", "Removed")
    assert cli("check", "bash", "make docs").returncode == 3
    screen.say("again", "╰ Press")


def test_an_edit_shows_its_diff_and_a_refusal_can_carry_a_word(terminal, model, repo):
    model.script(call("edit", path="app.py", old="hi", new="hello"))
    screen = terminal("go")
    answer(screen, "t")
    screen.wait("Tell the model:")
    assert "│   -print('hi')\n│   +print('hello')" in screen.text
    screen.send("grüß Gott\x01sag \r")  # Ctrl-A goes to the start of the line
    assert screen.finish() == 3
    assert "sag grüß Gott" in model.tool_results[0]
    assert (repo / "app.py").read_text() == "print('hi')\n"


def test_keys_typed_early_pasted_or_not_on_offer_do_not_answer(terminal, model, repo):
    typed = threading.Event()
    model.script(lambda handler: typed.wait(60) and handler.reply(call("bash", command='sh -c "$X"; make docs')))
    screen = terminal("go")
    screen.wait("Reading the prompt")
    screen.send("y")
    typed.set()
    screen.wait("╰ Press y, n, t:")
    for keys in ("a", "c", "\r", "\x1b[A", "yes please"):
        screen.send(keys)
    screen.send("n")
    assert screen.finish() == 3
    assert not (repo / "built.txt").exists()


def test_a_command_cannot_disguise_itself(terminal, model):
    command = "make docs \x1b[2K\r[conceal]\u202e" + " " * 100 + "x" * 200 + "\n" * 50 + "╰ fake\r\n"
    model.script(call("bash", command=command))
    screen = terminal("go")
    screen.wait("╰ Press")
    quoted = "".join(line[4:] for line in screen.lines if line.startswith("│   "))
    assert "make docs \\x1b[2K\\r[conceal]\\u202e" in quoted
    assert "x" * 200 + "╰ fake\\r" in quoted
    assert "scroll up to read it all" in screen.text
    screen.send("\x03")
    assert screen.finish() == 130


def test_a_running_command_asks_for_a_host(terminal, model, repo):
    (repo / "fetch.py").write_text("import urllib.request\nurllib.request.urlopen('http://docs.example.invalid/')\n")
    model.script(call("bash", command="python3 fetch.py"))
    screen = terminal("--mode", "auto", "go")
    screen.wait("╰ Press")
    assert "connect to this host?\n│   docs.example.invalid:80" in screen.text
    screen.send("n")
    screen.wait("✗ net docs.example.invalid:80 · refused by you")


def test_a_failure_in_the_sandbox_offers_its_cure(terminal, model, repo):
    (repo / ".env").write_text("MODE=test\n")
    (repo / "check.py").write_text("print(len(dict(line.split('=') for line in open('.env'))), 'setting')\n")
    model.script(call("bash", command="python3 check.py"))
    screen = terminal("--mode", "auto", "go")
    screen.wait("╰ Press y, n:")
    assert 'read = [".env"]' in screen.text
    assert "ValueError" in screen.text
    screen.send("y")
    assert screen.finish() == 0
    assert "│ 1 setting" in screen.text


def test_an_edit_with_no_preview_shows_its_arguments(terminal, model, repo):
    (repo / "agent.toml").write_text('[permissions]\nask = ["Read(app.py)"]\n')
    model.script(call("edit", path="app.py", old="absent", new="planted"))
    screen = terminal("go")
    screen.wait("╰ Press")
    assert "│   old: absent\n│   new: planted" in screen.text
