"""Reads tool calls in every form that local models write them.

Only repairs that lose nothing are made. What cannot be read exactly goes back to the model, since a guess at broken
text could write a broken file.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from harness.events import Json
from harness.model.base import Call
from harness.model.errors import MalformedCall

NAME_KEYS = ("name", "tool", "tool_name", "function", "action")
ARGUMENT_KEYS = ("arguments", "parameters", "args", "params", "input", "tool_input", "action_input")

_TAG = r"</?tool_calls?>|<\|?/?tool_call\|?>|<\|python_tag\|>|\[TOOL_CALLS\]|</?function_calls>"
_XML = r"<(?:function|invoke)(?:=|\s+name=)\"?([\w.-]+)\"?>"
_FENCE = r"```(?:json|xml|tool_call|tool_code|tool)?"
_JSON = r"(?:\[\s*)?\{\s*[\"']"
# Where a call may begin: at a tag, or at JSON or XML that starts a line or follows the end of a sentence.
OPENING = rf"(?<![`\"'])(?:{_TAG})|(?:^|(?<=[:.] ))[ \t]*(?:{_FENCE}\s*)?(?:{_JSON}|{_XML}|{_TAG}|call:[\w.-]+\{{)"
_WRAPPING = rf"(?:\s|[,;]|{_TAG}|{_FENCE}|</function>|</invoke>)*"
_PARAMETER = r"<parameter(?:=|\s+name=)\"?([\w.-]+)\"?>"
_QUOTING = (
    r"(?i)\b(example|e\.g|such as|looks? like|contains?|holds|says|format|would|could|(contents?|lines?) (is|are|of)"
    r"|(not|never|don't) (run|execute|call))\b"
)
_INTENDING = r"(?i)\b(let me|let's|i('ll| will|'d like| would like| need| am going|'m going)|we need)\b"
_STRING = r"\"(?:[^\"\\]|\\.)*\"|'(?:[^'\\]|\\.)*'"


def native_call(entry: Json) -> Call:
    function = entry.get("function") or {}
    return Call(str(function.get("name") or ""), _arguments(function.get("arguments")), str(entry.get("id") or ""))


def calls_in_text(text: str, is_tool: Callable[[str], bool]) -> tuple[str, list[Call]]:
    """The prose before the calls, and the calls. An answer that only shows JSON is all prose.

    Raises MalformedCall if the text is an attempt at a call that cannot be read.
    """
    prose, calls, rest = _first_run(text, is_tool)
    while rest:
        _, more, rest = _first_run(rest, is_tool)
        calls += more
    return prose, calls


def _first_run(text: str, is_tool: Callable[[str], bool]) -> tuple[str, list[Call], str]:
    """The text before the first calls that are meant as such, those calls, and the text after them."""
    opening, position = re.compile(OPENING, re.MULTILINE), 0
    while found := opening.search(text, position):
        before = text[: found.start()].strip()
        lead = re.split(r"\n|(?<=[.!?]) ", before[-300:])[-1]
        intended = bool(re.search(_INTENDING, lead))
        introduced = (lead.endswith(":") or "```" in found[0]) and re.search(_QUOTING, lead) and not intended
        if introduced or before.count("```") % 2:
            position = max(found.end(), _block_end(text, found))
            continue
        calls, position = _read_run(text, found.start(), is_tool)
        after = text[position:].strip()
        unmistakable = not (before or after) or re.search(rf"{_TAG}|^\s*{_XML}", found[0])
        likely = all(is_tool(call.name) for call in calls) and (intended or not (before and after))
        if calls and (unmistakable or likely):
            return before, calls, after
        position = max(position, found.end())
    return text, [], ""


def _block_end(text: str, opening: re.Match[str]) -> int:
    """Where a quotation ends: at its fence, or else at the next blank line."""
    fenced = "```" in opening[0] or text.count("```", 0, opening.start()) % 2
    end = text.find("```" if fenced else "\n\n", opening.end())
    return len(text) if end < 0 else end + 3 * bool(fenced)


def _read_run(text: str, position: int, is_tool: Callable[[str], bool]) -> tuple[list[Call], int]:
    """The calls that follow one another from `position`, and where they end."""
    calls: list[Call] = []
    wrapping, starts_line = re.compile(_WRAPPING), not text[:position].rpartition("\n")[2].strip()
    while True:
        gap = wrapping.match(text, position)
        assert gap
        tagged = bool(re.search(r"<\|?tool_call|\[TOOL_CALLS|python_tag", gap[0]))
        found, length = _read_one(text[gap.end() :], is_tool, tagged)
        position = gap.end() + length
        if not found:
            # A tag in the middle of a sentence is only a mention.
            if tagged and not calls and (starts_line or "</tool_call>" in text[position:]):
                raise MalformedCall("what follows the tag is not a call")
            return calls, position
        calls += found


def _read_one(text: str, is_tool: Callable[[str], bool], tagged: bool) -> tuple[list[Call], int]:
    """The call or the list of calls that `text` starts with, and its length."""
    if head := re.match(_XML, text):
        body = _xml_body(text[head.end() :])
        arguments = dict(_xml_parameters(body)) if "<parameter" in body else _arguments(body.strip())
        return [Call(head[1], arguments)], head.end() + len(body)
    if head := re.match(r"call:([\w.-]+)(?=\{)", text):
        without_strings = re.sub(r'(?s)<\|"\|>.*?<\|"\|>', lambda string: " " * len(string[0]), text[head.end() :])
        body = text[head.end() :][: len(_balanced(without_strings))]
        return [Call(head[1], _arguments(_gemma_to_json(body) or "{"))], head.end() + len(body)
    if tagged and (head := re.match(r"([\w.-]+)\s*(?:\[ARGS\])?\s*(?=\{)", text)):
        body = _balanced(text[head.end() :])
        return [Call(head[1], _arguments(body))], head.end() + len(body)
    if not re.match(_JSON, text):
        return [], 0
    span = _balanced(text)
    return _json_calls(loose_json(span) or _unclosed_read(span, is_tool, tagged), is_tool, tagged), len(span)


def _unclosed_read(span: str, is_tool: Callable[[str], bool], tagged: bool) -> object:
    """Only a read may do without its last braces: more of any other call may have been meant to follow."""
    named = re.search(rf"[\"'](?:{'|'.join(NAME_KEYS)})[\"']\s*:\s*[\"']([\w.-]+)", span[:200])
    call_like = tagged or re.search(rf"[\"'](?:tool|{'|'.join(ARGUMENT_KEYS)})[\"']\s*:", span[:200])
    if not (named and call_like and is_tool(named[1])):
        return None
    if named[1] in ("read", "grep", "glob") and (value := loose_json(span + "}") or loose_json(span + "}}")):
        return value
    raise MalformedCall("it is not complete, valid JSON")


def _json_calls(value: object, is_tool: Callable[[str], bool], tagged: bool) -> list[Call]:
    if isinstance(value, list):
        each = [_json_calls(item, is_tool, tagged) for item in value]
        return [call for calls in each for call in calls] if all(each) else []
    if not isinstance(value, dict):
        return []
    for key in ("tool_calls", "tool_call", "function_call", "function"):
        if isinstance(value.get(key), dict | list):
            return _json_calls(value[key], is_tool, tagged)
    name_key = next((key for key in ("tool", *NAME_KEYS) if isinstance(value.get(key), str)), None)
    if name_key is None:
        return []
    name, others = value[name_key], {key: item for key, item in value.items() if key != name_key}
    argument_key = next((key for key in ARGUMENT_KEYS if key in others), None)
    if argument_key and others.keys() <= {argument_key, "id", "type", "thought", "reason", "reasoning"}:
        arguments = others[argument_key]
        if isinstance(arguments, dict) or is_tool(name):
            return [Call(name, _arguments(arguments))]
    # With the arguments beside the name, only the key "tool" or a tag tells a call from a package.json.
    flat = tagged or (name_key in ("tool", "tool_name") and is_tool(name))
    return [Call(name, others)] if flat else []


def _arguments(given: object) -> Json:
    arguments = loose_json(given) if isinstance(given, str) and given.strip() else given or {}
    if not isinstance(arguments, dict):
        raise MalformedCall("its arguments are not a complete JSON object")
    return arguments


def loose_json(text: str) -> object:
    """The value, or None. Takes raw newlines, a regex's lone backslashes, single quotes and trailing commas."""
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)
    with suppress(ValueError, RecursionError):
        return json.loads(re.sub(rf"(?s){_STRING}|,(?=\s*[}}\]])|True|False|None", _mend, text), strict=False)
    return None


def _mend(token: re.Match[str]) -> str:
    if token[0][0] not in "\"'":
        return {",": "", "True": "true", "False": "false", "None": "null"}[token[0]]

    def escaped(found: re.Match[str]) -> str:
        return found[0] if found[1] else {'"': '\\"', "\\'": "'", "\\": "\\\\"}[found[0]]

    # Beside a lone backslash, \b and \f belong to a regex or a path too.
    return '"' + re.sub(r"""(\\["\\/nrt]|\\u[0-9a-fA-F]{4})|\\'|\\|\"""", escaped, token[0][1:-1]) + '"'


def _balanced(text: str) -> str:
    """`text` up to the bracket that closes its first one; all of it if none does."""
    depth = 0
    for token in re.finditer(rf"(?s){_STRING}|[][{{}}]|[\"']", text):
        if token[0] in "\"'":
            break
        depth += (token[0] in "[{") - (token[0] in "]}")
        if not depth:
            return text[: token.end()]
    return text


def _xml_body(text: str) -> str:
    """What belongs to the function whose tag came just before `text`. A value may itself hold a closing tag."""
    closed = re.match(rf"(?s)(?:\s*{_PARAMETER}(?:(?!{_PARAMETER}).)*?</parameter>)+\s*(?=</)", text)
    body = closed[0] if closed else re.split(rf"</function>|</invoke>|</tool_call>|{_XML}", text, maxsplit=1)[0]
    left_open = body.rfind("<parameter") > body.rfind("</parameter>") >= 0
    if left_open and (body == text or not re.match(rf"{_WRAPPING}(?:\Z|{_XML})", text[len(body) :])):
        raise MalformedCall("it breaks off inside a parameter")
    return body


def _xml_parameters(body: str) -> Iterator[tuple[str, str]]:
    pieces = re.split(_PARAMETER, body)
    for name, raw in zip(pieces[1::2], pieces[2::2], strict=True):
        value, closing, _ = raw.rpartition("</parameter>")
        value = value if closing else raw
        on_own_lines = value.startswith("\n")
        exact = on_own_lines or (closing and re.search("content|old|new|text", name))
        yield name, value.removeprefix("\n").removesuffix("\n") if exact else value.strip()


def _gemma_to_json(body: str) -> str:
    """Gemma's own syntax has bare keys, and `<|"|>` around strings."""
    pieces = body.split('<|"|>')
    return "".join(
        json.dumps(piece) if index % 2 else re.sub(r"(?<=[{,])\s*(\w+):", r'"\1":', piece)
        for index, piece in enumerate(pieces)
    )
