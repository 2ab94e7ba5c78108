"""A line of progress on a terminal or in a notebook, which appears only for long work."""

import html
import shutil
import sys
import time
from collections.abc import Callable
from typing import Any, TypeAlias

Progress: TypeAlias = bool | Callable[[str, float], object]

_PATIENCE = 0.8


class Meter:
    """Hears the stage and the share of it that is done, and clears its line on leaving `with`."""

    def __init__(self, progress: Progress = True) -> None:
        self._progress = progress
        self._began = time.monotonic()
        self._line: _Terminal | _Notebook | None = None

    def __call__(self, stage: str, share: float) -> None:
        seconds = time.monotonic() - self._began
        if callable(self._progress):
            self._progress(stage, share)
        elif self._progress and seconds >= _PATIENCE:
            self._line = self._line or _open_line()
            if self._line:
                self._line.show(f"{stage}, {seconds:.0f} s", share)

    def __enter__(self) -> "Meter":
        return self

    def __exit__(self, *_: object) -> None:
        if self._line:
            self._line.clear()


class _Terminal:
    def __init__(self) -> None:
        self._width = 0

    def show(self, text: str, share: float) -> None:
        bar = f" [{'=' * round(20 * share):20}] {share:.0%}" if share > 0 else ""
        self._write((text + bar)[: shutil.get_terminal_size().columns - 1])

    def clear(self) -> None:
        self._write("")

    def _write(self, line: str) -> None:
        print(line.ljust(self._width), end="\r", file=sys.stderr, flush=True)
        self._width = len(line)


class _Notebook:
    def __init__(self, ipython: Any) -> None:
        self._handle = ipython.display.display({"text/plain": ""}, raw=True, display_id=True)

    def show(self, text: str, share: float) -> None:
        # Without a value, the bar only shows that work goes on.
        value = f' value="{share:.3f}"' if share > 0 else ""
        bar = f"<progress{value}></progress> {html.escape(text)}"
        self._handle.update({"text/html": bar, "text/plain": text}, raw=True)

    def clear(self) -> None:
        self._handle.update({"text/plain": ""}, raw=True)


def _open_line() -> _Terminal | _Notebook | None:
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        return _Notebook(ipython)
    return _Terminal() if sys.stderr and sys.stderr.isatty() else None
