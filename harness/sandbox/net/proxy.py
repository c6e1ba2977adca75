"""One connection through the filtering HTTP proxy."""

import ipaddress
import os
import re
import socket
import threading
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

from harness.sandbox.files import read_regular

_HOSTS_FILE = "/etc/hosts"
_HEAD_LIMIT = 1 << 16
_TIMEOUT = 30
_HOST = re.compile(r"[a-z0-9_]([a-z0-9_.-]{0,252})|[0-9a-f:.]{2,45}")
_ESTABLISHED = "HTTP/1.1 200 Connection established"
_HOP_HEADERS = ("proxy-", "connection:", "host:")

MayReach = Callable[[str, int], bool]


class _Refused(Exception):
    pass


class _Request(NamedTuple):
    method: str
    host: str
    port: int
    path: str
    version: str
    headers: list[str]
    rest: bytes  # what came after the head

    @property
    def is_tunnel(self) -> bool:
        return self.method == "CONNECT"

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def head_for(self, origin: str, *extra: str) -> bytes:
        """To pass on, naming the host that was judged and no other."""
        kept = [header for header in self.headers if not header.lower().startswith(_HOP_HEADERS)]
        line, host = f"{self.method} {origin}{self.path} {self.version}", self.authority.removesuffix(":80")
        return _head(line, f"Host: {host}", "Connection: close", *extra, *kept)


def serve(client: socket.socket, may_reach: MayReach) -> None:
    try:
        upstream = _open(client, may_reach)
    except _Refused as refusal:
        _answer(client, "403 Forbidden", str(refusal))
    except ValueError:
        _answer(client, "400 Bad Request", "This is the sandbox's HTTP proxy, and that is not a request for it.")
    except OSError as error:
        _answer(client, "502 Bad Gateway", f"The sandbox's proxy could not connect: {error}")
    else:
        join(client, upstream)


def join(client: socket.socket, upstream: socket.socket) -> None:
    """Copy both ways until both have finished."""
    with upstream:
        for end in (client, upstream):
            end.settimeout(None)
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        back = threading.Thread(target=_copy, args=(upstream, client), daemon=True)
        back.start()
        _copy(client, upstream)
        back.join()


def _open(client: socket.socket, may_reach: MayReach) -> socket.socket:
    request = _read_request(client)
    # Judged before any look-up, since a name can itself carry data out.
    if not may_reach(request.host, request.port):
        raise _Refused(f"The sandbox does not let commands reach {request.host}:{request.port}.")
    if parent := _users_proxy(request.host, "https" if request.is_tunnel else "http"):
        return _through(parent, client, request)
    upstream = _connect(request.host, request.port, may_reach)
    if request.is_tunnel:
        client.sendall(_head(_ESTABLISHED))
    else:
        upstream.sendall(request.head_for(""))
    upstream.sendall(request.rest)
    return upstream


def _read_request(client: socket.socket) -> _Request:
    client.settimeout(_TIMEOUT)
    (line, *headers), rest = _read_head(client)
    method, target, version = line.split(" ")
    url = urlsplit(f"//{target}" if method == "CONNECT" else target)
    host = (url.hostname or "").rstrip(".")
    if not _HOST.fullmatch(host) or not (method == "CONNECT" or url.scheme == "http"):
        raise ValueError
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    return _Request(method, host, url.port or 80, path, version, headers, rest)


def _through(parent: SplitResult, client: socket.socket, request: _Request) -> socket.socket:
    """By way of the user's own proxy."""
    upstream = socket.create_connection((parent.hostname, parent.port or 80), _TIMEOUT)
    signed = [f"Proxy-Authorization: Basic {_credentials(parent)}"] if parent.username else []
    if not request.is_tunnel:
        upstream.sendall(request.head_for(f"http://{request.authority}", *signed))
        _one_request(client, upstream, request.rest, request.headers)
        return upstream
    upstream.sendall(_head(f"CONNECT {request.authority} HTTP/1.1", f"Host: {request.authority}", *signed))
    (status, *_), early = _read_head(upstream)
    if status.split(" ")[1:2] != ["200"]:
        upstream.close()
        raise OSError(f"your proxy answered {status}")
    client.sendall(_head(_ESTABLISHED) + early)
    upstream.sendall(request.rest)
    return upstream


def _one_request(client: socket.socket, upstream: socket.socket, rest: bytes, headers: list[str]) -> None:
    """A second request on this connection would go to the user's proxy unjudged."""
    sizes = [int(header.partition(":")[2]) for header in headers if header.lower().startswith("content-length:")]
    left = max(0, min(sizes, default=0))
    while left and (chunk := rest[:left] or client.recv(min(left, _HEAD_LIMIT))):
        upstream.sendall(chunk)
        left, rest = left - len(chunk), b""
    upstream.settimeout(None)
    _copy(upstream, client)
    upstream.shutdown(socket.SHUT_RDWR)


def _connect(host: str, port: int, may_reach: MayReach) -> socket.socket:
    failure: Exception = OSError(f"{host} has no address")
    for *_, (found, *_) in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        address = ipaddress.ip_address(found)
        address = getattr(address, "ipv4_mapped", None) or address
        # Whoever owns an allowed name could point it at this machine, or at a cloud's metadata service.
        is_local = address.is_loopback or _is_this_machines(str(address))
        true_name = "localhost" if is_local else str(address) if address.is_link_local else host
        if true_name != host and not _is_users_own_name(host, str(address)) and not may_reach(true_name, port):
            failure = _Refused(f"{host} leads to {true_name}:{port}, which the sandbox does not let commands reach.")
            continue
        try:
            return socket.create_connection((str(address), port), _TIMEOUT)
        except OSError as error:
            failure = error
    raise failure


def _is_this_machines(address: str) -> bool:
    with suppress(OSError), socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as trial:
        trial.bind((address, 0))
        return True
    return False


def _is_users_own_name(host: str, address: str) -> bool:
    listed = (line.partition("#")[0].lower().split() for line in read_regular(_HOSTS_FILE).splitlines())
    return (
        host == address or host.endswith(".localhost") or any(line[:1] == [address] and host in line for line in listed)
    )


def _users_proxy(host: str, scheme: str) -> SplitResult | None:
    if not (named := os.environ.get(f"{scheme}_proxy") or os.environ.get(f"{scheme.upper()}_PROXY")):
        return None
    from urllib.request import proxy_bypass

    proxy = urlsplit(named if "://" in named else f"http://{named}")
    return None if proxy.scheme != "http" or host in ("localhost", "127.0.0.1", "::1") or proxy_bypass(host) else proxy


def _credentials(proxy: SplitResult) -> str:
    return b64encode(unquote(f"{proxy.username}:{proxy.password or ''}").encode()).decode()


def _read_head(connection: socket.socket) -> tuple[list[str], bytes]:
    data = b""
    while b"\r\n\r\n" not in data:
        if len(data) > _HEAD_LIMIT or not (chunk := connection.recv(_HEAD_LIMIT)):
            raise ValueError
        data += chunk
    head, _, rest = data.partition(b"\r\n\r\n")
    lines = head.decode("latin-1").split("\r\n")
    if any("\n" in line or "\r" in line for line in lines):
        raise ValueError
    return lines, rest


def _head(*lines: str) -> bytes:
    return "\r\n".join([*lines, "", ""]).encode("latin-1")


def _answer(client: socket.socket, status: str, text: str) -> None:
    body = f"{text}\n".encode()
    with suppress(OSError):
        client.sendall(_head(f"HTTP/1.1 {status}", f"Content-Length: {len(body)}", "Connection: close") + body)


def _copy(source: socket.socket, destination: socket.socket) -> None:
    with suppress(OSError):
        while chunk := source.recv(1 << 16):
            destination.sendall(chunk)
    with suppress(OSError):
        destination.shutdown(socket.SHUT_WR)
