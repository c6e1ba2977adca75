"""The agent as a model behind OpenAI's chat API."""

import asyncio
import hmac
import json
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from harness.errors import UsageError
from harness.events import End, Event, Json, Thinking
from harness.model.address import is_loopback
from harness.serve.chats import Chats, Turn, parse_turns
from harness.serve.narration import summary
from harness.serve.reply import DONE, EVENT_STREAM, MODEL, Reply, server_event
from harness.serve.side_requests import side_answer
from harness.serve.worker import Job, Worker

BODY_LIMIT = 32 * 2**20
KEEP_ALIVE_SECONDS = 10  # a CPU can read a prompt for longer than clients and proxies wait in silence
TASK_HEADER = "X-OpenWebUI-Task"
# Docker Desktop and Podman bring a container's requests to loopback under these names.
CONTAINER_NAMES = ("host.docker.internal", "host.containers.internal")


def listen(address: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    except OSError as error:
        raise UsageError(f"Cannot listen on {address}, port {port}: {error}. Change --port or --bind.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    address, port, *_ = listener.getsockname()
    return f"http://{f'[{address}]' if ':' in address else address}:{port}/v1"


def serve_http(listener: socket.socket, key: str, chats: Chats) -> None:
    worker = Worker()
    api = _Api(worker, chats, key, local=is_loopback(url_of(listener)))
    routes = [Route("/v1/models", api.models), Route("/v1/models/{name}", api.models)]
    routes.append(Route("/v1/chat/completions", api.complete, methods=["POST"]))
    app = Starlette(routes=routes, exception_handlers={HTTPException: _refusal, ClientDisconnect: _refusal})
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off", ws="none", proxy_headers=False))
    worker.serve(lambda: server.serve([listener]))


def _error(message: str, kind: str = "invalid_request_error") -> Json:
    return {"error": {"message": message, "type": kind}}


def _refusal(_request: Request, error: Exception) -> Response:
    return JSONResponse(_error(getattr(error, "detail", "")), getattr(error, "status_code", 400))


class _Api:
    def __init__(self, worker: Worker, chats: Chats, key: str, local: bool) -> None:
        self._worker, self._chats, self._key, self._local = worker, chats, key, local
        self._watchers: set[asyncio.Task[None]] = set()

    async def models(self, request: Request) -> Response:
        self._admit(request)
        model = {"id": MODEL, "object": "model", "created": 0, "owned_by": "harness"}
        return JSONResponse(model if request.path_params else {"object": "list", "data": [model]})

    async def complete(self, request: Request) -> Response:
        self._admit(request)
        body = await _read_json(request)
        try:
            turns = parse_turns(body.get("messages"))
        except UsageError as error:
            raise HTTPException(400, str(error)) from None
        reply = Reply(stream=bool(body.get("stream")))
        marked = request.headers.get(TASK_HEADER, "").strip() not in ("", "{{TASK}}")
        if (text := side_answer(turns, marked)) is not None:
            if reply.stream:
                return Response(reply.chunk(role="assistant", content=text) + reply.last(), media_type=EVENT_STREAM)
            return JSONResponse(reply.whole(text))
        queued = self._worker.busy
        job = self._worker.submit(Job(lambda post: self._work(turns, reply, post)))
        watcher = asyncio.create_task(self._cancel_on_leaving(request, job))  # it ends with the response
        self._watchers.add(watcher)
        watcher.add_done_callback(self._watchers.discard)
        if reply.stream:
            options = body.get("stream_options")
            usage = isinstance(options, dict) and bool(options.get("include_usage"))
            chunks = self._chunks(job, reply, queued, usage)
            return StreamingResponse(chunks, media_type=EVENT_STREAM, headers={"Cache-Control": "no-cache"})
        outcome = await job.messages.get()
        if failure := _failure(outcome):
            # A client that tried again would repeat whatever the task has already done.
            return JSONResponse(failure, 502, headers={"x-should-retry": "false"})
        return JSONResponse(reply.whole(reply.content))

    def _admit(self, request: Request) -> None:
        """A web page can send requests to loopback, under its own name too; these checks back up the key."""
        host, origin = f"http://{request.headers.get('host', '')}", request.headers.get("origin")
        try:
            known_host = not self._local or is_loopback(host) or urlsplit(host).hostname in CONTAINER_NAMES
            known_origin = origin is None or is_loopback(origin)
        except ValueError:
            known_host = known_origin = False
        if not (known_host and known_origin):
            raise HTTPException(403, "Requests from other web sites, or under another host name, are refused.")
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(key.strip().encode(), self._key.encode()):
            raise HTTPException(401, "Send the key as a bearer token: HARNESS_API_KEY, or the one printed at start.")

    def _work(self, turns: list[Turn], reply: Reply, post: Callable[[object], None]) -> End:
        def listener(event: Event) -> None:
            piece = reply.narrator.tell(event)
            if reply.stream and piece:
                post(reply.chunk(content=piece))
            elif reply.stream and isinstance(event, Thinking):
                post(reply.chunk(reasoning_content=reply.narrator.think(event.text)))

        end, session_id = self._chats.run(turns, listener)
        reply.end = end
        self._chats.remember([*turns, Turn("assistant", reply.content)], session_id)
        return end

    async def _cancel_on_leaving(self, request: Request, job: Job) -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        self._worker.cancel(job)

    async def _chunks(self, job: Job, reply: Reply, queued: bool, usage: bool) -> AsyncIterator[str]:
        yield reply.chunk(role="assistant", content="")
        if queued:
            yield reply.chunk(reasoning_content="Waiting for an earlier task to end.\n")
        while True:
            message: object = ": working\n\n"
            with suppress(TimeoutError):
                message = await asyncio.wait_for(job.messages.get(), KEEP_ALIVE_SECONDS)
            if not isinstance(message, str):
                break
            yield message
        failure = _failure(message)
        yield server_event(failure) + DONE if failure else reply.last(usage)


async def _read_json(request: Request) -> Json:
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > BODY_LIMIT:
            raise HTTPException(413, f"The request is over {BODY_LIMIT >> 20} MiB. Start a new chat.")
    with suppress(ValueError, RecursionError):
        if isinstance(body := json.loads(data), dict):
            return body
    raise HTTPException(400, "The request's body must be a JSON object.")


def _failure(outcome: object) -> Json | None:
    if isinstance(outcome, End):
        return _error(outcome.error + summary(outcome), "server_error") if outcome.status == "error" else None
    return _error(str(outcome), "server_error")
