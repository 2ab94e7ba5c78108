"""Drift conditions, small sets and couplings, in NumPy, SciPy and Numba."""

# mypy: disable-error-code="import-untyped"

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from comparison import Array, Indices, Task, Values, Ways, compiled_first, means
from paths import compiled, saturating


def edges(task: Task) -> tuple[Indices, Array]:
    """The successors and their probabilities, with a row for each state."""
    return np.array(task["process"]["successors"]), np.array(task["process"]["probabilities"])


def transition(task: Task) -> Any:
    to, probability = edges(task)
    origins = np.repeat(np.arange(len(to)), to.shape[1])
    return sparse.csr_array((probability.ravel(), (origins, to.ravel())), shape=(len(to), len(to)))


@compiled
def ln_next_by_loop(to: Indices, probability: Array, w: Array) -> Array:
    out = np.empty_like(w)
    for x in range(len(w)):
        top = total = 0.0
        for k in range(to.shape[1]):
            top = max(top, w[to[x, k]])
        for k in range(to.shape[1]):
            total += probability[x, k] * math.exp(w[to[x, k]] - top)
        out[x] = top + math.log(total)
    return out


def exact_drift(task: Task) -> Ways:
    (to, probability), w = edges(task), np.array(task["w"])
    columns, weights = to.T.copy(), probability.T.copy()

    def ln_next_by_arrays() -> Array:
        terms = w[columns]
        top = terms.max(axis=0)
        terms -= top
        result: Array = top + np.log(np.einsum("kx,kx->x", weights, np.exp(terms, out=terms)))
        return result

    def constants(ln_next: Array) -> Array:
        level = w[ln_next >= w].max(initial=1.0)
        rate = ((w - ln_next) / w ** task["exponent"])[w > level].min()
        return np.array([rate, ln_next[w <= level].max(), level])

    return compiled_first({
        "NumPy": lambda: constants(ln_next_by_arrays()),
        "Numba": lambda: constants(ln_next_by_loop(to, probability, w)),
    })  # fmt: skip


@compiled
def sums_by_loop(x: float, draws: int, rng: np.random.Generator) -> tuple[float, float]:
    total = squares = 0.0
    for _ in range(draws):
        value = math.exp(1.0 + 0.2 * saturating(x, rng.standard_normal()) ** 2)
        total, squares = total + value, squares + value * value
    return total, squares


def sums_by_arrays(x: float, draws: int, rng: np.random.Generator) -> tuple[float, float]:
    values = rng.normal(saturating(x, 0.0), 0.6, draws)
    values = np.exp(1.0 + 0.2 * values * values)
    return float(values.sum()), float(values @ values)


def sampled_drift(task: Task) -> Ways:
    rng, draws = np.random.default_rng(1), task["draws"]

    def run(sums: Callable[..., tuple[float, float]]) -> Callable[[], Values]:
        found = [sums(x, draws, rng) for x in task["states"]]
        # The standard error is that of the difference of two such estimates.
        return lambda: [
            (math.log(a / draws), math.sqrt(2.0 * (b / a**2 - 1.0 / draws))) for a, b in found
        ]

    return compiled_first(
        {"NumPy": partial(run, sums_by_arrays), "Numba": partial(run, sums_by_loop)}
    )


def doeblin(task: Task) -> Ways:
    matrix = transition(task)

    def run(squares: bool) -> Array:
        power, steps, masses = matrix.toarray(), 1, []
        for target in task["powers"]:
            while steps < target:
                doubles = squares and target == 2 * steps
                power, steps = (power @ power, target) if doubles else (matrix @ power, steps + 1)
            masses.append(power.min(axis=0).sum())
        return np.array(masses)

    return {"SciPy": partial(run, False), "SciPy and NumPy": partial(run, True)}


def berbee_coefficient(task: Task) -> Ways:
    matrix, gap = transition(task), task["gap"]

    def run(squarings: int) -> Array:
        power = matrix.toarray()
        for _ in range((gap >> squarings) - 1):
            power = matrix @ power
        for _ in range(squarings):
            power = power @ power
        power -= power.mean(axis=0)
        return np.array([0.5 * np.abs(power, out=power).sum() / len(power)])

    return {"SciPy": partial(run, 0), "SciPy and NumPy": partial(run, 1)}


def of_pairs(first: Indices, second: Indices) -> Callable[[], Values]:
    return lambda: means(first != second, second)


def maximal_coupling(task: Task) -> Ways:
    from scipy.stats.sampling import DiscreteAliasUrn

    rng, (p, q), draws = np.random.default_rng(1), np.array(task["laws"]), task["draws"]

    def run() -> Callable[[], Values]:
        first = DiscreteAliasUrn(p, random_state=rng).rvs(draws)
        second, differs = first.copy(), np.flatnonzero(rng.random(draws) >= (q / p)[first])
        second[differs] = DiscreteAliasUrn(np.maximum(q - p, 0.0), random_state=rng).rvs(len(differs))
        return of_pairs(first, second)

    return {"SciPy": run}


@compiled
def decouple(blocks: Indices, ratios: Array, surplus: Array, rng: np.random.Generator) -> Indices:
    copies = blocks[:-1].copy()
    for k in range(len(copies)):
        later = blocks[k + 1]
        if ratios[later, blocks[k]] * rng.random() > 1.0:
            copies[k] = np.searchsorted(surplus[later], rng.random() * surplus[later, -1])
    return copies


def berbee_sequence(task: Task) -> Ways:
    """The law is stationary, so the surplus after each later state is tabulated once."""
    rng, matrix, gap = np.random.default_rng(1), transition(task), task["gap"]
    law, path = np.array(task["law"]), np.array(task["path"])

    def run() -> Callable[[], Values]:
        ratios = (np.linalg.matrix_power(matrix.toarray(), gap) / law).T.copy()
        surplus = (law * np.maximum(1.0 - ratios, 0.0)).cumsum(axis=1)
        return of_pairs(path[::gap][:-1], decouple(path[::gap], ratios, surplus, rng))

    return compiled_first({"Numba": run})
