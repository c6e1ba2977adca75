"""What a shell line can change, if it names all of that. Whatever else changes while it runs is the user's work."""

import os
import re
from collections.abc import Sequence

from harness.effects import Edit, Effect, Read, Run
from harness.paths import parents
from harness.store.undo.limits import TOTAL_BYTES


def named_edits(effects: Sequence[Effect]) -> list[str] | None:
    """The files that the line writes, resolved. None if it may write others."""
    if not effects or not all(map(_is_certain, effects)):
        return None
    paths = [effect.path for effect in effects if isinstance(effect, Edit)]
    # `sed -i` replaces a link, a redirection follows it, and `mkdir -p a/../b` makes both.
    entries = [os.path.join(os.path.realpath(parent), name) for parent, name in map(os.path.split, paths)]
    return entries + [os.path.realpath(each) for path in paths for each in (path, *parents(path))]


def files_at_risk(effects: Sequence[Effect]) -> list[str]:
    """The existing files that the line is known to write or remove, resolved, as far as they fit in the store."""
    paths = {os.path.realpath(effect.path) for effect in effects if isinstance(effect, Edit)}
    files = list(filter(os.path.isfile, paths))
    return files if sum(map(os.path.getsize, files)) <= TOTAL_BYTES else []


def _is_certain(effect: Effect) -> bool:
    match effect:
        case Run():
            return effect.harmless and not effect.taint
        case Read():  # where cp and mv put things depends on what the line has done by then
            return not effect.recursive
        case Edit():  # and so does what a glob matches
            return not (effect.by_command or re.search(r"[*?\[$]", effect.text) or _has_other_names(effect.path))
    return False


def _has_other_names(path: str) -> bool:
    return os.path.isfile(path) and os.stat(path).st_nlink > 1
