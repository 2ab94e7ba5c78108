"""Plain Numba loops for continuous states and for the decomposition of the error.

Sizes are constants at compile time, as they are in a script for one problem. Normals come from a
`Generator`, which is several times faster than `np.random.randn`.
"""

import math
from collections.abc import Callable
from functools import partial

import numba
import numpy as np

from comparison import Array, Task, Values, Ways, compiled_first, means

CHECKPOINTS = 10

compiled = numba.njit(fastmath=True, error_model="numpy")
inlined = numba.njit(fastmath=True, error_model="numpy", inline="always")


@inlined
def saturating(x: float, noise: float) -> float:
    return 0.8 * x / (1.0 + 0.1 * x * x) + 0.6 * noise


@inlined
def linear(x: float, noise: float) -> float:
    return 0.8 * x + 0.6 * noise


@inlined
def power(x: Array, out: Array, d: int) -> None:
    size = abs(x[0]) ** 0.4
    out[0], out[1], out[2] = 1.0, size, math.copysign(size, x[0])


@inlined
def fourier(x: Array, out: Array, d: int) -> None:
    first = wave = complex(math.cos(x[0]), math.sin(x[0]))
    out[0] = 1.0
    for k in range(d // 2):
        out[2 * k + 1], out[2 * k + 2] = wave.real, wave.imag
        wave *= first


@inlined
def polynomial(x: Array, out: Array, d: int) -> None:
    a, b, c = x[0], x[1], x[2]
    out[0], out[1], out[2], out[3] = 1.0, a, b, c
    out[4], out[5], out[6], out[7], out[8], out[9] = a * a, a * b, a * c, b * b, b * c, c * c


@inlined
def radial(x: Array, out: Array, d: int) -> None:
    for k in range(d):
        out[k] = math.exp(-0.5 * ((x[0] + 3.0 - 6.0 * k / (d - 1)) / 0.4) ** 2)


@inlined
def chebyshev(x: Array, out: Array, d: int) -> None:
    squashed = x[0] / (1.0 + abs(x[0]))
    out[0], out[1] = 1.0, squashed
    for k in range(2, d):
        out[k] = 2.0 * squashed * out[k - 1] - out[k - 2]


FEATURES = {
    "gaussian-power": power,
    "gaussian-fourier": fourier,
    "gaussian-polynomial": polynomial,
    "gaussian-radial": radial,
    "own-task": chebyshev,
}


def replicated(task: Task, replica: Callable[..., None], columns: int, compared: int) -> Ways:
    """`replica` fills a row of results, of which the last few are compared."""
    rng, star = np.random.default_rng(1), np.array(task["run"]["star"])

    def run() -> Callable[[], Values]:
        out = np.zeros((task["run"]["replicas"], columns))
        loop(out, star, rng)
        return partial(means, *out.T[-compared:])

    @compiled
    def loop(out: Array, star: Array, rng: np.random.Generator) -> None:
        for row in out:
            replica(row, star, rng)

    return compiled_first({"Numba": run})


def continuous_td(task: Task) -> Ways:
    step, steps, d = task["run"]["step"], task["run"]["steps"], len(task["run"]["star"])
    n, discount, decay, length = (task[key] for key in ("coordinates", "discount", "decay", "length"))
    features, move = FEATURES[task["kind"]], saturating if task["kind"] == "own-task" else linear
    oldest = decay**length

    @compiled
    def replica(out: Array, star: Array, rng: np.random.Generator) -> None:
        x, window, slot = np.zeros(n), np.zeros((length, d)), 0
        theta, total, trace, psi, ahead = (
            np.zeros(d),
            np.zeros(d),
            np.zeros(d),
            np.zeros(d),
            np.zeros(d),
        )
        features(x, psi, d)
        for mark in range(CHECKPOINTS):
            for _ in range(steps // CHECKPOINTS):
                delta = 0.0
                for i in range(n):
                    delta -= x[i] * x[i]
                    x[i] = move(x[i], rng.standard_normal())
                features(x, ahead, d)
                for j in range(d):
                    delta += (discount * ahead[j] - psi[j]) * theta[j]
                for j in range(d):
                    direction = psi[j]
                    if length > 1:
                        direction += decay * trace[j] - oldest * window[slot, j]
                        trace[j], window[slot, j] = direction, psi[j]
                    theta[j] += step * delta * direction
                    total[j] += theta[j]
                    psi[j] = ahead[j]
                slot = (slot + 1) % length
            out[mark] = ((theta - star) ** 2).sum()
        out[-1] = ((total / steps - star) ** 2).sum()

    return replicated(task, replica, CHECKPOINTS + 1, 2)


def own_matrices(task: Task) -> Ways:
    """The matrix of a step is never stored."""
    step, steps, d = task["run"]["step"], task["run"]["steps"], len(task["run"]["star"])
    base, slope = np.array(task["base"]), np.array(task["slope"])

    @compiled
    def replica(out: Array, star: Array, rng: np.random.Generator) -> None:
        x, theta, total, drift = 0.0, np.zeros(d), np.zeros(d), np.zeros(d)
        for mark in range(CHECKPOINTS):
            for _ in range(steps // CHECKPOINTS):
                x = saturating(x, rng.standard_normal())
                for i in range(d):
                    entry = x
                    for j in range(d):
                        entry -= (base[i, j] + x * slope[i, j]) * theta[j]
                    drift[i] = entry
                for i in range(d):
                    theta[i] += step * drift[i]
                    total[i] += theta[i]
            out[mark] = ((theta - star) ** 2).sum()
        out[-1] = ((total / steps - star) ** 2).sum()

    return replicated(task, replica, CHECKPOINTS + 1, 2)


def decomposition(task: Task) -> Ways:
    """The error, the transient, J⁽⁰⁾, H⁽⁰⁾, J⁽¹⁾ and H⁽¹⁾ of TD(0), each by its own recursion."""
    step, steps, d = task["run"]["step"], task["run"]["steps"], len(task["run"]["star"])
    process, mean = task["process"], np.array(task["mean"])
    psi, to = np.array(process["features"]), np.array(process["successors"])
    cumulative = np.cumsum(process["probabilities"], axis=1)
    regressors = psi[:, None] - process["discount"] * psi[to]
    residuals = regressors @ task["run"]["star"] - process["rewards"]

    @compiled
    def replica(out: Array, star: Array, rng: np.random.Generator) -> None:
        x, terms, gains, drifts = 0, np.zeros((6, d)), np.zeros(6), np.zeros((2, d))
        for j in range(d):
            terms[0, j] = terms[1, j] = -star[j]
        for _ in range(steps):
            uniform, edge = rng.random(), 0
            for k in range(cumulative.shape[1] - 1):
                edge += uniform >= cumulative[x, k]
            for k in range(6):
                gain = 0.0
                for j in range(d):
                    gain += regressors[x, edge, j] * terms[k, j]
                gains[k] = gain
            for i in range(d):
                first = second = 0.0
                for j in range(d):
                    first += mean[i, j] * terms[2, j]
                    second += mean[i, j] * terms[4, j]
                drifts[0, i], drifts[1, i] = first, second
            noise = residuals[x, edge]
            error, transient, j0, h0, j1, h1 = (
                gains[0],
                gains[1],
                gains[2],
                gains[3],
                gains[4],
                gains[5],
            )
            for i in range(d):
                u, first, second = psi[x, i], drifts[0, i], drifts[1, i]
                terms[0, i] -= step * u * (error + noise)
                terms[1, i] -= step * u * transient
                terms[2, i] -= step * (first + u * noise)
                terms[3, i] -= step * (u * (h0 + j0) - first)
                terms[4, i] -= step * (second + u * j0 - first)
                terms[5, i] -= step * (u * (h1 + j1) - second)
            x = to[x, edge]
        for k in range(6):
            out[k] = math.sqrt((terms[k] ** 2).sum())

    return replicated(task, replica, 6, 6)
