"""The optional parts of an installation."""

from importlib.util import find_spec

_MODULES = {"mcp": ("mcp",), "serve": ("starlette", "uvicorn"), "web": ("bs4", "markdownify")}


def missing_extra(extra: str) -> str:
    """What to tell the user if `extra` is not installed."""
    if all(map(find_spec, _MODULES[extra])):
        return ""
    return f"This needs harness's `{extra}` extra. In its checkout: pip install '.[{extra}]'"
