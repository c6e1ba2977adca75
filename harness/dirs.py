"""Where harness keeps its own files: the XDG directories, on every system. Nothing here creates them."""

import os
from pathlib import Path


def _xdg(variable: str, default: str) -> Path:
    base = os.environ.get(variable, "")
    return (Path(base) if os.path.isabs(base) else Path.home() / default) / "harness"


def config_dir() -> Path:
    """The user's own agent.toml."""
    return _xdg("XDG_CONFIG_HOME", ".config")


def state_dir() -> Path:
    """Sessions, checkpoints, trust and saved answers."""
    return _xdg("XDG_STATE_HOME", ".local/state")


def data_dir() -> Path:
    """Programs that `harness setup` installed."""
    return _xdg("XDG_DATA_HOME", ".local/share")


def cache_dir() -> Path:
    """Whatever can be made again: downloads, and each workspace's private home."""
    return _xdg("XDG_CACHE_HOME", ".cache")


def private(directory: Path) -> Path:
    """Create `directory`, readable by the user alone."""
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        cure = "Point HOME, or XDG_STATE_HOME and XDG_CACHE_HOME, at a directory that you can write to"
        raise type(error)(f"Cannot make {directory}: {error.strerror}. {cure}.") from None
    return directory
