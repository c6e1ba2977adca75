"""The calls that put a model into Ollama, with the SDK's failures turned into cause and cure."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import httpx

from harness.errors import HarnessError
from harness.model.setup.user import User

if TYPE_CHECKING:
    import ollama

# Converting a large model sends nothing for minutes.
TIMEOUT = httpx.Timeout(1800, connect=10)
_NO_ROUTE = re.compile(r"^pull model manifest: (?!file does not exist|412|.*not found)", re.DOTALL)


class LibraryUnreachable(HarnessError):
    pass


def user_store() -> Path:
    """Where a server that this user started keeps its models."""
    return Path(os.environ.get("OLLAMA_MODELS") or Path.home() / ".ollama/models")


@contextmanager
def ollama_client(url: str, doing: str) -> Iterator["ollama.Client"]:
    # The SDK builds a client from the environment as it is imported, and fails on a SOCKS proxy or an odd
    # OLLAMA_HOST. It would also send the key for ollama.com to any server.
    names = [name for name in os.environ if name.startswith("OLLAMA_") or name.lower().endswith("_proxy")]
    hidden = {name: os.environ.pop(name) for name in names}
    try:
        import ollama

        client = ollama.Client(url, trust_env=False, timeout=TIMEOUT)
    finally:
        os.environ.update(hidden)
    try:
        with client:
            yield client
    except ollama.ResponseError as error:
        raise _explain(doing, " ".join(str(error.error).split())) from None
    except (httpx.HTTPError, ConnectionError):
        raise HarnessError(
            f"Could not {doing}: Ollama at {url} stopped answering. Run `harness setup` again."
        ) from None


def _explain(doing: str, cause: str) -> HarnessError:
    if _NO_ROUTE.match(cause):
        return LibraryUnreachable(
            f"Could not {doing}: Ollama's library is out of reach ({cause}). Check the network, "
            "or import a model from disk with `harness setup --import PATH`."
        )
    cures = {
        "no space left|quota exceeded": "Free disk space, or point OLLAMA_MODELS at a larger disk, and try again.",
        "manifest: (file does not exist|.*not found)|invalid model name": "Check the model's name.",
        "newer version": "Update Ollama, or choose another model with --model.",
        "exceeds file size|^(unexpected )?EOF": "A file is cut short. Copy it again, or run `git lfs pull` beside it.",
        "unsupported architecture": "Import a GGUF file of this model instead.",
        "max retries|digest mismatch": "Run `harness setup` again: the download goes on where it stopped.",
    }
    cure = next((cure for sign, cure in cures.items() if re.search(sign, cause)), "Ollama's log may say more.")
    return HarnessError(f"Could not {doing}: {cause.rstrip('.')}. {cure}")


def follow(steps: Iterable["ollama.ProgressResponse"], label: str, user: User) -> None:
    """Show the progress of a pull or an import, and make sure that it ended."""
    status = None
    for step in steps:
        status = step.status
        if step.total and step.total > 10**6:  # not the template and the licence
            user.progress(label, step.completed or 0, step.total)
    if status != "success":
        raise ConnectionError


def pull(url: str, name: str, user: User) -> None:
    with ollama_client(url, f"download {name}") as client:
        follow(client.pull(name, stream=True), f"Downloading {name}", user)
