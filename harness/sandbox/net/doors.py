"""The doors from the commands' loopback to the outside: the proxy, and forwarded ports of the host."""

import socket
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from errno import EACCES, EADDRINUSE
from functools import partial

from harness.sandbox.backend import Backend
from harness.sandbox.files import read_regular

_CONNECTION_LIMIT = 256
_LISTENING = "0A"

Judge = Callable[[int, str, int], bool]  # the client's port, then the host and port that it wants


class Doors:
    def __init__(self, backend: Backend, may_reach: Judge) -> None:
        self._backend = backend
        self._may_reach = may_reach
        self._room = threading.Semaphore(_CONNECTION_LIMIT)
        self._forwards: dict[int, socket.socket] = {}
        proxy = self._listen(0, self._proxy)
        assert proxy
        self._door = proxy
        self.proxy_port: int = proxy.getsockname()[1]

    def forward(self, ports: Collection[int]) -> None:
        """A port that the host does not use is left free, for a command's own server."""
        wanted = set(filter(is_in_use, ports))
        for port in self._forwards.keys() - wanted:
            _shut(self._forwards.pop(port))
        for port in wanted - self._forwards.keys():
            with suppress(OSError):  # a command's server has it
                if listener := self._listen(port, partial(self._forward, port)):
                    self._forwards[port] = listener

    def close(self) -> None:
        self.forward(())
        _shut(self._door)

    def _listen(self, port: int, handle: Callable[[socket.socket, int], None]) -> socket.socket | None:
        if listener := self._backend.listen(port):
            threading.Thread(target=self._accept, args=(listener, handle), daemon=True).start()
        return listener

    def _accept(self, listener: socket.socket, handle: Callable[[socket.socket, int], None]) -> None:
        def serve(client: socket.socket, client_port: int) -> None:
            try:
                with client, suppress(OSError):
                    handle(client, client_port)
            finally:
                self._room.release()

        with suppress(OSError):
            while True:
                client, address = listener.accept()
                self._room.acquire()
                threading.Thread(target=serve, args=(client, address[1]), daemon=True).start()

    def _proxy(self, client: socket.socket, client_port: int) -> None:
        from harness.sandbox.net.proxy import serve

        serve(client, partial(self._may_reach, client_port))

    def _forward(self, port: int, client: socket.socket, client_port: int) -> None:
        from harness.sandbox.net.proxy import join

        if self._may_reach(client_port, "localhost", port):
            try:
                upstream = socket.create_connection(("127.0.0.1", port))
            except ConnectionRefusedError:
                upstream = socket.create_connection(("::1", port))
            join(client, upstream)


def host_ports() -> list[int]:
    """Those at which programs of the host listen."""
    rows = (line.split() for name in ("tcp", "tcp6") for line in read_regular(f"/proc/net/{name}").splitlines()[1:])
    return [int(row[1].rpartition(":")[2], 16) for row in rows if row[3:4] == [_LISTENING]]


def is_in_use(port: int) -> bool:
    """Whether a program of the host's may be listening on `port`. It is not disturbed by a connection."""
    for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        try:
            with socket.socket(family) as trial:
                trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                trial.bind((address, port))
        except OSError as error:
            if error.errno in (EADDRINUSE, EACCES):
                return True
    return False


def _shut(listener: socket.socket) -> None:
    with listener, suppress(OSError):
        listener.shutdown(socket.SHUT_RDWR)  # wakes the thread that waits in accept
