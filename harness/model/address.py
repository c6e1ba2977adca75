"""Where the model server is."""

import os
from ipaddress import ip_address
from urllib.parse import urlsplit

from harness.config.schema import ModelSettings
from harness.errors import UsageError

DEFAULT_PORTS = {"ollama": 11434, "openai": 8080}


def server_url(settings: ModelSettings) -> str:
    """The server's root, without a final `/v1`. It takes the short forms that Ollama takes: `box`, `:9`, `::1`."""
    given = (settings.host or os.environ.get("OLLAMA_HOST", "")).strip().strip("\"'").strip()
    scheme, _, rest = given.rpartition("://")
    if rest.count(":") > 1 and "[" not in rest and "@" not in rest:
        rest = f"[{rest}]"
    try:
        parts = urlsplit(f"{scheme or 'http'}://{rest}")
        port = parts.port or (None if scheme else DEFAULT_PORTS[settings.api])
        host = (parts.hostname or "127.0.0.1").encode("idna").decode() if not given.isascii() else parts.hostname
        if parts.scheme not in ("http", "https") or parts.query or len(given.split()) > 1 or not parts.path.isascii():
            raise ValueError
    except ValueError:
        raise UsageError(
            f"{given!r} is not a server's address. Give --host, model.host or OLLAMA_HOST as in http://127.0.0.1:11434."
        ) from None
    if parts.username or parts.password:
        raise UsageError("The server's address holds a password. Put a key in OLLAMA_API_KEY or OPENAI_API_KEY.")
    # A server is told to listen on every address with these; a client reaches it on loopback.
    host = {None: "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host) or ""
    authority = (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
    return f"{parts.scheme}://{authority}{parts.path.rstrip('/').removesuffix('/v1')}"


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
