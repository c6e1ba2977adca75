"""Keeps code away from models that a local Ollama would forward to another machine."""

import re
from urllib.parse import urlsplit

from harness.config.schema import ModelSettings
from harness.errors import UsageError
from harness.events import Json


def is_cloud(name: str, *descriptions: Json) -> bool:
    """By its name, or by what the server says of it, since any name can be an alias."""
    named = re.search(r":(.*-)?\s*cloud$", name.strip(), re.IGNORECASE)
    return bool(named) or any(entry.get("remote_host") or entry.get("remote_model") for entry in descriptions)


def refuse_cloud(settings: ModelSettings, url: str, name: str, *descriptions: Json) -> None:
    hosted = f".{urlsplit(url).hostname}".rstrip(".").endswith(".ollama.com")
    if (hosted or is_cloud(name, *descriptions)) and not settings.allow_cloud:
        raise UsageError(
            f"{name} is a cloud model, so your code would leave this machine. Choose a local model, "
            "or set model.allow_cloud = true in your own agent.toml (not the repository's)."
        )


def entries_named(name: str, tags: Json) -> list[Json]:
    """The entries of Ollama's model list that `name` refers to."""
    spellings = {name.lower(), f"{name.lower()}:latest"}
    return [entry for entry in tags.get("models") or () if str(entry.get("name")).lower() in spellings]
