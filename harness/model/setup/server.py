"""Finding an Ollama server, and starting one on loopback."""

import os
import subprocess
import time
from pathlib import Path

import httpx

from harness.config.schema import ModelSettings
from harness.dirs import private, state_dir
from harness.errors import HarnessError
from harness.model.address import server_url

CONTAINER_MARKS = ("/.dockerenv", "/run/.containerenv")
HOST_MACHINE_URLS = ("http://host.docker.internal:11434", "http://host.containers.internal:11434")
START_SECONDS = 60


def server_version(url: str, timeout: float = 5) -> str | None:
    """None unless Ollama answers at `url`."""
    try:
        return str(httpx.get(f"{url}/api/version", timeout=timeout, trust_env=False).json()["version"])
    except (httpx.HTTPError, ValueError, LookupError, TypeError):
        return None


def in_container() -> bool:
    return any(map(os.path.exists, CONTAINER_MARKS))


def host_machine_server() -> str | None:
    return next((url for url in HOST_MACHINE_URLS if server_version(url, timeout=1)), None)


def log_file() -> Path:
    return state_dir() / "ollama.log"


def pid_file() -> Path:
    return state_dir() / "ollama.pid"


def started_before() -> bool:
    """Whether the server on the default address is ours to start, as after a reboot."""
    return pid_file().exists()


def start_server(program: str) -> int:
    """Start a server that outlives this process, wait until it answers, and return its process id."""
    url = server_url(ModelSettings())
    env = {name: value for name, value in os.environ.items() if name not in ("OLLAMA_ORIGINS", "HARNESS_API_KEY")}
    env |= {"OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1"}
    private(state_dir())
    with log_file().open("wb") as log:
        server = subprocess.Popen(
            [program, "serve"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            env=env,
            start_new_session=True,
        )
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        ended = server.poll() is not None
        if server_version(url, timeout=2):  # perhaps one that another harness started just now
            if server.poll() is None:
                pid_file().write_text(f"{server.pid}\n")
            return server.pid
        if ended:
            break
        time.sleep(0.05)
    server.kill()
    last_words = log_file().read_text(errors="replace").strip().rpartition("\n")[2] or "it gave no reason"
    raise HarnessError(
        f"Ollama did not start on {url}: {last_words}. See {log_file()}, or name a running server with --host."
    )
