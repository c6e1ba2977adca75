import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from harness.cli.main import build_app
from harness.config.layer import parse_layer
from tests.scripted import call

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(language):
    return [
        pytest.param(found[1], id=f"{page.name}-{index}")
        for page in PAGES
        for index, found in enumerate(re.finditer(rf"(?ms)^```{language}\n(.*?)^```", page.read_text()))
    ]


@pytest.mark.parametrize("text", blocks("toml"))
def test_a_toml_block_is_a_valid_config(text):
    assert parse_layer(text, "agent.toml") != parse_layer("", "agent.toml")


@pytest.mark.parametrize("code", blocks("python"))
def test_a_python_block_runs(code, repo, model, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", model.script(call("order_status", order_id=7), "It has shipped.").url)
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("transcript", blocks("console"))
def test_a_console_block_prints_what_it_shows(transcript, repo, cli):
    (repo / "agent.toml").write_text(re.search(r"(?s)```toml\n(.*?)```", (ROOT / "README.md").read_text())[1])
    cli("trust", "--yes")
    for command, shown in re.findall(r"(?m)^\$ harness (.*)\n((?:(?!\$ ).*\n)*)", transcript):
        assert cli(*shlex.split(command)).stdout.strip() == shown.strip()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_flags_and_links_exist(page):
    text = page.read_text()
    code = "\n".join(re.findall(r"(?ms)^```(?:sh|console)\n(.*?)^```", text) + re.findall(r"`(harness [^`\n]+)`", text))
    for line in re.findall(r"(?m)(?:^|[$|] )harness ([a-z][^#|>\n]*)", re.sub(r"\"[^\"\n]*\"|'[^'\n]*'", "X", code)):
        command, words = get_command(build_app()), line.split()
        while hasattr(command, "commands") and words:
            command = command.commands[words.pop(0)]
        known = {flag for parameter in command.params for flag in parameter.opts} | {"--help"}
        assert {word for word in words if word.startswith("--")} <= known, line
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target


def test_the_command_reference_is_current():
    made = subprocess.check_output([sys.executable, ROOT / "scripts/command_reference.py"], text=True)
    assert made == (ROOT / "docs/commands.md").read_text()
