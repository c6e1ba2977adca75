"""Errands inside the keeper's namespaces, which only a process with a single thread may enter."""

import ctypes
import os
import socket
import tempfile
import warnings
from collections.abc import Callable

from harness.sandbox.backend import Unavailable

LIBC = ctypes.CDLL(None)


def socket_in(keeper: int) -> socket.socket:
    """A TCP socket of the keeper's network."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        if not inside(keeper, "net", lambda: socket.send_fds(theirs, [b"."], [socket.socket().detach()]) > 0):
            raise Unavailable("the sandbox's network could not be entered")
        [descriptor] = socket.recv_fds(ours, 1, 1)[1]
    os.set_inheritable(descriptor, False)
    return socket.socket(fileno=descriptor)


def overlay_in(keeper: int, lower: str, scratch: str) -> str | None:
    """A writable view of `lower` whose changes go to `scratch`. None where the kernel will not make one."""
    top = tempfile.mkdtemp(dir=scratch)
    for name in ("upper", "work", "merged"):
        os.mkdir(f"{top}/{name}")
    os.symlink(lower, f"{top}/lower")

    def mount() -> bool:
        os.chdir(top)  # so that no path needs quoting
        options = b"lowerdir=lower,upperdir=upper,workdir=work,userxattr"
        return bool(LIBC.mount(b"overlay", b"merged", b"overlay", ctypes.c_ulong(0), options) == 0)

    return f"{top}/merged" if inside(keeper, "mnt", mount) else None


def enter(namespace: int) -> None:
    if LIBC.setns(namespace, 0):
        raise OSError


def inside(keeper: int, namespace: str, errand: Callable[[], bool]) -> bool:
    # The child makes only system calls, so it cannot trip over another thread's lock.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        succeeded = False
        try:
            for door in [os.open(f"/proc/{keeper}/ns/{name}", os.O_RDONLY) for name in ("user", namespace)]:
                enter(door)
            succeeded = errand()
        finally:
            os._exit(not succeeded)
    return os.waitpid(child, 0)[1] == 0
