"""NVIDIA's run-time compiler, where pip has installed it."""

import contextlib
import ctypes
import functools
from collections.abc import Iterable


def preload_for(words: Iterable[str]) -> None:
    """Make the compiler ready if these words of a command ask for the GPU."""
    if any(word.lower() in ("gpu", "--device=gpu") for word in words):
        _preload()


@functools.cache
def _preload() -> None:
    """Load the library from NVIDIA's wheel, which the system does not search. It is then found by name."""
    import importlib.metadata  # It is slow to import, and rarely needed.

    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        for file in importlib.metadata.files("nvidia-cuda-nvrtc-cu12") or []:
            if file.name in ("libnvrtc.so.12", "nvrtc64_120_0.dll"):
                ctypes.CDLL(str(file.locate()))
