"""The rules on dense features as a JAX `scan`, mapped over runs and step sizes."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rule_loops import Loop
from rule_problems import DISCOUNT, Array, Process, Workload

jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call]


def scans(work: Workload, alphas: Array) -> list[Loop]:
    """None where a step is so long that the loop's overhead, which is all that a scan saves, is small."""
    data = work.data
    if not isinstance(data, Process) or data.features.dtype.kind == "i":
        return []
    cumulative, to, reward, ratio, psi = map(
        jnp.asarray, (data.cumulative, data.to, data.reward, data.ratio, data.features)
    )
    lam, rates = work.lam, jnp.asarray(alphas)[:, None]

    def step(state: tuple[Any, ...], u: Any) -> tuple[tuple[Any, ...], None]:
        x, carried, z, theta, h, total = state
        column = (u[0] >= cumulative[x, :-1]).sum()
        y, rho = to[x, column], ratio[x, column]
        delta = (reward[x, column] + theta @ (DISCOUNT * psi[y] - psi[x]))[:, None]
        if work.rule == "tdrc":
            z = rho * (DISCOUNT * lam * z + psi[x])
            theta += rates * (delta * z - DISCOUNT * (1 - lam) * (h @ z)[:, None] * psi[y])
            h += rates * (delta * z - (h @ psi[x])[:, None] * psi[x] - h)
        else:
            z = rho * (DISCOUNT * lam * z + (lam + (1 - lam) * (1 + carried)) * psi[x])
            carried = DISCOUNT * rho * (1 + carried)
            theta += rates * delta * z
        if data.starts > 1:
            goes_on = y < len(to)
            y = jnp.where(goes_on, y, (u[1] * data.starts).astype(int))
            carried, z = goes_on * carried, goes_on * z
        return (y, carried, z, theta, h, total + theta), None

    def run(steps: int, key: Any) -> Any:
        draws = jax.random.uniform(key, (steps + 1, 1 + (data.starts > 1)))
        zeros = jnp.zeros((len(alphas), data.dimension))
        first = (draws[0, 0] * data.starts).astype(int)
        state, _ = jax.lax.scan(step, (first, 0.0, zeros[0], zeros, zeros, zeros), draws[1:])
        return jnp.stack([(state[3] ** 2).sum(1), ((state[5] / steps) ** 2).sum(1)], axis=1)

    @partial(jax.jit, static_argnums=(0, 1))
    def batch(runs: int, steps: int, key: Any) -> Any:
        return jax.vmap(partial(run, steps))(jax.random.split(key, runs))

    return [lambda runs, steps: np.asarray(batch(runs, steps, jax.random.key(0)))]
