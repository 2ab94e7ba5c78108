"""NVIDIA's run-time compiler, where pip has installed it."""

import contextlib
import ctypes
import functools
from collections.abc import Iterable

# NVIDIA's wheels for CUDA 12 and 13. The first knows older cards.
_WHEELS = ("nvidia-cuda-nvrtc-cu12", "nvidia-cuda-nvrtc")
_LIBRARIES = ("libnvrtc.so.12", "libnvrtc.so.13", "nvrtc64_120_0.dll", "nvrtc64_130_0.dll")


def preload_for(words: Iterable[str]) -> None:
    """Make the compiler ready if these words of a command ask for the GPU."""
    if any(word.lower().removeprefix("--device=") in ("gpu", "cuda") for word in words):
        _preload()


@functools.cache
def _preload() -> None:
    """Load the library from NVIDIA's wheel, which the system does not search. It is then found by name."""
    import importlib.metadata  # It is slow to import, and rarely needed.

    for wheel in _WHEELS:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            for file in importlib.metadata.files(wheel) or []:
                if file.name in _LIBRARIES:
                    ctypes.CDLL(str(file.locate()))
                    return
