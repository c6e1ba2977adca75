"""bash, and custom tools."""

import json
import shutil
import sys
import time
from pathlib import Path

import pytest

from harness.errors import ConfigError
from tests.tools.conftest import approve


@pytest.fixture
def shell(start):
    return start(approver=approve)


def test_the_exit_code_and_both_streams_are_reported(shell):
    result = shell.bash(command="echo out; echo err >&2; exit 3")
    assert (result.ok, result.text) == (False, "out\nerr\n[exit code 3]")
    assert shell.bash(command="true").text == "[exit code 0, no output]"


@pytest.mark.parametrize(
    "command", ["git commit --allow-empty", "read x", "git log", "sleep 60 & echo hi", "setsid sleep 60 & echo hi"]
)
def test_nothing_waits_for_input_or_for_a_background_child(shell, command):
    assert "timed out" not in shell.bash(command=command, timeout=30).text


def test_endless_output_is_cut_and_stopped(shell):
    result = shell.bash(command="echo first; yes", timeout=1)
    assert len(result.text) <= 25_000
    assert result.text.startswith("first\ny\n")
    assert ("cut" in result.text, result.ok) == (True, False)


def test_a_timeout_says_how_long_the_command_had(shell):
    assert "timed out after 0.1 s" in shell.bash(command="sleep 60", timeout=0.1).text
    shell.gate.deadline = time.monotonic()
    assert "after 3000 s" not in (text := shell.bash(command="sleep 60", timeout=3000).text)
    assert "timed out" in text


def test_bash_reads_no_start_up_files_or_exported_functions(start, repo, monkeypatch):
    (repo / "rc").write_text("echo from-rc\n")
    monkeypatch.setenv("BASH_ENV", str(repo / "rc"))
    monkeypatch.setenv("BASH_FUNC_ls%%", "() { echo from-function; }")
    assert start().bash(command="ls app.py").text == "app.py"


def custom(start, command, parameters, allow=True):
    lines = ["[permissions]", f"allow = {['show'] * allow}", "[tools.show]", 'description = "Show."']
    return start(
        "\n".join([*lines, f"command = {json.dumps(command)}", *(f"parameters.{line}" for line in parameters)])
    )


def test_arguments_are_argv_entries_and_never_shell_text_or_options(start, repo):
    parameters = [
        'text = { type = "string" }',
        'count = { type = "integer", default = 2, maximum = 5 }',
        'tags = { type = "array", items = { type = "string" }, required = false }',
    ]
    tools = custom(start, ["printf", "<%s>", "{text}", "--count={count}", "{tags}"], parameters)
    assert tools.show(text="a b; $(touch x) {count}").text == "<a b; $(touch x) {count}><--count=2>"
    assert tools.show(text="t", count="3", tags='["u", "v"]').text == "<t><--count=3><u><v>"
    assert "option" in tools.show(text="--help").text
    assert "option" in tools.show(text="t", tags=["-rf"]).text
    assert "at most 5" in tools.show(text="t", count=6).text
    assert "missing text" in tools.show().text
    assert not (repo / "x").exists()


@pytest.mark.parametrize("command", [["{x}"], ["sh", "-c", "echo {x}"], ["env", "python3", "-c", "print({x})"]])
def test_a_parameter_may_not_be_code(start, command):
    with pytest.raises(ConfigError, match="as code"):
        custom(start, command, ['x = { type = "string" }'])


@pytest.mark.parametrize(
    "schema", ['type = "text"', 'pattern = "("', 'maximum = "5"', 'enum = "a"', "items = { type = 1 }"]
)
def test_a_faulty_schema_is_a_config_error(start, schema):
    with pytest.raises(ConfigError):
        custom(start, ["echo", "{x}"], [f"x = {{ {schema} }}"])


def test_a_custom_tool_asks_and_is_held_by_the_sandbox(start, secret):
    assert custom(start, ["true"], [], allow=False).refuses("show")
    assert "API_KEY" not in custom(start, ["cat", "{file}"], ['file = { type = "string" }']).show(file=".env").text


def test_the_example_tells_the_time_from_any_folder(start, repo, monkeypatch):
    shutil.copytree(Path(__file__).parents[2] / "examples/custom-tool", repo, dirs_exist_ok=True)
    (repo / "sub").mkdir()
    monkeypatch.chdir(repo / "sub")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    tools = start((repo / "agent.toml").read_text())
    assert "America/Sao_Paulo" in tools.get_current_time(city="São Paulo").text
    assert "No time zone" in tools.get_current_time(city="Atlantis").text
