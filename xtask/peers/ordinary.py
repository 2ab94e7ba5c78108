"""What a capable user writes: a plain Numba loop, a JAX scan over a batch, or batched NumPy.

Each takes a problem and a number of replicas, and returns what `vectorised.Workload.errors` does:
squared errors by replica, step size and checkpoint, with the Polyak average's last.
"""

import math
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numba
import numpy as np

from vectorised import CHECKPOINTS, Array, Workload

jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call]

compiled = numba.njit(fastmath=True, error_model="numpy")

Peer = Callable[[int], Array]
State = tuple[Any, ...]


def empty() -> Array:
    return np.zeros(0)


@dataclass(frozen=True)
class Problem:
    """A workload as its user holds it. `cumulative` and `to` have a column for each successor."""

    steps: int
    alphas: Array
    star: Array
    kind: str
    cumulative: Array = field(default_factory=empty)
    to: Array = field(default_factory=empty)
    reward: Array = field(default_factory=empty)
    psi: Array = field(default_factory=empty)
    a: Array = field(default_factory=empty)
    b: Array = field(default_factory=empty)
    discount: float = 0.0
    decay: float = 0.0
    tau: int = 1
    pole: float = 0.0
    spread: float = 0.0


def read(workload: Workload) -> Problem:
    """Reads the same files as surestep."""
    file, folder, none = tomllib.loads(workload.path.read_text()), workload.path.parent, np.zeros(0)
    problem = partial(Problem, workload.steps, np.array(workload.step_sizes), workload.inputs[-1])
    if lms := file.get("lms"):
        return problem("lms", pole=lms["ar"][0], spread=math.sqrt(lms["variance"]))
    if lsa := file.get("lsa"):
        transition, a, b = (np.load(folder / lsa[key]) for key in ("transition", "a", "b"))
        return problem("lsa", cumulative=transition.cumsum(axis=1), a=a, b=b)
    td = file["td"]
    rows = np.loadtxt(folder / td["transitions"], delimiter=",", skiprows=1)
    _, to, probability, reward = rows.T.reshape(4, int(rows[-1, 0]) + 1, -1).copy()
    tabular = td["features"] == "tabular"
    table = none if tabular else np.loadtxt(folder / td["features"], delimiter=",", skiprows=1)
    return problem(
        "tabular" if tabular else "td",
        cumulative=probability.cumsum(axis=1),
        to=to.astype(np.int64),
        reward=reward,
        psi=none if tabular else table[:, 1:].copy(),
        discount=td["discount"],
        decay=td["discount"] * td.get("lambda", 0.0),
        tau=td.get("trace_length", 1),
    )


def peers(workload: Workload) -> dict[str, Peer]:
    problem = read(workload)
    return {
        "Numba": partial(with_numba, problem),
        "JAX": with_jax(problem),
        "NumPy": partial(with_numpy, problem),
    }


# Numba


def with_numba(p: Problem, replicas: int) -> Array:
    out = np.zeros((replicas, len(p.alphas), CHECKPOINTS + 1))
    run, alpha = (out, p.steps, p.star), float(p.alphas[0])
    if p.kind == "lms":
        lms_loop(*run, alpha, p.pole, p.spread)
    elif p.kind == "lsa":
        lsa_loop(*run, alpha, p.cumulative, p.a, p.b)
    elif p.kind == "tabular":
        tabular_loop(*run, alpha, p.cumulative, p.to, p.reward, p.discount)
    elif len(p.alphas) > 1:
        sweep_loop(*run, p.alphas, p.cumulative, p.to, p.reward, p.discount, p.psi)
    else:
        td_loop(*run, alpha, p.cumulative, p.to, p.reward, p.discount, p.psi, p.decay, p.tau)
    return out


@numba.njit(fastmath=True, inline="always")
def draw(cumulative: Array, state: int) -> int:
    u, column = np.random.random(), 0
    for k in range(cumulative.shape[1] - 1):
        column += u >= cumulative[state, k]
    return column


@compiled
def td_loop(
    out: Array, steps: int, star: Array, alpha: float,
    cumulative: Array, to: Array, reward: Array, discount: float,
    psi: Array, decay: float, tau: int,
) -> None:  # fmt: skip
    d, span, oldest = len(star), steps // CHECKPOINTS, decay**tau
    for replica in range(len(out)):
        theta, total, trace = np.zeros(d), np.zeros(d), np.zeros(d)
        window, slot, x = np.zeros(tau, np.int64), 0, 0
        for mark in range(CHECKPOINTS):
            for n in range(mark * span, (mark + 1) * span):
                column = draw(cumulative, x)
                y, delta = to[x, column], reward[x, column]
                for j in range(d):
                    delta += (discount * psi[y, j] - psi[x, j]) * theta[j]
                if tau == 1:
                    for j in range(d):
                        theta[j] += alpha * delta * psi[x, j]
                        total[j] += theta[j]
                else:
                    old, leaving = window[slot], oldest if n >= tau else 0.0
                    window[slot], slot = x, slot + 1 if slot + 1 < tau else 0
                    for j in range(d):
                        trace[j] = decay * trace[j] + psi[x, j] - leaving * psi[old, j]
                        theta[j] += alpha * delta * trace[j]
                        total[j] += theta[j]
                x = y
            out[replica, 0, mark] = ((theta - star) ** 2).sum()
        out[replica, 0, -1] = ((total / steps - star) ** 2).sum()


@compiled
def sweep_loop(
    out: Array, steps: int, star: Array, alphas: Array,
    cumulative: Array, to: Array, reward: Array, discount: float, psi: Array,
) -> None:  # fmt: skip
    d, sizes = len(star), len(alphas)
    for replica in range(len(out)):
        theta, total, gain, x = np.zeros((d, sizes)), np.zeros((d, sizes)), np.zeros(sizes), 0
        for mark in range(CHECKPOINTS):
            for _ in range(steps // CHECKPOINTS):
                column = draw(cumulative, x)
                y = to[x, column]
                gain[:] = reward[x, column]
                for j in range(d):
                    gap = discount * psi[y, j] - psi[x, j]
                    for k in range(sizes):
                        gain[k] += gap * theta[j, k]
                for j in range(d):
                    feature = psi[x, j]
                    for k in range(sizes):
                        theta[j, k] += alphas[k] * gain[k] * feature
                        total[j, k] += theta[j, k]
                x = y
            out[replica, :, mark] = ((theta.T - star) ** 2).sum(axis=1)
        out[replica, :, -1] = ((total.T / steps - star) ** 2).sum(axis=1)


@compiled
def tabular_loop(
    out: Array, steps: int, star: Array, alpha: float,
    cumulative: Array, to: Array, reward: Array, discount: float,
) -> None:  # fmt: skip
    span = steps // CHECKPOINTS
    for replica in range(len(out)):
        theta, lag, x = np.zeros(len(star)), np.zeros(len(star)), 0
        for mark in range(CHECKPOINTS):
            for n in range(mark * span, (mark + 1) * span):
                column = draw(cumulative, x)
                y = to[x, column]
                change = alpha * (reward[x, column] + discount * theta[y] - theta[x])
                theta[x] += change
                lag[x] += n * change
                x = y
            out[replica, 0, mark] = ((theta - star) ** 2).sum()
        out[replica, 0, -1] = ((theta - lag / steps - star) ** 2).sum()


@compiled
def lsa_loop(
    out: Array, steps: int, star: Array, alpha: float, cumulative: Array, a: Array, b: Array
) -> None:
    d = len(star)
    for replica in range(len(out)):
        theta, total, drift, z = np.zeros(d), np.zeros(d), np.zeros(d), 0
        for mark in range(CHECKPOINTS):
            for _ in range(steps // CHECKPOINTS):
                z = draw(cumulative, z)
                for i in range(d):
                    entry = b[z, i]
                    for j in range(d):
                        entry -= a[z, i, j] * theta[j]
                    drift[i] = entry
                for i in range(d):
                    theta[i] += alpha * drift[i]
                    total[i] += theta[i]
            out[replica, 0, mark] = ((theta - star) ** 2).sum()
        out[replica, 0, -1] = ((total / steps - star) ** 2).sum()


@compiled
def lms_loop(out: Array, steps: int, star: Array, alpha: float, pole: float, spread: float) -> None:
    taps = len(star)
    for replica in range(len(out)):
        theta, total, u = np.zeros(taps), np.zeros(taps), np.zeros(taps)
        u[-1] = np.random.normal()
        for j in range(taps - 2, -1, -1):
            u[j] = pole * u[j + 1] + spread * np.random.normal()
        for mark in range(CHECKPOINTS):
            for _ in range(steps // CHECKPOINTS):
                error = desired = pole * u[0] + spread * np.random.normal()
                for j in range(taps):
                    error -= theta[j] * u[j]
                for j in range(taps):
                    theta[j] += alpha * error * u[j]
                    total[j] += theta[j]
                for j in range(taps - 1, 0, -1):
                    u[j] = u[j - 1]
                u[0] = desired
            out[replica, 0, mark] = ((theta - star) ** 2).sum()
        out[replica, 0, -1] = ((total / steps - star) ** 2).sum()


# NumPy and JAX share their steps. A state starts with θ and its sum, by replica, step size and
# coordinate; a tabular one holds the lag in place of the sum.


def first_state(p: Problem, replicas: int) -> State:
    theta, x = np.zeros((replicas, len(p.alphas), len(p.star))), np.zeros(replicas, np.int64)
    if p.kind == "lms":
        lags = np.arange(len(p.star))
        covariance = p.pole ** abs(lags[:, None] - lags)
        u = np.random.default_rng(1).multivariate_normal(0 * lags, covariance, replicas)
        return theta, theta.copy(), u
    if p.tau == 1:
        return theta, theta.copy(), x
    return theta, theta.copy(), x, theta[:, 0].copy(), np.zeros((p.tau, replicas), np.int64)


def put(array: Any, index: Any, value: Any) -> Any:
    if isinstance(array, np.ndarray):
        array[index] = value
        return array
    return array.at[index].set(value)


def stepper(p: Problem, xp: Any) -> Callable[[State, Any, Any], State]:
    """One step of every replica, from its index n and a uniform or normal draw for each."""
    alphas, cumulative, to, reward, psi, a, b = (
        xp.asarray(array) for array in (p.alphas, p.cumulative, p.to, p.reward, p.psi, p.a, p.b)
    )

    def choose(x: Any, draws: Any) -> Any:
        return (draws[:, None] >= cumulative[x, :-1]).sum(axis=1)

    def lms(state: State, _n: Any, draws: Any) -> State:
        theta, total, u = state
        desired = p.pole * u[:, 0] + p.spread * draws
        gain = alphas * (desired[:, None] - xp.einsum("rsd,rd->rs", theta, u))
        theta = theta + gain[:, :, None] * u[:, None]
        return theta, total + theta, xp.concatenate([desired[:, None], u[:, :-1]], axis=1)

    def lsa(state: State, _n: Any, draws: Any) -> State:
        theta, total, z = state
        z = choose(z, draws)
        theta = theta + alphas[:, None] * (b[z][:, None] - xp.einsum("rij,rsj->rsi", a[z], theta))
        return theta, total + theta, z

    def tabular(state: State, n: Any, draws: Any) -> State:
        theta, lag, x = state
        column, each = choose(x, draws), xp.arange(len(x))
        y, here = to[x, column], (each, 0, x)
        change = alphas[0] * (reward[x, column] + p.discount * theta[each, 0, y] - theta[here])
        return put(theta, here, theta[here] + change), put(lag, here, lag[here] + n * change), y

    def td(state: State, n: Any, draws: Any) -> State:
        theta, total, x, *rest = state
        column, direction = choose(x, draws), psi[x]
        y = to[x, column]
        gap = p.discount * psi[y] - direction
        gain = alphas * (reward[x, column][:, None] + xp.einsum("rsd,rd->rs", theta, gap))
        if rest:
            trace, window = rest
            leaving = (n >= p.tau) * p.decay**p.tau * psi[window[n % p.tau]]
            direction = p.decay * trace + direction - leaving
            rest = [direction, put(window, n % p.tau, x)]
        theta = theta + gain[:, :, None] * direction[:, None]
        return theta, total + theta, y, *rest

    return {"lms": lms, "lsa": lsa, "tabular": tabular, "td": td}[p.kind]


def errors(p: Problem, replicas: int, advance: Callable[[State, int], State]) -> Array:
    """`advance` takes a state from one checkpoint, given by its index, to the next."""
    state, out = first_state(p, replicas), []
    for mark in range(CHECKPOINTS):
        state = advance(state, mark)
        out.append(((np.asarray(state[0]) - p.star) ** 2).sum(axis=2))
    theta, total = np.asarray(state[0]), np.asarray(state[1])
    average = theta - total / p.steps if p.kind == "tabular" else total / p.steps
    return np.stack([*out, ((average - p.star) ** 2).sum(axis=2)], axis=2)


def with_numpy(p: Problem, replicas: int) -> Array:
    rng, step, span = np.random.default_rng(2), stepper(p, np), p.steps // CHECKPOINTS
    sample = rng.standard_normal if p.kind == "lms" else rng.random

    def advance(state: State, mark: int) -> State:
        for n in range(mark * span, (mark + 1) * span):
            state = step(state, n, sample(replicas))
        return state

    return errors(p, replicas, advance)


def with_jax(p: Problem) -> Peer:
    step, span = stepper(p, jnp), p.steps // CHECKPOINTS
    sample = jax.random.normal if p.kind == "lms" else jax.random.uniform

    @cache
    def scan(replicas: int) -> Callable[[State, int], State]:
        def advance(state: State, mark: int) -> State:
            draws = sample(jax.random.fold_in(jax.random.key(3), mark), (span, replicas))
            inputs = (mark * span + jnp.arange(span), draws)
            last: State = jax.lax.scan(lambda s, given: (step(s, *given), None), state, inputs)[0]
            return last

        return jax.jit(advance)

    return lambda replicas: errors(p, replicas, scan(replicas))
