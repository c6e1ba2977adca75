"""`harness log`: list, show and delete past sessions."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.options import JsonFlag, WorkspaceFlag
from harness.errors import UsageError
from harness.events import Json
from harness.text import clip, count, printable
from harness.workspace import find_workspace

if TYPE_CHECKING:
    from harness.store.sessions import Journal, Sessions, Summary

app = typer.Typer()
_LISTED = 20
_RESULT_CHARS = 2000


@app.command("log")
def log(
    ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID]...", help="A session to show: its id, the start of it, or `last`."),
    ] = None,
    everywhere: Annotated[bool, typer.Option("--all", help="The sessions of every workspace.")] = False,
    limit: Annotated[
        int | None,
        typer.Option("--limit", "-n", metavar="N", min=0, max=10**9, help=f"List N (default {_LISTED}; 0 for all)."),
    ] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete the named sessions and their checkpoints.")] = False,
    clear: Annotated[bool, typer.Option("--clear", help="Delete every session of this workspace, or --all.")] = False,
    as_json: JsonFlag = False,
    workspace: WorkspaceFlag = None,
) -> None:
    """List past sessions by their prompts, or show one with every decision."""
    from harness.store.sessions import Sessions

    if (delete and not ids) or (clear and ids):
        raise UsageError("Give --delete with the ids of sessions, or --clear alone for all of this workspace's.")
    sessions = Sessions()
    journals = [_find(sessions, id, workspace) for id in ids or ()]
    if journals and not delete:
        for journal in journals:
            _show(journal, as_json)
        return
    scope = None if everywhere or journals else find_workspace(workspace)
    if delete or clear:
        doomed = {journal.summary for journal in journals} or sessions.summaries(scope)
        sessions.delete(doomed)
        print(f"Deleted {count(len(doomed), 'session')}.")
    else:
        most = (0 if as_json else _LISTED) if limit is None else limit
        _list(sessions.summaries(scope, most and most + 1), most, as_json, everywhere)


def _find(sessions: "Sessions", id: str, workspace: Path | None) -> "Journal":
    if id.strip().lower() != "last":
        return sessions.open(id)
    if journal := sessions.latest(find_workspace(workspace)):
        return journal
    raise UsageError("This workspace has no session yet. `harness run` starts one.")


def _list(summaries: "list[Summary]", most: int, as_json: bool, everywhere: bool) -> None:
    from harness.store.undo.report import one_line

    for each in summaries[: most or None]:
        if as_json:
            fields = {name: value for name, value in vars(each).items() if name != "key"}
            print(json.dumps(fields | {"dry_run": bool(each.dry_run)}))
            continue
        about = f"{each.workspace}  " * everywhere + "(dry run) " * each.dry_run + one_line(each.prompt)
        print(printable(f"{each.id}  {_clock(each.updated)}  {each.status:11}  {about}"))
    if not as_json and not summaries:
        print("No sessions yet." if everywhere else "No sessions in this workspace. --all lists every workspace's.")
    elif not as_json and 0 < most < len(summaries):
        print("There are older ones: --limit 0 lists them all.")


def _show(journal: "Journal", as_json: bool) -> None:
    if as_json:
        for event in journal.events():
            print(json.dumps(event))
        for current in (False, True):
            for message in journal.messages(current=current):
                print(json.dumps({"session": journal.id, "type": "message", "current": current, "message": message}))
        return
    print(printable(f"Session {journal.id} in {journal.summary.workspace}" + " (dry run)" * journal.summary.dry_run))
    for event in journal.events():
        for line in _lines(event):
            print(printable(line))


def _lines(event: Json) -> Iterator[str]:
    match event["type"]:
        case "start":
            facts = (
                _clock(event["time"]),
                event["model"],
                f"{event['mode']} mode",
                "no sandbox" * (not event["sandbox"]),
            )
            yield "\n" + ", ".join(filter(None, facts))
            yield _quoted("> ", event["prompt"])
        case "decision":
            yield f"\n{event['decision']:6}{event['tool']} " + _quoted("      + ", event["input"])[8:]
            rule = f"{event['rule']} ({event['source']})" if event["source"] and event["rule"] else event["rule"]
            yield _quoted("      ", ": ".join(filter(None, (rule, event["reason"]))))
        case "approval":
            yield f"      {'approved (' + event['scope'] + ')' if event['approved'] else 'refused'} by {event['by']}"
        case "result":
            yield _quoted("      | ", clip(event["diff"] or event["text"], _RESULT_CHARS, "--json shows them."))
        case "notice":
            yield _quoted("note: ", event["text"])
        case "end":
            yield "\n" + _quoted("< ", event["answer"] or event["error"])
            yield f"Ended: {event['status']}." + f" Changed: {', '.join(event['changed'])}" * bool(event["changed"])


def _quoted(prefix: str, text: str) -> str:
    """Every line is marked, so that no text can pass for an entry of the log."""
    return "\n".join(prefix + line for line in text.rstrip("\n").split("\n"))


def _clock(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
