"""Times the peers of one task, for `cargo xtask bench`.

The task comes as JSON on standard input. The time and the answer of each way to do it leave as JSON.
"""

import json
import math
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.int64]
Task = dict[str, Any]
# Values with their standard errors.
Values = list[tuple[float, float]]
# A way returns exact values, or a function that reads its result outside the timing.
Way = Callable[[], Array | Callable[[], Values]]
Ways = dict[str, Way]


def means(*samples: NDArray[Any]) -> Values:
    return [(float(x.mean()), float(x.std(ddof=1)) / math.sqrt(len(x))) for x in samples]


def timed(way: Way, repeats: int, patience: float, least_run: float) -> dict[str, Any]:
    began, seconds = time.process_time(), math.inf
    for _ in range(repeats):
        calls, start = int(least_run / seconds) + 1, time.process_time()
        for _ in range(calls):
            result = way()
        seconds = min(seconds, (time.process_time() - start) / calls)
        if time.process_time() - began >= patience:
            break
    values = result() if callable(result) else [(value, 0.0) for value in result.tolist()]
    return {"seconds": seconds, "values": values}


def compiled_first(ways: Ways) -> Ways:
    """Runs each way once, so that Numba compiles outside the timing."""
    for way in ways.values():
        way()
    return ways


def main(*peers: Callable[[Task], Ways]) -> None:
    task = json.load(sys.stdin)
    ways = {peer.__name__: peer for peer in peers}[task["peer"]](task)
    json.dump([(name, timed(way, **task["timing"])) for name, way in ways.items()], sys.stdout)
