"""`harness setup`: get the programs, a server and a model."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import ApiFlag, ConfigFlag, HostFlag, TrustFlag, YesFlag
from harness.errors import UsageError

app = typer.Typer()


class Part(StrEnum):
    TOOLS = "tools"
    PROGRAMS = "programs"
    SERVER = "server"


@app.command("setup")
def setup(
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="A model in Ollama's library, or OWNER/NAME on Hugging Face.")
    ] = None,
    source: Annotated[
        Path | None, typer.Option("--import", metavar="PATH", help="Import a GGUF file or a safetensors folder.")
    ] = None,
    only: Annotated[
        Part | None,
        typer.Option(case_sensitive=False, help="Stop early: tools (rg, bwrap), programs (Ollama too) or server."),
    ] = None,
    host: HostFlag = None,
    api: ApiFlag = None,
    config: ConfigFlag = None,
    trust: TrustFlag = False,
    yes: YesFlag = False,
) -> None:
    """Get the programs and a model, for this user and without root."""
    from harness.cli.setup_offer import load_anywhere, project_root
    from harness.cli.setup_user import TerminalUser
    from harness.model.setup.importing import model_files, name_for
    from harness.model.setup.steps import Setup, weakness
    from harness.programs import SESSION_PROGRAMS
    from harness.text import printable

    if only and (model or source):
        raise UsageError(f"--only {only} gets no model. Leave it out, or leave out --model and --import.")
    if model and (model.startswith(("/", ".", "~")) or model.lower().endswith(".gguf")):
        raise UsageError(f"--model takes a name. For a file or a folder, use --import {model}.")
    files = model_files(source.expanduser()) if source else None
    settings = load_anywhere(config=config, trust=trust, model=model, host=host, api=api).model
    if files and settings.api != "ollama":
        raise UsageError("--import needs an Ollama server. Leave out --api openai.")
    with TerminalUser(interactive=sys.stdin.isatty() and sys.stderr.isatty(), yes=yes) as user:
        steps = Setup(settings, user, project_root())
        if only in (Part.TOOLS, Part.PROGRAMS):
            for name in SESSION_PROGRAMS if only == Part.TOOLS else (*SESSION_PROGRAMS, "ollama"):
                print(f"{name}: {printable(steps.get_program(name))}")
            return
        complete = steps.get_tools()
        steps.get_server()
        print(f"server: {steps.url}", flush=True)
        if only is None:
            ready = steps.import_files(model or name_for(source), files) if source and files else steps.get_model()
            steps.get_planner()
            user.end_line()
            print(f"model: {printable(ready.name)}", flush=True)
            user.say(f"{weakness(ready)}\nIn a project, start with: harness run --model {ready.name}".lstrip())
    raise typer.Exit(0 if complete else 1)
