"""Prints docs/commands.md from the commands' own definitions."""

import inspect

from typer.main import get_command

from harness.cli.main import build_app


def sections(path, command):
    if children := getattr(command, "commands", None):
        for name, child in children.items():
            yield from sections(f"{path} {name}", child)
        return
    arguments = [each.metavar or each.name.upper() for each in command.params if each.param_type_name == "argument"]
    yield f"## {' '.join([path, *arguments])}\n\n{inspect.cleandoc(command.help)}"
    records = filter(None, (each.get_help_record(command.context_class(command)) for each in command.params))
    if rows := [f"| `{name.replace('|', ', ')}` | {text.replace('|', ', ')} |" for name, text in records]:
        yield "\n".join(["| | |", "|---|---|", *rows])


print("# Commands\n\n`harness COMMAND --help` prints the same. `harness --install-completion` sets up your shell.\n")
print("\n\n".join(sections("harness", get_command(build_app()))))
