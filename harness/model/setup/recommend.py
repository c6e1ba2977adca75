"""Which model suits this machine."""

import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness.machine import granted_memory
from harness.programs import find_program

GB = 10**9
STARTER = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
STARTER_PARAMETERS = 1.7e9
RAM_SHARE = 2 / 3  # the rest is for the user's own programs


@dataclass(frozen=True)
class Choice:
    name: str
    download: float
    memory: float  # with its context


# Best first. Each calls tools natively. The largest works with 3B parameters a token, so it is quick on a CPU too.
CHOICES = (
    Choice("qwen3-coder:30b", 19 * GB, 22 * GB),
    Choice("qwen3.5:9b", 6.6 * GB, 11 * GB),
    Choice("qwen3:8b", 5.2 * GB, 7 * GB),
    Choice("granite4.1:3b", 2.1 * GB, 0),
)
MEMORY_ELSEWHERE = 8 * GB  # assumed of a server on another machine


def recommend(memory: float) -> Choice:
    return next(choice for choice in CHOICES if choice.memory <= memory)


def usable_memory(workspace_root: Path | None) -> float:
    """What a model can have: the graphics cards' memory, or a share of the system's."""
    return max(RAM_SHARE * granted_memory(), _graphics_memory(workspace_root))


def _graphics_memory(workspace_root: Path | None) -> int:
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        if program := find_program("nvidia-smi", workspace_root):
            query = [program, "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
            listing = subprocess.run(query, capture_output=True, timeout=10, check=True).stdout
            return sum(int(mebibytes) << 20 for mebibytes in listing.split())
        return sum(int(path.read_text()) for path in Path("/sys/class/drm").glob("card?/device/mem_info_vram_total"))
    return 0
