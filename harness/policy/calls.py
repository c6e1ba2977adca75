"""A tool call as its effects."""

import re
from collections.abc import Sequence
from dataclasses import replace

from harness.effects import Edit, Effect, Reach, Read, Unknown, Use
from harness.workspace import Workspace

MAX_PATH = 4096


def effects_of(tool: str, input: str, workspace: Workspace) -> Sequence[Effect]:
    if tool == "bash":
        from harness.shell.walker import analyse

        effects = analyse(input, str(workspace.cwd), str(workspace.root))
    elif tool in ("read", "grep", "glob", "write", "edit"):
        effects = _file_effects(tool, input, workspace)
    elif tool in ("web_fetch", "net"):
        return [_reach(tool, input)]
    else:
        return [Use(tool)]
    return [_in_view(effect, workspace) for effect in effects] if workspace.origin else effects


def _file_effects(tool: str, path: str, workspace: Workspace) -> list[Effect]:
    if len(path) > MAX_PATH or re.search("[\0\ud800-\udc7f\udd00-\udfff]", path):  # the rest stand for bytes
        return [Unknown(f"the path is not valid text of at most {MAX_PATH} characters", path[:80], "limit")]
    if tool in ("write", "edit"):
        return [Edit(workspace.absolute(path), path)]
    read = Read(workspace.absolute(path), path)
    return [read] if tool == "read" else [read, Use(tool)]


def _reach(tool: str, address: str) -> Effect:
    from urllib.parse import urlsplit

    address = address.strip()
    try:
        url = urlsplit(address if "://" in address else f"//{address}")
        # Parsers disagree on where a host ends if a backslash is near it.
        if url.hostname and "\\" not in url.netloc and url.scheme in ("", "http", "https"):
            port = url.port or (None if tool == "net" else 80 if url.scheme == "http" else 443)
            return Reach(url.hostname.rstrip(".").encode("idna").decode(), port, "" if tool == "net" else tool)
    except ValueError:
        pass
    return Unknown("it is not a web address. Give one like https://example.com/page", address, "limit")


def _in_view(effect: Effect, workspace: Workspace) -> Effect:
    return replace(effect, path=workspace.in_view(effect.path)) if isinstance(effect, Read | Edit) else effect
