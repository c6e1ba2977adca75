"""Chooses among the models that a server already has."""

from harness.config.schema import ModelSettings
from harness.errors import HarnessError
from harness.events import Json
from harness.machine import memory_bytes
from harness.model.address import is_loopback
from harness.model.cloud import is_cloud
from harness.model.server import Server

WEIGHTS_SHARE = 0.7  # of memory; the rest is for the context and the user's own programs


def best_installed(settings: ModelSettings) -> str | None:
    """The largest local chat model that fits in memory, preferring those that can call tools."""
    server = Server(settings)
    if settings.api == "openai":
        names = (str(entry["id"]) for entry in server.look_up("/v1/models").get("data") or ())
        return next((name for name in names if "embed" not in name.lower() and not is_cloud(name)), None)
    room = WEIGHTS_SHARE * memory_bytes() if is_loopback(server.url) else float("inf")

    def preference(entry: Json) -> tuple[bool, int, str]:
        size = entry.get("size") or 0
        return size > room, size if size > room else -size, entry["name"]

    local = [entry for entry in server.look_up("/api/tags").get("models") or () if not is_cloud(entry["name"], entry)]
    fallback = None
    for entry in sorted(local, key=preference):
        if fallback and preference(entry)[0]:
            break
        capabilities = entry.get("capabilities") or _capabilities(server, entry["name"])
        if "tools" in capabilities and "completion" in capabilities:
            return str(entry["name"])
        if "completion" in capabilities:
            fallback = fallback or str(entry["name"])
    return fallback


def _capabilities(server: Server, name: str) -> list[str]:
    try:
        return server.look_up("/api/show", {"model": name}).get("capabilities") or ["completion"]
    except HarnessError:  # one damaged model must not hide the others
        return []
