import os
import signal
import threading
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.effects import Access
from harness.sandbox.jobs import output
from tests.sandbox.conftest import CANARY, linux_only, needs, write


@pytest.fixture
def box(boxes, confined):
    return boxes(confined)


def test_output_and_exit_code_come_back(box, repo):
    done = box.run("pwd; echo err >&2; printf '\\377'; exit 7")
    assert (done.exit_code, done.output, done.timed_out) == (7, f"{repo.resolve()}\nerr\n\ufffd", False)


def test_forced_colours_are_dropped(box):
    assert box.ok("echo one two | grep --color=always w") == "one two\n"


def test_death_by_signal_is_the_shells_code(box):
    assert box.run("kill -9 $$").exit_code == 137


def test_arguments_arrive_unchanged(box):
    words = ["a b", "$(x)", "it's", "", "\n*", "é"]
    assert box.sandbox.run(["printf", "%s|", *words], timeout=60).output == "|".join(words) + "|"


def test_the_longest_argument_arrives_too(box):
    assert box.sandbox.run(["printf", "%s", "'" * 130_000], timeout=60).output == "'" * 130_000


@pytest.mark.parametrize("line", ["read x", "git commit --allow-empty", "cat /dev/tty", "git -p log; false"])
def test_nothing_waits_for_a_person(box, line):
    done = box.run(line)
    assert done.exit_code and not done.timed_out


@linux_only
@pytest.mark.parametrize("start", ["", "setsid"])
def test_it_returns_when_the_shell_exits(box, start):
    done = box.run(f"{start} sleep 100 & echo $!", timeout=90)
    assert not done.timed_out
    box.ok(f"kill {done.output}")


def test_a_background_process_may_go_on_printing(box):
    box.ok("mkfifo go; (read x < go; head -c 300000 /dev/zero && echo survived > go) &")
    assert box.ok("echo > go; cat go") == "survived\n"


@needs("ps")
def test_a_timeout_stops_every_process_and_keeps_the_output(box):
    done = box.run("trap '' TERM; sleep 100 & echo $!; wait", timeout=1)
    assert done.timed_out
    assert box.run(f"ps -o stat= -p {int(done.output)}").output.strip() in ("", "Z")


def test_an_interrupt_stops_the_command(box, repo):
    def interrupt(_):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        box.run("echo $$ > pid; echo started; sleep 100", on_output=interrupt)
    assert box.run("kill -0 $(cat pid)").exit_code


def test_long_output_keeps_its_head_and_tail(box):
    live = []
    done = box.run("seq 1000000", on_output=live.append)
    head, _, tail = done.output.partition("[... ")
    cut, _, tail = tail.partition(" bytes cut]\n")
    assert head.startswith("1\n2\n") and tail.endswith("\n1000000\n") and "".join(live).startswith(f"{head}[...]\n")
    assert len(head) + int(cut) + len(tail) == 6888896 and "6888896 bytes" in done.notes[0]


def test_past_the_head_the_latest_whole_line_is_shown_once_a_second(monkeypatch):
    monkeypatch.setattr(output, "KEPT_BYTES", 24)
    live = []
    kept = output.Output(live.append)
    for now, chunk in [(0, b"a\n" + b"x" * 30 + b"\n"), (0, b"b\nc\nd"), (0.5, b"\ne\n"), (1.5, b"f\ng")]:
        monkeypatch.setattr(output, "time", SimpleNamespace(monotonic=lambda now=now: now))
        kept.add(chunk)
    assert live == ["a\n", "[...]\nc\n", "[...]\nf\n"]


def test_endless_output_is_stopped(box, monkeypatch):
    monkeypatch.setattr("harness.sandbox.jobs.process.OUTPUT_LIMIT", 1 << 20)
    done = box.run("yes")
    assert not done.timed_out and len(done.output) < 201_000 and "printing too much" in done.notes[-1]


def test_the_environment_is_scrubbed(box, monkeypatch, tmp_path):
    monkeypatch.setenv("BASH_ENV", str(write("startup.sh", "echo hijacked")))
    monkeypatch.setenv("BASH_FUNC_ls%%", "() { echo hijacked; }")
    monkeypatch.setenv("GITHUB_TOKEN", CANARY)
    monkeypatch.setenv("DATABASE_URL", f"postgres://me:{CANARY}@db/x")
    monkeypatch.setenv("PIP_INDEX_URL", f"https://me:{CANARY}@index.test/simple")
    seen = box.ok("ls; env")
    assert (
        "PIP_INDEX_URL=https://index.test/simple" in seen
        and "hijacked" not in seen
        and CANARY not in seen
        and "HARNESS_COMMAND" not in seen
    )
    assert box.ok("echo $GITHUB_TOKEN", access=Access(env=("GITHUB_TOKEN",))) == CANARY + "\n"


@linux_only
def test_no_descriptor_leaks_in_or_out(box):
    assert box.ok("ls /proc/$$/fd; true").split() == ["0", "1", "2"]
    before = len(os.listdir("/proc/self/fd"))
    for _ in range(10):
        box.ok("true")
    assert len(os.listdir("/proc/self/fd")) < before + 5


@linux_only
@pytest.mark.skipif(os.geteuid() != 0, reason="only root owns the devices")
def test_root_can_use_the_hosts_devices_but_not_alter_them(boxes):
    assert boxes().ok("echo x > /dev/null && findmnt -no VFS-OPTIONS /dev/null").startswith("ro,")


@given(st.lists(st.sampled_from([b"line\n", b"li", b"\n", b"x" * 40, "é\n".encode()])))
def test_what_is_kept_and_what_is_cut_add_up(chunks):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(output, "KEPT_BYTES", 24)
        kept, whole = output.Output(), b"".join(chunks)
        for chunk in chunks:
            kept.add(chunk)
        text = kept.finish()
    if len(whole) <= 48:
        assert text == whole.decode()
    else:
        head, _, rest = text.partition("\n[... ")
        assert whole.decode().startswith(head.rstrip("\ufffd"))
        assert whole.decode().endswith(rest.partition("cut]\n")[2].lstrip("\ufffd"))
        assert len(whole) - 48 <= int(rest.split()[0]) <= len(whole)
