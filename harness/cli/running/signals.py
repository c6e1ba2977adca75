"""How a run is stopped from outside."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def stoppable() -> Iterator[Callable[[], bool]]:
    """SIGTERM and SIGHUP act as Ctrl-C, so that everything is cleaned up. Yields whether one of them has come."""
    terminated = False

    def terminate(*_: object) -> None:
        nonlocal terminated
        terminated = True
        raise KeyboardInterrupt

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, terminate)
    # Python misses a signal that comes just before a blocking call, until the next one. So send some.
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.5, 0.5)
    try:
        yield lambda: terminated
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
