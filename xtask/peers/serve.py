"""Times the simulator's peers on request, for `cargo xtask bench`.

It writes the workloads under the folder given, and prints their list. Each line of input then names
a workload and a kind of peer, and is answered with one line. All lines are JSON.
"""

import json
import math
import os
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from vectorised import Array, Workload, workloads

Peer = Callable[[int], Array]

# A batch this large spreads the overhead of a call, and the smaller one stays in cache.
BATCHES = {"Numba": [64], "JAX": [128, 1024], "NumPy": [1024]}
TRIAL_STEPS = 1000


def timed(name: str, peer: Peer, workload: Workload, replicas: int) -> dict[str, Any]:
    start = time.process_time()
    errors = peer(replicas)
    seconds = time.process_time() - start
    ends = errors[:, :, -2:]
    return {
        "name": name,
        "nanoseconds": 1e9 * seconds / (workload.steps * replicas * len(workload.step_sizes)),
        "means": ends.mean(axis=0).tolist(),
        "standard_errors": (ends.std(axis=0, ddof=1) / math.sqrt(replicas)).tolist(),
    }


def ordinary_peers(workload: Workload) -> dict[str, Peer]:
    from ordinary import peers  # JAX takes seconds to import

    return peers(workload)


def fastest_ordinary(workload: Workload) -> tuple[str, Peer, int]:
    """Tries each peer and batch size on a shorter run, and compiles the best for the full one."""
    short = replace(workload, steps=max(TRIAL_STEPS, workload.steps // 20))
    trials = []
    for name, peer in ordinary_peers(short).items():
        for replicas in BATCHES[name]:
            peer(replicas if name == "JAX" else 2)
            times = (timed(name, peer, short, replicas)["nanoseconds"] for _ in range(2))
            trials.append((min(times), name, replicas))
    _, name, replicas = min(trials)
    if name == "Numba":
        replicas = max(replicas, workload.replicas // 16)
    peer = ordinary_peers(workload)[name]
    peer(replicas if name == "JAX" else 2)
    return name, peer, replicas


def main(folder: Path, seed: int) -> None:
    # XLA sizes its thread pool by the cores that it may use.
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    by_name = {workload.name: workload for workload in workloads(folder, seed)}

    @cache
    def prepared(name: str, kind: str) -> tuple[str, Peer, int]:
        workload = by_name[name]
        if kind == "ordinary":
            return fastest_ordinary(workload)
        workload.errors(0)
        return kind, workload.errors, workload.replicas

    keys = ("name", "path", "steps", "replicas", "step_sizes")
    listed = [{key: getattr(workload, key) for key in keys} for workload in by_name.values()]
    print(json.dumps(listed, default=str), flush=True)
    for line in sys.stdin:
        name, kind = json.loads(line)
        label, peer, replicas = prepared(name, kind)
        print(json.dumps(timed(label, peer, by_name[name], replicas)), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
