"""Tells whose settings a file holds."""

from pathlib import Path

from harness.config.layer import read_text
from harness.errors import ConfigError
from harness.policy.importing.claude import import_claude
from harness.policy.importing.draft import Draft, parse_settings
from harness.policy.importing.opencode import import_opencode


def import_file(path: Path) -> Draft:
    draft = Draft(str(path))
    settings = parse_settings(read_text(path), draft.file)
    if isinstance(settings.get("permissions"), dict):
        import_claude(settings, draft, own=path.resolve().parent == (Path.home() / ".claude").resolve())
    elif {"permission", "permissions", "tools", "agent", "agents"} & settings.keys():
        import_opencode(settings, draft)
    else:
        raise ConfigError(f'{path} has no "permissions" or "permission". Give a settings.json or opencode.json.')
    return draft
