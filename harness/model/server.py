"""JSON over HTTP to a model server.

It is built on http.client, which loads in a tenth of the time of httpx, and which neither reads proxy variables nor
follows redirects: a prompt goes to the address that the user named, and nowhere else.
"""

import json
import os
import re
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from selectors import EVENT_READ, DefaultSelector
from socket import socket
from typing import TypeVar
from urllib.parse import urlsplit

from harness.config.schema import ModelSettings
from harness.errors import HarnessError, UsageError
from harness.events import Json
from harness.model import errors
from harness.model.address import server_url
from harness.text import clip

T = TypeVar("T")
CONNECT_SECONDS = 5
LOOKUP_SECONDS = 30
SILENCE_SECONDS = 1200  # a CPU can take many minutes to read a full window, and sends nothing meanwhile
RETRY_PAUSES = (0.25, 1.0, 3.0)
KEY_VARIABLES = {"ollama": "OLLAMA_API_KEY", "openai": "OPENAI_API_KEY"}

# What a server's complaint means, and its cure. The first match wins.
_FAULTS: tuple[tuple[str, type[HarnessError], str], ...] = (
    (r"pars\w+ tool call|xml syntax error|failed to parse (input|tool)|invalid character", errors.MalformedCall, ""),
    (r"not support tools|--jinja|enable-auto-tool-choice", errors.ToolsUnsupported, 'Set model.protocol = "text".'),
    (r"not support think", UsageError, "Remove model.think from agent.toml."),
    (r"more system memory|out of memory", errors.OutOfMemory, "Lower model.context, or choose a smaller model."),
    (r"(exceed|maximum|longer|greater|overflow).*context|context.*exceed", errors.Overflow, "Raise model.context."),
    (r"model.*(not found|not exist)", errors.ModelMissing, "Run `harness setup`, or name another with --model."),
    (r"invalid model name", UsageError, "Check --model or model.name."),
)


class Server:
    def __init__(self, settings: ModelSettings) -> None:
        self.url = server_url(settings)
        self._parts = urlsplit(self.url)
        self._key_variable = KEY_VARIABLES[settings.api]
        self._headers = {"Content-Type": "application/json"}
        key = os.environ.get(self._key_variable, "").strip()
        # Ollama's key is for its hosted service or a proxy in front of it, so it never travels in the clear.
        if key and (settings.api == "openai" or self._parts.scheme == "https"):
            if not (key.isascii() and key.isprintable()):
                raise UsageError(f"{self._key_variable} holds a character that no key has. Set it again.")
            self._headers["Authorization"] = f"Bearer {key}"

    def look_up(self, path: str, body: Json | None = None) -> Json:
        text = json.dumps(body) if body else None
        return retrying(lambda: self.decode(b"".join(self.lines(path, text, LOOKUP_SECONDS))), errors.Transient)

    def probe(self, path: str, seconds: float = LOOKUP_SECONDS) -> Json:
        """A page that only some servers have; empty if this one has not."""
        try:
            return self.decode(b"".join(self.lines(path, None, seconds)))
        except HarnessError:
            return {}

    def lines(
        self,
        path: str,
        body: str | None,
        silence: float = SILENCE_SECONDS,
        deadline: float | None = None,
        on_quiet: Callable[[], None] = lambda: None,
    ) -> Generator[bytes, None, None]:
        """The response as it arrives. Closing the iterator hangs up, which stops the model."""

        def patience() -> float:
            if deadline is None:
                return silence
            if (left := deadline - time.monotonic()) <= 0:
                raise errors.OutOfTime("The time limit was reached.")
            return min(silence, left)

        with closing(self._connect()) as connection:
            sock = connection.sock
            try:
                sock.settimeout(patience())
                payload = body.encode(errors="replace") if body else None
                connection.request("POST" if body else "GET", self._parts.path + path, payload, self._headers)
                _await_response(sock, patience, on_quiet)
                with connection.getresponse() as response:
                    if response.status != 200:
                        raise self.fault(response.read(20_000).decode(errors="replace"), response.status)
                    yield from _split(response, lambda: sock.settimeout(patience()))
            except TimeoutError:
                patience()
                raise HarnessError(f"The server at {self.url} sent nothing for {silence:.0f} s. Restart it.") from None
            except (OSError, HTTPException):
                raise self._broke_off() from None

    def decode(self, data: bytes) -> Json:
        """One JSON object. Raises what it reports, if that is an error."""
        try:
            page = json.loads(data)
        except ValueError:
            if data.lstrip().startswith(b"{"):
                raise self._broke_off() from None
            page = None
        if not isinstance(page, dict):
            raise self._foreign()
        if page.get("error"):
            raise self.fault(json.dumps(page), 500)
        return page

    def fault(self, body: str, status: int) -> HarnessError:
        said = _complaint(body)
        opening = f"The server at {self.url} said: {said or status}."
        if status in (401, 403):
            return HarnessError(f"{opening} Check the key in {self._key_variable}.")
        for pattern, kind, cure in _FAULTS:
            if re.search(pattern, said, re.IGNORECASE):
                return kind(said if kind is errors.MalformedCall else f"{opening} {cure}")
        if status in (408, 429) or status >= 500:
            return errors.Transient(f"{opening} Try again later, or see the server's log.")
        return HarnessError(f"{opening} Check --host, --api and --model.")

    @contextmanager
    def expecting_its_api(self) -> Iterator[None]:
        """Around code that picks the server's JSON apart, which fails like this on JSON of another shape."""
        try:
            yield
        except (AttributeError, KeyError, TypeError, ValueError):
            raise self._foreign() from None

    def _broke_off(self) -> HarnessError:
        return errors.Transient(f"The server at {self.url} broke off its reply. See its log, and restart it.")

    def _foreign(self) -> HarnessError:
        return HarnessError(f"What answers at {self.url} is not a model server of this kind. Check --host and --api.")

    def _connect(self) -> HTTPConnection:
        kind = HTTPSConnection if self._parts.scheme == "https" else HTTPConnection
        try:
            connection = kind(self._parts.netloc, timeout=CONNECT_SECONDS)
            connection.connect()
        except (OSError, HTTPException, UnicodeError) as error:
            raise errors.ServerDown(
                f"No model server answers at {self.url} ({getattr(error, 'strerror', None) or error}). "
                "Start it, check --host, or run `harness setup`."
            ) from None
        return connection


def retrying(attempt: Callable[[], T], *faults: type[HarnessError], on_first: Callable[[], None] = lambda: None) -> T:
    for number, pause in enumerate(RETRY_PAUSES):
        try:
            return attempt()
        except faults:
            if not number:
                on_first()
            time.sleep(pause)
    return attempt()


def _await_response(sock: socket, patience: Callable[[], float], on_quiet: Callable[[], None]) -> None:
    end = time.monotonic() + patience()
    with DefaultSelector() as selector:
        selector.register(sock, EVENT_READ)
        while not selector.select(min(0.5, patience())):
            if time.monotonic() > end:
                raise TimeoutError
            on_quiet()


def _split(response: HTTPResponse, before_read: Callable[[], None]) -> Iterator[bytes]:
    """Not `readline`, which takes a connection that broke for a body that ended."""
    rest = bytearray()
    while not response.isclosed():
        before_read()
        if not (data := response.read1(1 << 16)):
            break
        *lines, unfinished = data.split(b"\n")
        for line in lines:
            yield bytes(rest) + line
            rest.clear()
        rest += unfinished
    if response.length:
        raise HTTPException
    yield bytes(rest)


def _complaint(body: str) -> str:
    """The message in an error body, on one line. Servers nest it, and some pass on another's as a string."""
    said: object = body
    try:
        while isinstance(page := json.loads(said) if isinstance(said, str) else said, dict):
            said = page.get("error") or page.get("message") or page.get("detail") or ""
    except ValueError:
        pass
    return " ".join(clip(str(said), 400).split()).rstrip(".")
