import json
import shutil

import pexpect
import pytest

from harness.errors import HarnessError
from harness.model.setup import recommend
from harness.model.setup.user import require_room

TOOLS = ["completion", "tools"]


def on_terminal(machine, *args):
    program, *rest = machine.argv(*args)
    return pexpect.spawn(program, rest, encoding="utf-8", timeout=120)


def test_an_installed_model_that_calls_tools_is_kept(machine, library, home):
    library.models = {"chat": ["completion"], "coder": TOOLS, "embedder": ["embedding"]}
    done = machine("setup", "--host", library.url, "--yes", cwd=home)
    assert (done.returncode, library.pulls) == (0, [])
    assert "model: coder" in done.stdout


def test_otherwise_the_recommended_one_is_pulled_with_progress(machine, library):
    library.models = {"chat": ["completion"]}
    done = machine("setup", "--host", library.url, "--yes")
    assert library.pulls == [recommend.recommend(recommend.usable_memory(None)).name]
    assert f"model: {library.pulls[0]}" in done.stdout
    assert done.stderr.count("of 5.0 GB") == 6


def test_the_configured_model_and_planner_come_first(machine, library, repo):
    library.models = {"coder": TOOLS}
    (repo / "agent.toml").write_text('[model]\nname = "mine:1b"\nplanner = "big:70b"\n')
    assert "model: mine:1b" in machine("setup", "--host", library.url, "--yes", "--trust").stdout
    assert library.pulls == ["mine:1b", "big:70b"]


@pytest.mark.parametrize("command", [["setup"], ["setup", "--model", "m"], ["run", "hi"]])
def test_off_a_terminal_nothing_is_downloaded_without_yes(machine, library, command):
    done = machine(*command, "--host", library.url)
    assert (done.returncode, library.pulls) == (1, [])
    assert "harness setup" in done.stderr


@pytest.mark.parametrize(("typed", "pulls"), [("n", []), (" Yes ", ["m"])])
def test_on_a_terminal_it_asks_first(machine, library, typed, pulls):
    child = on_terminal(machine, "setup", "--host", library.url, "--model", "m")
    child.expect_exact("[Y/n]")
    assert library.pulls == []
    child.sendline(typed)
    child.expect(pexpect.EOF)
    assert library.pulls == pulls


@pytest.mark.parametrize(
    ("ending", "cure"),
    [
        ({"error": "pull model manifest: file does not exist"}, "Check the model's name"),
        ({"error": "pull model manifest: 412: \n\nThe model requires a newer version of Ollama."}, "Update Ollama"),
        ({"error": "write /blobs/x-partial: no space left on device"}, "Free disk space"),
        ({"error": "max retries exceeded: unexpected EOF"}, "where it stopped"),
        ({"status": "pulling"}, "stopped answering"),
    ],
)
def test_a_failed_pull_names_its_cure(machine, library, ending, cure):
    library.ending = ending
    done = machine("setup", "--host", library.url, "--yes")
    assert done.returncode == 1
    assert cure in done.stderr.splitlines()[-1]


def test_a_name_that_hugging_face_lacks_is_tried_in_the_library(machine, library, hub):
    assert machine("setup", "--host", library.url, "--yes", "--model", "nobody/model").returncode == 0
    assert library.pulls == ["nobody/model"]


def test_a_cloud_model_is_not_pulled(machine, library):
    done = machine("setup", "--host", library.url, "--yes", "--model", "big:480b-cloud")
    assert (done.returncode, library.pulls) == (2, [])


def test_odd_variables_do_not_break_or_capture_a_pull(machine, library, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1")
    monkeypatch.setenv("OLLAMA_HOST", f'"{library.url}"')
    assert machine("setup", "--yes", "--model", "m").returncode == 0


@pytest.mark.parametrize("command", [["setup"], ["run", "hi"]])
def test_a_named_host_that_is_down_starts_nothing(machine, monkeypatch, command):
    monkeypatch.setenv("OLLAMA_HOST", machine.url)
    done = machine(*command, "--yes")
    assert done.returncode == 1 and machine.url in done.stderr
    assert not machine.pid_file.exists()


def test_a_container_is_offered_the_host_machines_server(machine, library):
    library.models, machine.host_machine = {"coder": TOOLS}, library.url
    child = on_terminal(machine, "setup")
    child.expect_exact(f"{library.url}. Use it? [Y/n]")
    child.sendline("y")
    child.expect_exact("model: coder")
    child.expect(pexpect.EOF)
    assert f"server: {library.url}" in machine("setup").stdout
    assert not machine.pid_file.exists()


def test_a_server_that_fails_to_start_is_quoted_and_yes_does_not_choose_the_host_machine(
    machine, library, tmp_path, monkeypatch
):
    machine.host_machine = library.url
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/ollama").write_text("#!/bin/sh\necho Error: no luck with $OLLAMA_HOST $OLLAMA_NO_CLOUD; exit 1")
    (tmp_path / "bin/ollama").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    done = machine("setup", "--yes")
    assert (done.returncode, library.seen) == (1, [])
    assert f"no luck with {machine.url} 1" in done.stderr


def test_doctor_passes_a_sound_machine_and_fails_an_old_server(machine, library):
    def statuses():
        lines = machine("doctor", "--json", "--host", library.url).stdout.splitlines()
        return {finding["part"]: finding["status"] for finding in map(json.loads, lines)}

    library.models = {"coder": TOOLS}
    assert {"config": "ok", "git": "ok", "rg": "ok", "server": "ok", "model": "ok"}.items() <= statuses().items()
    library.version, library.models = "0.9.6", {}
    assert {"server": "fail", "model": "fail"}.items() <= statuses().items()


def test_doctor_goes_on_after_a_broken_config(machine, library, repo):
    (repo / "agent.toml").write_text("[permisions]\n")
    done = machine("doctor", "--host", library.url)
    assert done.returncode == 1
    assert "agent.toml:1" in done.stdout and "Ollama 0.24.0" in done.stdout


@pytest.mark.parametrize(
    ("gigabytes", "name"), [(2, "granite4.1:3b"), (8, "qwen3:8b"), (16, "qwen3.5:9b"), (24, "qwen3-coder:30b")]
)
def test_the_recommendation_fits_the_memory(gigabytes, name):
    assert recommend.recommend(gigabytes * 10**9).name == name


def test_memory_is_the_containers_limit_or_the_graphics_cards(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("300000000\n")
    monkeypatch.setattr("harness.machine.CGROUP_LIMITS", [tmp_path / "memory.max"])
    monkeypatch.setenv("PATH", str(tmp_path))
    for listing, memory in [("", 2 * 10**8), ("8192\n16384", 24 << 30)]:
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{listing}'")
        (tmp_path / "nvidia-smi").chmod(0o755)
        assert recommend.usable_memory(None) == pytest.approx(memory)


def test_needs_on_one_disk_add_up(tmp_path):
    most = shutil.disk_usage(tmp_path).free * 2 // 3
    require_room("It", (tmp_path / "a/b", most))
    with pytest.raises(HarnessError, match="Free some"):
        require_room("It", (tmp_path / "a/b", most), (tmp_path / "c", most))
