"""The ordinary peers of NLMS on a recording: a Numba loop with `fastmath`, and a JAX `scan` over a batch.

Like surestep, they are given each window's normalising factor.
"""

import os
from typing import Any

import numba
import numpy as np

from comparison import Array, Task, Values, Ways, compiled_first, main, means

CHECKPOINTS = 10
# A batch of longer filters outgrows the cache, in which the loop keeps its one filter.
MOST_JAX_TAPS = 512


def load(task: Task) -> tuple[Array, Array, Array]:
    """The input, and each window's desired output and factor."""
    x, desired = np.fromfile(task["path"], "<f8").reshape(2, -1)
    energy = np.concatenate(([0.0], np.cumsum(x * x)))
    taps = task["taps"]
    return x, desired[taps - 1 :], 1 / (task["epsilon"] + energy[taps:] - energy[:-taps])


@numba.njit(fastmath=True)
def replay_loop(x: Array, desired: Array, factors: Array, taps: int, step: float) -> float:
    weights, total = np.zeros(taps), 0.0
    for n in range(len(desired)):
        window, output = x[n : n + taps], 0.0
        for k in range(taps):
            output += weights[k] * window[k]
        error = desired[n] - output
        gain = step * factors[n] * error
        for k in range(taps):
            weights[k] += gain * window[k]
        total += error * error
    return total / len(desired)


@numba.njit(fastmath=True)
def simulate_loop(
    x: Array,
    desired: Array,
    factors: Array,
    taps: int,
    step: float,
    runs: int,
    steps: int,
    block: float,
) -> Array:
    """By run, the squared norm of the weights at each checkpoint, and that of their average."""
    np.random.seed(0)
    errors = np.zeros((runs, CHECKPOINTS + 1))
    for run in range(runs):
        weights, total, n, left = np.zeros(taps), np.zeros(taps), 0, 0
        for checkpoint in range(CHECKPOINTS):
            for _ in range(steps // CHECKPOINTS):
                if left == 0:
                    n, left = np.random.randint(len(desired)), np.random.geometric(1 / block)
                window, output = x[n : n + taps], 0.0
                for k in range(taps):
                    output += weights[k] * window[k]
                gain = step * factors[n] * (desired[n] - output)
                for k in range(taps):
                    weights[k] += gain * window[k]
                    total[k] += weights[k]
                n, left = n + 1 if n + 1 < len(desired) else 0, left - 1
            errors[run, checkpoint] = np.sum(weights**2)
        errors[run, -1] = np.sum((total / steps) ** 2)
    return errors


def scan(task: Task, positions: Array, averaged: bool) -> Any:
    """A function that runs a filter for each column of `positions` and each step size."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    x, desired, factors = map(jnp.asarray, load(task))
    taps, sizes = task["taps"], jnp.asarray(task["step_sizes"])
    windows = jax.vmap(lambda n: jax.lax.dynamic_slice(x, (n,), (taps,)))

    def step(carry: Any, n: Any) -> Any:
        weights, total = carry
        u = windows(n)[:, None, :]
        error = desired[n, None] - (weights * u).sum(axis=2)
        weights += (sizes * factors[n, None] * error)[..., None] * u
        return (weights, total + (weights if averaged else error**2)), None

    weights = jnp.zeros((positions.shape[1], len(sizes), taps))
    start = (weights, weights if averaged else weights[..., 0])
    run = jax.jit(lambda positions: jax.lax.scan(step, start, positions)[0])
    held = jnp.asarray(positions)
    return lambda: [np.asarray(part) for part in run(held)]


def replay(task: Task) -> Ways:
    data, sizes = load(task), task["step_sizes"]
    ways: Ways = {
        "Numba": lambda: np.array([replay_loop(*data, task["taps"], step) for step in sizes])
    }
    if len(sizes) > 1 and task["taps"] <= MOST_JAX_TAPS:
        run = scan(task, np.arange(task["steps"])[:, None], averaged=False)
        ways["JAX"] = lambda: run()[1][0] / task["steps"]
    return compiled_first(ways)


def simulate(task: Task) -> Ways:
    data, sizes = load(task), task["step_sizes"]
    runs, steps, block = task["runs"], task["steps"], task["block"]

    def summary(ends: list[Array]) -> Values:
        """`ends` holds the last and the averaged errors of each step size in turn."""
        return means(*ends) if runs > 1 else []

    def loop() -> Any:
        errors = [simulate_loop(*data, task["taps"], step, runs, steps, block) for step in sizes]
        return lambda: summary([found[:, column] for found in errors for column in (-2, -1)])

    ways: Ways = {"Numba": loop}
    if runs > 1 and task["taps"] <= MOST_JAX_TAPS:
        # The paths are drawn outside the timing.
        rng, count = np.random.default_rng(0), len(data[1])
        positions = rng.integers(count, size=(steps, runs))
        for n in range(1, steps):
            goes_on = rng.random(runs) >= 1 / block
            positions[n, goes_on] = (positions[n - 1, goes_on] + 1) % count
        run = scan(task, positions, averaged=True)

        def batch() -> Any:
            weights, total = run()
            ends = [(weights**2).sum(axis=2), ((total / steps) ** 2).sum(axis=2)]
            return lambda: summary([end[:, k] for k in range(len(sizes)) for end in ends])

        ways["JAX"] = batch
    return compiled_first(ways)


if __name__ == "__main__":
    # XLA sizes its thread pool by the cores that it may use.
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.environ["JAX_PLATFORMS"] = "cpu"
    main(replay, simulate)
