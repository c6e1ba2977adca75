"""A project's toolchain file can point rustup at programs of its own, which even `cargo --version` then runs."""

import os
import re
from dataclasses import replace
from pathlib import Path

from harness.effects import Edit, Effect, Run
from harness.shell.syntax import known

_PROXIES = ("cargo", "rustc", "rustfmt", "rustup")
_FILES = ("rust-toolchain", "rust-toolchain.toml")


def distrust_own_toolchains(effects: list[Effect]) -> list[Effect]:
    """`effects` with no Rust command left harmless if such a file is there, or if the line writes one."""

    def is_steered(run: Run) -> bool:
        if not run.harmless or os.path.basename(run.argv[0]) not in _PROXIES:
            return False
        edited = (os.path.basename(os.path.realpath(each.path)).lower() for each in effects if isinstance(each, Edit))
        return not known(run.cwd) or any(name in _FILES for name in edited) or _names_a_folder(run.cwd)

    return [replace(each, harmless=False) if isinstance(each, Run) and is_steered(each) else each for each in effects]


def may_download_toolchain(run: Run) -> bool:
    """rustup first installs the one that such a file names."""
    return os.path.basename(run.argv[0]) in _PROXIES and bool(_toolchain_files(run.cwd))


def _toolchain_files(cwd: str) -> list[Path]:
    start = Path(os.path.realpath(cwd))
    return [folder / name for folder in (start, *start.parents) for name in _FILES if os.path.lexists(folder / name)]


def _names_a_folder(cwd: str) -> bool:
    files = _toolchain_files(cwd)
    try:
        texts = [None if file.is_symlink() or not file.is_file() else file.read_bytes() for file in files]
    except OSError:
        return True
    # A path holds a slash, which TOML can also spell as an escape.
    return any(text is None or re.search(rb"[/\\]", re.sub(rb"(?m)^\s*#.*", b"", text)) for text in texts)
