"""One MCP server, through the official SDK, whose event loop runs on a thread of its own."""

import logging
import os
import tempfile
from collections.abc import AsyncIterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

import anyio
import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError
from mcp_types import CONNECTION_CLOSED

from harness.errors import ToolError
from harness.events import Json


class Command(NamedTuple):
    argv: list[str]
    env: dict[str, str]
    cwd: Path


class Endpoint(NamedTuple):
    url: str
    headers: dict[str, str]


START_TIMEOUT = 30.0
CALL_TIMEOUT = 120.0
_MOST_PAGES = 100

# With no handler, each stray line from a server would be printed with a traceback.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class Connection:
    def __init__(self, name: str, address: Endpoint | Command) -> None:
        self.name = name
        self.is_lost = False
        self._address = address
        self._ready: Future[tuple[Client, list[Any]]] = Future()
        self._status = 0  # of the last HTTP response, which the SDK's errors leave out
        with ExitStack() as stack:
            self._log = stack.enter_context(tempfile.TemporaryFile("a+"))
            self._portal = stack.enter_context(start_blocking_portal())
            self._held = self._portal.start_task_soon(self._hold)
            stack.callback(self._held.cancel)
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._resources.close()

    def listed_tools(self) -> list[Any]:
        return self._outcome(self._ready, START_TIMEOUT, self._held)[1]  # type: ignore[no-any-return]

    def call(self, tool: str, arguments: Json) -> Any:
        client, _ = self._outcome(self._ready, START_TIMEOUT, self._held)
        pending = self._portal.start_task_soon(client.call_tool, tool, arguments)
        return self._outcome(pending, CALL_TIMEOUT, pending)

    def _outcome(self, future: Future[Any], timeout: float, task: Future[Any]) -> Any:
        """Waits for `future`, unless the server goes first. If it does not come, `task` is called off."""
        try:
            wait([future, self._held], timeout, "FIRST_COMPLETED")
            if not (future.done() or self._held.done()):
                raise TimeoutError(f"it did not answer within {timeout:g} s")
            return (self._held if self._held.done() else future).result()
        except BaseException as error:
            task.cancel()
            if not isinstance(error, Exception):
                raise
            self.is_lost = self._held.done() or (isinstance(error, MCPError) and error.code == CONNECTION_CLOSED)
            raise ToolError(f"The MCP server {self.name} failed: {self._describe(error)}.") from None

    def _describe(self, error: BaseException) -> str:
        if self._status in (401, 403):
            return f"it answered HTTP {self._status}. Check the token that mcp.{self.name}.token_env names"
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        size = os.fstat(self._log.fileno()).st_size
        # Whole lines only, so that no secret is cut in two before it is blanked.
        tail = os.pread(self._log.fileno(), 2000, max(0, size - 2000)).decode(errors="replace")
        lines = [line.strip() for line in tail.split("\n")[size > 2000 :] if line.strip()]
        return (str(error).rstrip(".") or type(error).__name__) + (f" (its last words: {lines[-1]})" if lines else "")

    async def _hold(self) -> None:
        async with self._transport() as transport, Client(transport, validate_tool_results=False) as client:
            tools, cursor = [], None
            for _ in range(_MOST_PAGES):
                page = await client.list_tools(cursor=cursor)
                tools += page.tools
                if not (cursor := page.next_cursor):
                    break
            self._ready.set_result((client, tools))
            await anyio.sleep_forever()

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        async def note_status(response: httpx2.Response) -> None:
            self._status = response.status_code

        if isinstance(self._address, Endpoint):
            async with httpx2.AsyncClient(
                headers=self._address.headers,
                trust_env=False,  # Proxy variables must not capture a local server's traffic.
                timeout=httpx2.Timeout(START_TIMEOUT, read=None),
                event_hooks={"response": [note_status]},
            ) as http:
                yield streamable_http_client(self._address.url, http_client=http, keep_open_on_network_error=True)
        else:
            argv, env, cwd = self._address
            yield stdio_client(StdioServerParameters(command=argv[0], args=argv[1:], env=env, cwd=cwd), self._log)
