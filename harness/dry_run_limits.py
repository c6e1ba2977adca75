"""The calls that a dry run leaves out although the rules allow them, since their effects would be real."""

from dataclasses import replace
from pathlib import Path

from harness.effects import Edit, Read, Run
from harness.enclosure import Enclosure
from harness.errors import NO_OTHER_ROUTE
from harness.judged_call import JudgedCall
from harness.workspace import Workspace


def left_out_of_dry_run(call: JudgedCall, enclosure: Enclosure) -> str:
    """What the model is told instead of a result. Empty if the call may run."""
    if not enclosure.workspace.origin:
        return ""
    if call.access.outside or not call.tool.runs_in_dry_run or _edits_beyond_the_view(call, enclosure):
        return _not_run("this is a dry run, and it would have an effect outside the workspace")
    if call.tool.name != "bash" or enclosure.sandbox.confined:
        return ""
    if not enclosure.only_reads(call.effects):
        return _not_run("this is a dry run with no sandbox, so only read-only commands run")
    # Nothing hides the real tree, where even `git status` would write.
    if _names_the_real_tree(call, enclosure.workspace):
        return "Not run: this dry run works on a copy. Use relative paths."
    return ""


def _not_run(why: str) -> str:
    return f"Not run: {why}. {NO_OTHER_ROUTE} Go on without it."


def _edits_beyond_the_view(call: JudgedCall, enclosure: Enclosure) -> bool:
    edited = filter(None, (call.opened.get(effect.path) for effect in call.effects if isinstance(effect, Edit)))
    return any(
        not (enclosure.holds(path) or Path(path).is_relative_to(Path(enclosure.sandbox.tmp).resolve()))
        for path in edited
    )


def _names_the_real_tree(call: JudgedCall, view: Workspace) -> bool:
    unmapped = call.tool.effects(call.args, replace(view, origin=None))
    places = (each.cwd if isinstance(each, Run) else each.path for each in unmapped if isinstance(each, Run | Read))
    return any(Path(place).resolve().is_relative_to(view.real_root) for place in places)
