"""Times the Python package on one thread, for the task on standard input, and prints JSON."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import surestep
from scipy import sparse


def limits(task: dict[str, Any]) -> dict[str, Any]:
    """From the arrays of each process to its mean-square limit."""
    arrays = []
    for process in task["processes"]:
        features = np.array(process["features"])
        transitions = np.zeros((len(features), len(features)))
        places = (np.arange(len(features))[:, None], process["successors"])
        np.add.at(transitions, places, process["probabilities"])
        reward = np.sum(np.multiply(process["probabilities"], process["rewards"]), axis=1)
        arrays.append((transitions, reward, features, process["discount"]))
    start = time.process_time()
    values = []
    for transitions, reward, features, discount in arrays:
        problem = surestep.td(
            transitions=transitions, reward=reward, features=features, discount=discount, start=0
        )
        values.append(problem.limits(threads=1).limits.mean_square.value)
    return {"seconds": [time.process_time() - start], "values": values}


def log(task: dict[str, Any]) -> dict[str, Any]:
    """From a sparse log of tiles to its best step. The same log is saved in `folder`, as indices."""
    rng = np.random.default_rng(task["seed"])
    rows, tilings, tiles, episode = task["rows"], 8, 32, 200
    # Each episode is a random walk on a torus, from anywhere.
    walks = rng.normal(scale=0.02, size=(rows // episode, episode, 2)).cumsum(axis=1)
    places = (walks + rng.random((rows // episode, 1, 2))).reshape(rows, 2) % 1
    shifts = np.arange(tilings) / tilings
    cells = (places[:, None, :] * tiles + shifts[:, None]).astype(np.int32) % tiles
    active = (np.arange(tilings) * tiles + cells[..., 0]) * tiles + cells[..., 1]
    rest = {
        "rewards": np.sin(2 * np.pi * places).sum(axis=1) + rng.normal(size=rows),
        "terminals": np.arange(rows) % episode == episode - 1,
    }
    starts = np.arange(rows + 1) * tilings
    observations = sparse.csr_array((np.ones(active.size, np.float32), active.ravel(), starts))
    folder = Path(task["folder"])
    np.savez(folder / "log.npz", active=active.astype(np.int16), **rest)
    keys = '[td]\nlog = "log.npz"\nactive_columns = ["active"]\ndiscount = 0.9\n'
    (folder / "problem.toml").write_text(keys)

    start = time.process_time()
    problem = surestep.td(
        log={"observations": observations, **rest}, features="observations", discount=0.9
    )
    read = time.process_time()
    step = problem.analyze(steps=rows, threads=1, progress=False).tuning.step
    return {"seconds": [read - start, time.process_time() - read], "values": [step]}


if __name__ == "__main__":
    given = json.load(sys.stdin)
    json.dump((limits if "processes" in given else log)(given), sys.stdout)
