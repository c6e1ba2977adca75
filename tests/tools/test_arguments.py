import subprocess
import sys
from typing import Annotated, Literal

import pytest

from harness.errors import ToolError, UsageError
from harness.store.memory import Memory
from harness.tools.arguments import check_arguments
from harness.tools.bash import BashTool
from harness.tools.edit import EditTool
from harness.tools.function import FunctionTool
from harness.tools.read import ReadTool
from harness.tools.schemas import fit_schema
from harness.tools.write import WriteTool


def plan(items: list[dict], unit: Literal["h", "d"] = "h", size: Annotated[int | None, "How big."] = None):
    """Plan the work.

    Not for the model.
    """


@pytest.mark.parametrize(
    ("tool", "given", "checked"),
    [
        (ReadTool(), {"path": "a", "offset": "3", "limit": None, "encoding": "utf8"}, {"path": "a", "offset": 3}),
        (ReadTool(), '{"path": "a", "limit": 2.0, "offset": ""}', {"path": "a", "limit": 2}),
        (
            EditTool(),
            {"path": "a", "old": 80, "new": "", "all": "True"},
            {"path": "a", "old": "80", "new": "", "all": True},
        ),
        (WriteTool(), {"path": "a", "content": '{"a": 1}'}, {"path": "a", "content": '{"a": 1}'}),
        (BashTool(), {"command": "ls", "description": "List"}, {"command": "ls"}),
        (FunctionTool(plan), {"items": '[{"a": 1}]', "size": "4"}, {"items": [{"a": 1}], "size": 4}),
        (FunctionTool(plan), {"items": [{"a": 1}, '{"b": 2}']}, {"items": [{"a": 1}, {"b": 2}]}),
    ],
)
def test_slips_of_type_are_put_right(tool, given, checked):
    assert check_arguments(tool, given) == checked


@pytest.mark.parametrize(
    ("tool", "given", "message"),
    [
        (ReadTool(), {"file": 3}, r"missing path. Call read\(path, offset\?, limit\?\)"),
        (ReadTool(), {"path": "a", "offset": "NaN"}, "offset must be of type integer"),
        (ReadTool(), {"path": "a", "offset": True}, "offset must be of type integer"),
        (ReadTool(), ["a"], "must be of type object"),
        (WriteTool(), {"path": "a", "content": None}, "content must be of type string"),
        (WriteTool(), {"path": "a", "content": "\ud83d"}, "half of"),
        (WriteTool(), {"path": "a", "content": "x", "append": True}, "no argument append"),
        (FunctionTool(plan), {"items": [], "unit": "y"}, r'one of \["h", "d"]'),
    ],
)
def test_a_wrong_call_is_told_the_right_form(tool, given, message):
    with pytest.raises(ToolError, match=message):
        check_arguments(tool, given)


def test_a_function_is_described_by_its_types_and_docstring():
    tool = FunctionTool(plan)
    assert (tool.name, tool.description, tool.parameters["required"]) == ("plan", "Plan the work.", ["items"])
    assert tool.parameters["properties"]["size"] == {"type": "integer", "description": "How big."}

    def untyped(x): ...

    with pytest.raises(UsageError, match=r"untyped\(x\) needs a type"):
        FunctionTool(untyped)


def test_schemas_are_made_fit_for_ollama():
    node = {"type": "object", "properties": {"left": {"$ref": "#/$defs/Node"}, "right": {"$ref": "#/$defs/Node"}}}
    properties = {
        "id": {"anyOf": [{"$ref": "#/$defs/Id"}, {"type": "null"}], "title": "Id", "default": None},
        "kind": {"oneOf": [{"const": "a"}, {"type": "integer", "minimum": 1}]},
        "any": True,
        "tree": {"allOf": [{"$ref": "#/$defs/Node"}]},
    }
    fitted = fit_schema({"properties": properties, "$defs": {"Id": {"type": "string", "maxLength": 9}, "Node": node}})
    tree = fitted["properties"].pop("tree")
    assert fitted["properties"] == {
        "id": {"type": "string", "description": "(maxLength 9)"},
        "kind": {"anyOf": [{"enum": ["a"]}, {"type": "integer", "description": "(minimum 1)"}]},
        "any": {},
    }
    assert tree["properties"]["left"]["type"] == "object"
    assert "$ref" not in str(tree)


def test_remember_stores_facts_but_no_secret(start, secret):
    tools = start('[agent]\ntools = ["remember"]\n[permissions]\nallow = ["remember"]')
    kept = ["Tests run with make check.", "The API key is in .env.", "The token is GITHUB_TOKEN2."]
    for fact in [f"Use {secret}.", "The db password is hunter22", "DB is at postgres://app:s3cr3t@db/x", *kept]:
        assert tools.remember(fact=fact).ok == (fact in kept), fact
    assert [fact.text for fact in Memory(tools.gate.workspace).facts()] == kept


def test_what_is_not_configured_is_not_imported():
    code = "import sys, harness.tools.registry; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"mcp", "httpx", "bs4", "asyncio", "difflib"} & set(loaded)
