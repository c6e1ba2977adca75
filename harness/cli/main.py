"""The entry point: loads the one command that was asked for, and turns failures into a line."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

from harness import __version__
from harness.errors import HarnessError
from harness.text import printable

if TYPE_CHECKING:
    import typer

# Each is a module in commands/ that holds a typer.Typer named `app`.
COMMANDS = (
    "run",
    "check",
    "init",
    "trust",
    "setup",
    "doctor",
    "undo",
    "log",
    "replay",
    "memory",
    "policy",
    "hook",
    "mcp",
    "serve",
)


def build_app(names: tuple[str, ...] = COMMANDS) -> "typer.Typer":
    import typer

    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

    def show_version(wanted: bool) -> None:
        if wanted:
            print(f"harness {__version__}")
            raise typer.Exit

    @app.callback()
    def harness(
        version: Annotated[
            bool, typer.Option("--version", callback=show_version, is_eager=True, help="Print the version.")
        ] = False,
    ) -> None:
        """A permission-gated coding agent for local models."""

    for name in names:
        app.add_typer(import_module(f"harness.cli.commands.{name}").app)
    return app


def main() -> None:
    # Loading modules makes many objects and no garbage, and at exit there is no point in collecting any.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    first = sys.argv[1] if len(sys.argv) > 1 else ""
    wanted = (first,) if first in COMMANDS else () if first == "--version" else COMMANDS
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the caller
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app(wanted)(prog_name="harness")
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # The reader left. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (HarnessError, OSError) as error:
        print(f"harness: {printable(str(error))}", file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, HarnessError) else 1)
