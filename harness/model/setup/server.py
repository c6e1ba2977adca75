"""Finding an Ollama server, and starting one on loopback."""

import os
import subprocess
import time
from pathlib import Path

from harness.config.schema import ModelSettings
from harness.dirs import private, state_dir
from harness.errors import HarnessError
from harness.model.address import server_url
from harness.model.server import Server

HOST_MACHINE_URLS = ("http://host.docker.internal:11434", "http://host.containers.internal:11434")
START_SECONDS = 60


def _answers(url: str) -> bool:
    return "version" in Server(ModelSettings(host=url)).probe("/api/version")


def host_machine_server() -> str | None:
    return next(filter(_answers, HOST_MACHINE_URLS), None)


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
        if _answers(url):  # perhaps one that another harness started just now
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
