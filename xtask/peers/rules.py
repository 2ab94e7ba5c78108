"""Times the peers of one rule's workload, for `cargo xtask bench rules`.

It reads { name, folder, seed, runs, steps, sweep } as JSON, and writes the problem into the folder.
For one step size and for a sweep it prints the fastest peer's nanoseconds an update at each number
of runs, and the means of `‖θ‖²` at the last iterate and at the average.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from rule_loops import Loop, loops
from rule_problems import Array, Workload, workload, write
from rule_scans import scans

# The updates of one timing. A peer's time for an update does not depend on the length of a run.
UPDATES = 400_000
REPEATS = 5
# The runs from which the means come.
CHECKED_RUNS = 24


def nanoseconds(loop: Loop, runs: int, sizes: int) -> float:
    steps = max(UPDATES // (runs * sizes), 100)
    loop(runs, steps)
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        loop(runs, steps)
        times.append(time.process_time() - start)
    return 1e9 * min(times) / (runs * steps * sizes)


def measure(work: Workload, alphas: Array, task: dict[str, Any]) -> dict[str, Any]:
    sizes = len(alphas)
    # A loop takes its runs one after another, so one long run shows it at its best.
    timed = [(nanoseconds(loop, 1, sizes), loop) for loop in loops(work, alphas)]
    plain, loop = min(timed, key=lambda pair: pair[0])
    mapped = scans(work, alphas)
    times = []
    for runs in task["runs"]:
        scanned = [(nanoseconds(scan, runs, sizes), "JAX") for scan in mapped if runs > 1]
        times.append(min([(plain, "Numba"), *scanned]))
    norms = loop(CHECKED_RUNS, task["steps"])
    return {
        "step_sizes": alphas.tolist(),
        "times": times,
        "means": norms.mean(axis=0).tolist(),
        "standard_errors": (norms.std(axis=0, ddof=1) / np.sqrt(CHECKED_RUNS)).tolist(),
    }


def main() -> None:
    # XLA sizes its thread pool by the cores that it may use.
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    task = json.load(sys.stdin)
    work = workload(task["name"], task["seed"])
    path = write(work, Path(task["folder"]))
    sweeps = [work.step * 0.8 ** np.arange(sizes) for sizes in (1, task["sweep"])]
    json.dump({"path": str(path), "peers": [measure(work, own, task) for own in sweeps]}, sys.stdout)


if __name__ == "__main__":
    main()
