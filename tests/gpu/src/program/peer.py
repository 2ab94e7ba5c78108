"""One workload as a JAX `scan` in f64, with the better of no unrolling and 8.

Arguments: the folder of its arrays, its method, the runs and the steps. It prints the seconds to the
first result, the best seconds, the mean of the last squared errors, and the platform.
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)

CHECKPOINTS = 10
REPEATS = 3

# θ comes first, and the sum behind its average second.
State = tuple[Any, ...]
# The first state from a key, a step from a state with a key and the steps before it, and the average.
Method = tuple[Callable[[Any], State], Callable[[State, Any, Any], State], Callable[[State], Any]]

folder, method = Path(sys.argv[1]), sys.argv[2]
runs, steps = int(sys.argv[3]), int(sys.argv[4])


def read(name: str) -> np.ndarray:
    return np.fromfile(folder / name)


def on_chain() -> Method:
    states, dimension, discount = read("sizes")
    alpha = read("step_sizes")[0]

    def table(name: str) -> np.ndarray:
        return read(name).reshape(int(states), -1)

    features = jnp.asarray(table("features"), np.int32 if method == "tiles" else None)
    bounds = jnp.asarray(table("probabilities").cumsum(1)[:, :-1])
    successors = jnp.asarray(table("successors"), np.int32)
    rewards = jnp.asarray(table("rewards"))

    def start(_: Any) -> State:
        zeros = jnp.zeros((runs, int(dimension)))
        return zeros, zeros, jnp.zeros(runs, np.int32), zeros if method == "tdc" else None

    def step(state: State, key: Any, before: Any) -> State:
        theta, total, at, second = state
        edge = (jax.random.uniform(key, (runs, 1)) > bounds[at]).sum(1)
        to = successors[at, edge]
        x, following = features[at], features[to]
        if method == "tiles":
            # Only the active tiles are touched. The sum holds each change times the steps before it.
            run = jnp.arange(runs)[:, None]
            delta = rewards[at, edge] + (discount * theta[run, following] - theta[run, x]).sum(1)
            change = jnp.broadcast_to(alpha * delta[:, None], x.shape)
            theta = theta.at[run, x].add(change, unique_indices=True)
            return theta, total.at[run, x].add(before * change, unique_indices=True), to, None
        delta = (rewards[at, edge] + ((discount * following - x) * theta).sum(1))[:, None]
        theta += alpha * delta * x
        if method == "tdc":
            expected = (x * second).sum(1)[:, None]
            theta -= alpha * discount * expected * following
            second += alpha * (delta - expected) * x
        return theta, total + theta, to, second

    def average(state: State) -> Any:
        return state[0] - state[1] / steps if method == "tiles" else state[1] / steps

    return start, step, average


def on_recording() -> Method:
    length, block, epsilon = read("sizes")
    taps = int(length)
    alphas = jnp.asarray(read("step_sizes"))
    replicas = runs // len(alphas)
    series = jnp.asarray(read("input"))
    desired = jnp.asarray(read("desired")[taps - 1 :])
    gains = jnp.asarray(1 / (epsilon + np.convolve(read("input") ** 2, np.ones(taps), "valid")))
    windows = len(desired)

    def start(key: Any) -> State:
        zeros = jnp.zeros((replicas, len(alphas), taps))
        return zeros, zeros, jax.random.randint(key, (replicas,), 0, windows)

    def step(state: State, key: Any, _: Any) -> State:
        theta, total, at = state
        x = jax.vmap(lambda first: jax.lax.dynamic_slice(series, (first,), (taps,)))(at)[:, None, :]
        errors = desired[at][:, None] - (x * theta).sum(2)
        theta += (alphas * gains[at][:, None] * errors)[:, :, None] * x
        # One draw tells whether to jump, and where to.
        draw = jax.random.uniform(key, (replicas,)) * block
        return theta, total + theta, jnp.where(draw < 1, (draw * windows).astype(int), (at + 1) % windows)

    return start, step, lambda state: state[1] / steps


def main() -> None:
    platform = jax.devices()[0].platform
    began = time.perf_counter()
    start, step, average = on_recording() if method == "nlms" else on_chain()

    def whole(key: Any, unroll: int) -> Any:
        def stretch(state: State, given: Any) -> tuple[State, Any]:
            state, _ = jax.lax.scan(lambda state, one: (step(state, *one), None), state, given, unroll=unroll)
            return state, (state[0] ** 2).sum(-1)

        first, later = jax.random.split(key)
        keys = jax.random.split(later, (CHECKPOINTS, steps // CHECKPOINTS))
        state, errors = jax.lax.scan(stretch, start(first), (keys, jnp.arange(steps).reshape(keys.shape)))
        return jnp.concatenate([errors, (average(state) ** 2).sum(-1)[None]])

    compiled = jax.jit(whole, static_argnums=1)
    seconds = []
    for unroll in (1, 8):
        for _ in range(1 + REPEATS):
            errors = np.asarray(compiled(jax.random.key(0), unroll))
            seconds.append(time.perf_counter() - began)
            began = time.perf_counter()
    print(seconds[0], min(seconds), errors[CHECKPOINTS - 1].mean(), platform)


main()
