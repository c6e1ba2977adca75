"""Translates the tool and argument names that models learnt from other agents and tutorials."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import replace

from harness.model.base import Call
from harness.tools.base import Tool

# Spelled without case or separators, so that `readfile` covers read_file and ReadFile.
TOOLS = {
    "read": "readfile view viewfile openfile cat getfile readtextfile fileread",
    "write": "writefile createfile writetofile savefile filewrite",
    "edit": "editfile replace strreplace replaceinfile searchreplace replacestringinfile fileedit",
    "bash": "runcommand shell sh exec execute run terminal execcommand executecommand executebash runshell "
    "runshellcommand runbash runterminalcmd runinterminal shellcommand containerexec gitstatus gitdiff gitlog",
    "grep": "searchfiles search grepsearch searchcode searchfilecontent searchtext ripgrep rg",
    "glob": "listfiles listdir listdirectory ls findfiles filesearch",
    "web_fetch": "fetch fetchurl",
}
ARGUMENTS = {
    "path": "filepath file filename targetfile absolutepath directory dir dirpath folder",
    "content": "contents text filetext filecontent data",
    "old": "oldstring oldstr oldtext oldcontent search find",
    "new": "newstring newstr newtext newcontent replace replacement",
    "all": "replaceall",
    "command": "cmd script commandline",
    "pattern": "query regex search searchterm searchpattern text glob",
    "glob": "include filepattern",
    "offset": "startline start",
    "limit": "numlines maxlines",
}
FIXED_COMMANDS = {"gitstatus": "git status", "gitdiff": "git diff", "gitlog": "git log --oneline -20"}


def tool_named(name: str, tools: Mapping[str, Tool]) -> str | None:
    if name in tools:
        return name
    bare = _bare(name.rpartition(".")[2])  # gpt-oss says functions.read
    exact = next((tool for tool in tools if _bare(tool) == bare), None)
    return exact or next((tool for tool, others in TOOLS.items() if {bare, _bare(name)} & {*others.split()}), None)


def canonical(call: Call, tools: Mapping[str, Tool]) -> Call:
    """`call` in harness's own words. What has no translation is left for the gate to refuse."""
    name = tool_named(call.name, tools) or call.name
    if name not in tools:
        return replace(call, name=name)
    if call.name != name and _bare(call.name) in FIXED_COMMANDS:
        return Call(name, {"command": FIXED_COMMANDS[_bare(call.name)]}, call.id)
    known = [*tools[name].parameters.get("properties", {}), *(["path"] if name == "glob" else [])]
    given = call.arguments
    arguments = {key: value for key, value in given.items() if key in known}
    for key in (key for key in given if key not in known):
        meant = (own for own in known if _bare(key) in (_bare(own), *ARGUMENTS.get(own, "").split()))
        arguments[next((own for own in meant if own not in arguments), key)] = given[key]
    if name == "bash" and isinstance(argv := arguments.get("command"), list):
        arguments["command"] = shlex.join(map(str, argv))
    return Call(name, arguments, call.id)


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
