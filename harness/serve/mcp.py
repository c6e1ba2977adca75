"""The gated tools as an MCP server on stdio. An ask goes to the user by elicitation, where the client can show one."""

import asyncio
import secrets
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import mcp_types as types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from harness import __version__
from harness.config.schema import Config
from harness.events import Answer, Approver, Emit, Json, Question
from harness.gate import Gate
from harness.serve.approver import ask_timeout
from harness.serve.worker import Job, Worker
from harness.session import open_tools
from harness.text import printable
from harness.tools.base import ToolResult
from harness.workspace import Workspace

READ_ONLY = ("read", "grep", "glob")
Context = ServerRequestContext[Any]


@dataclass
class _Ask:
    question: Question
    answer: Future[Answer] = field(default_factory=Future)


@dataclass
class _Paused:
    """Since protocol 2026-07-28 a question ends the request, and the client repeats the call with the answer."""

    name: str
    arguments: Json
    job: Job
    ask: _Ask


def serve_mcp(workspace: Workspace, config: Config, approver: Approver | None, emit: Emit) -> None:
    six_only = replace(config, agent=replace(config.agent, tools=()), tools={}, mcp={})
    with open_tools(workspace, six_only, emit=emit, approver=approver) as gate:
        worker = Worker()
        worker.serve(_Tools(gate, worker, approver).speak)
        gate.emit(gate.ending("done"))


class _Tools:
    def __init__(self, gate: Gate, worker: Worker, approver: Approver | None) -> None:
        self._gate, self._worker, self._approver = gate, worker, approver
        self._timeout = ask_timeout()
        self._paused: dict[str, _Paused] = {}
        self._listing = [
            types.Tool(
                name=name,
                description=tool.description,
                input_schema=tool.parameters,
                annotations=types.ToolAnnotations(read_only_hint=name in READ_ONLY),
            )
            for name, tool in gate.tools.items()
        ]

    async def speak(self) -> None:
        server: Server[Any] = Server(
            "harness",
            version=__version__,
            instructions=f"Tools for the project in {self._gate.workspace.cwd}. Its rules decide every call.",
            on_list_tools=self._list,
            on_call_tool=self._call,
        )
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    async def _list(self, _context: Context, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=self._listing)

    async def _call(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        name, arguments = params.name, params.arguments or {}
        job = self._resume(params) if params.request_state else self._start(name, arguments, _can_ask(context))
        if job is None:
            return _result("No such question is open for this call. Make the call again.", ok=False)
        try:
            while isinstance(message := await job.messages.get(), _Ask):
                form = _form(message.question)
                if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    state = secrets.token_urlsafe()
                    self._paused[state] = _Paused(name, arguments, job, message)
                    return types.InputRequiredResult(
                        input_requests={"approval": types.ElicitRequest(params=form)}, request_state=state
                    )
                reply = None
                with suppress(MCPError, TimeoutError, ValueError):
                    asking = context.session.elicit_form(form.message, form.requested_schema, context.request_id)
                    reply = await asyncio.wait_for(asking, self._timeout)
                message.answer.set_result(_answer(reply, message.question))
        except BaseException:  # the client cancelled, or left
            self._worker.cancel(job)
            raise
        if isinstance(message, ToolResult):
            return _result(message.text, message.ok)
        return _result(self._gate.redact(str(message)), ok=False)

    def _start(self, name: str, arguments: Json, can_ask: bool, answered: _Ask | None = None) -> Job:
        def work(post: Callable[[object], None]) -> ToolResult:
            def ask_client(question: Question) -> Answer:
                if answered and answered.question == question:
                    return answered.answer.result()
                post(ask := _Ask(question))
                with suppress(TimeoutError):
                    return ask.answer.result(self._timeout)
                return Answer("no", by="nobody")

            self._gate.consent.approver = self._approver or (ask_client if can_ask else None)
            return self._gate.call(name, arguments)

        # A client may never come back with an answer. A call that has not begun makes way, and starts over if it does.
        for paused in self._paused.values():
            if paused.ask.question.tool == paused.name:
                self._worker.cancel(paused.job)
        return self._worker.submit(Job(work))

    def _resume(self, params: types.CallToolRequestParams) -> Job | None:
        paused = self._paused.get(params.request_state or "")
        if not paused or (paused.name, paused.arguments) != (params.name, params.arguments or {}):
            return None
        del self._paused[params.request_state or ""]
        reply = (params.input_responses or {}).get("approval")
        paused.ask.answer.set_result(_answer(reply, paused.ask.question))
        return self._start(paused.name, paused.arguments, True, paused.ask) if paused.job.cancelled else paused.job


def _can_ask(context: Context) -> bool:
    capabilities = context.session.client_capabilities
    elicitation = capabilities.elicitation if capabilities else None
    return elicitation is not None and (elicitation.form is not None or elicitation.url is None)


def _form(question: Question) -> types.ElicitRequestFormParams:
    message = (
        f"Allow {question.tool}?\n\n{question.input}\n\nIt asks because: {question.verdict.reason}\n\n{question.diff}"
    )
    scope = {
        "type": "string",
        "title": "Allow",
        "description": printable(f"The longer choices allow {', '.join(question.patterns)}."),
        "enum": ["once", "conversation", "always"],
        "default": "once",
    }
    schema = {"type": "object", "properties": {"scope": scope} if question.patterns else {}}
    return types.ElicitRequestFormParams(message=printable(message.rstrip()), requested_schema=schema)


def _answer(reply: object, question: Question) -> Answer:
    if not isinstance(reply, types.ElicitResult):
        return Answer("no", by="nobody")
    if reply.action != "accept":
        return Answer("no")
    scope = (reply.content or {}).get("scope") if question.patterns else None
    return Answer("always" if scope == "always" else "conversation" if scope == "conversation" else "once")


def _result(text: str, ok: bool) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=not ok)
