"""The two ways to talk about tools: the server's native calls, or JSON in text after a few worked examples."""

from collections.abc import Mapping

from harness.agent import prompt
from harness.agent.examples import examples
from harness.agent.history import calls_of
from harness.agent.schemas import FLAT, any_step
from harness.events import Json
from harness.model.base import Call, Model, compact_json
from harness.tools.base import Tool


class ToolProtocol:
    """What every request to `model` starts with, and the form of its messages."""

    def __init__(self, model: Model, tools: Mapping[str, Tool], notes: str) -> None:
        self.model = model
        self.tools = tools
        self._native = model.native
        self.offered = list(map(_definition, tools.values())) if self._native else []
        self.schema = None if self._native else any_step(tools)
        system = prompt.NATIVE if self._native else prompt.TEXT.format(" ".join(map(_signature, tools.values())))
        opening = [{"role": "system", "content": system + notes}, *(() if self._native else examples(tools))]
        self.prefix = list(map(self.encode, opening))
        self.size = len("".join([*self.prefix, compact_json(self.offered)]).encode())

    def encode(self, message: Json) -> str:
        message = {key: value for key, value in message.items() if key != "task"}
        return self.model.encode(message if self._native else _as_text(message))


def _definition(tool: Tool) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def _signature(tool: Tool) -> str:
    if tool.name in FLAT:
        required = tool.parameters.get("required") or tool.parameters["properties"]
        return f"{tool.name}({','.join(required)})"
    return f"\n{tool.name}(arguments: {compact_json(tool.parameters.get('properties', {}))}): {tool.description}"


def _as_text(message: Json) -> Json:
    role, content = message["role"], message["content"]
    if role == "assistant":
        content = "\n".join(map(_written, calls_of(message))) or compact_json({"answer": content})
    elif role == "tool":
        role, content = "user", f"Result:\n{content}"
    return {"role": role, "content": content}


def _written(call: Call) -> str:
    return compact_json({"tool": call.name} | (call.arguments if call.name in FLAT else {"arguments": call.arguments}))
