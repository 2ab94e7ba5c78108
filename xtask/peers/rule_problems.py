"""The problems on which rules are timed, both as arrays and as problem files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]

DISCOUNT = 0.9
POLE = 0.9
NOISE = 0.01
EPSILON = 1e-3
BLOCK = 1000


@dataclass(frozen=True)
class Process:
    """Each array has a row for each state and a column for each successor. The last state is the end."""

    cumulative: Array
    to: Array
    reward: Array
    ratio: Array
    # A run and each episode start in one of this many first states.
    starts: int
    # A row for each state: the features, or the indices of those that are 1.
    features: Array
    dimension: int


@dataclass(frozen=True)
class Plant:
    """A Gaussian autoregression through `response`, which a filter cancels through `path`."""

    response: Array
    path: Array
    dimension: int


@dataclass(frozen=True)
class Recording:
    input: Array
    desired: Array
    dimension: int


@dataclass(frozen=True)
class Workload:
    rule: str
    lam: float
    step: float
    data: Process | Plant | Recording


def random_process(rng: np.random.Generator, to: Array, features: Array, dimension: int) -> Process:
    cumulative = rng.dirichlet(np.full(to.shape[1], 8.0), len(to)).cumsum(axis=1)
    return Process(
        cumulative, to, rng.normal(size=to.shape), np.ones(to.shape), 1, features, dimension
    )


def successors(rng: np.random.Generator, states: int, count: int) -> Array:
    jumps = [[1, *(2 + rng.choice(states - 2, count - 1, replace=False))] for _ in range(states)]
    return np.asarray((np.arange(states)[:, None] + jumps) % states)


def off_policy(rng: np.random.Generator, dimension: int) -> Process:
    states = max(64, 2 * dimension)
    features = rng.normal(size=(states + 1, dimension)) / np.sqrt(dimension)
    features[-1] = 0
    process = random_process(rng, successors(rng, states, 4), features, dimension)
    behaviour = np.diff(process.cumulative, axis=1, prepend=0)
    target = behaviour * rng.uniform(0.6, 1.4, behaviour.shape)
    process.ratio[:] = target / target.sum(axis=1, keepdims=True) / behaviour
    return process


def collision() -> Process:
    table = Path(__file__).parents[2] / "crates/files/problems/collision/features.csv"
    features = np.vstack([np.loadtxt(table, delimiter=",", skiprows=1)[:, 1:], np.zeros(6)])
    return Process(
        cumulative=np.array([[1.0, 1.0]] * 4 + [[0.5, 1.0]] * 4),
        to=np.array([[state + 1, 8] for state in range(8)]),
        reward=np.array([[0.0, 0.0]] * 7 + [[1.0, 0.0]]),
        ratio=np.array([[1.0, 0.0]] * 4 + [[2.0, 0.0]] * 4),
        starts=4,
        features=features,
        dimension=6,
    )


def tiles(rng: np.random.Generator) -> Process:
    """A walk on a torus of 40 × 40 states, under 8 tilings of 11 × 11 tiles."""
    row, column = np.divmod(np.arange(1600), 40)
    moves = [(0, 1), (0, -1), (1, 0), (-1, 0)]
    to = np.stack([(row + down) % 40 * 40 + (column + right) % 40 for down, right in moves], axis=1)
    active = [121 * t + (2 * row + t) // 8 * 11 + (2 * column + 3 * t % 8) // 8 for t in range(8)]
    return random_process(rng, to, np.stack(active, axis=1), 8 * 121)


def tabular(rng: np.random.Generator) -> Process:
    return random_process(rng, successors(rng, 500, 6), np.arange(500)[:, None], 500)


def plant(rng: np.random.Generator, taps: int, length: int) -> Plant:
    path = rng.normal(size=length) * 0.8 ** np.arange(length)
    response = rng.normal(size=taps) * 0.9 ** np.arange(taps)
    return Plant(response, path / np.linalg.norm(path), taps)


def complex_recording(rng: np.random.Generator, taps: int) -> Recording:
    def noise(count: int) -> Array:
        return np.asarray(rng.normal(size=count) + 1j * rng.normal(size=count)) / np.sqrt(2)

    samples = noise(20_000)
    desired = np.convolve(samples, noise(taps) / np.sqrt(taps))[: len(samples)]
    return Recording(samples, desired + 0.1 * noise(len(samples)), taps)


def workload(name: str, seed: int) -> Workload:
    rng = np.random.default_rng(seed)
    kind, _, size = name.rpartition("-")
    if kind == "tdrc":
        return Workload("tdrc", 0.5, 0.02, off_policy(rng, int(size)))
    if kind == "filtered-x":
        return Workload("filtered-x", 0.0, 0.01, plant(rng, int(size), int(size) // 4))
    if kind == "complex-lms":
        return Workload("lms", 0.0, 0.1 / int(size), complex_recording(rng, int(size)))
    if size == "collision":
        return Workload(kind, 0.5, 0.002, collision())
    if size == "tiles":
        return Workload(kind, 0.9, 0.005, tiles(rng))
    return Workload(kind, 0.9, 0.05, tabular(rng))


def write(work: Workload, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    data = work.data
    algorithm = f'[algorithm]\nname = "{work.rule}"\n'
    if isinstance(data, Process):
        end = len(data.to)
        shares = np.diff(data.cumulative, axis=1, prepend=0)
        lines = ["from,to,probability,reward,terminal,weight"]
        for at in zip(*np.nonzero(shares), strict=True):
            ends = data.to[at] == end
            to = "" if ends else data.to[at]
            lines.append(f"{at[0]},{to},{shares[at]},{data.reward[at]},{ends:d},{data.ratio[at]}")
        (folder / "transitions.csv").write_text("\n".join(lines))
        features = data.features[:end]
        if features.dtype.kind == "i":
            features = np.zeros((end, data.dimension))
            np.put_along_axis(features, data.features, 1.0, axis=1)
        np.save(folder / "features.npy", features)
        table = "tabular" if data.features.shape[1] == 1 else "features.npy"
        start = ", ".join(f'"{state}" = {1 / data.starts}' for state in range(data.starts))
        text = (
            f'[td]\ntransitions = "transitions.csv"\nfeatures = "{table}"\n'
            f"discount = {DISCOUNT}\nlambda = {work.lam}\nstart = {{ {start} }}\n"
        )
    elif isinstance(data, Plant):
        text = (
            f"[lms]\nar = [{POLE}]\nvariance = {1 - POLE**2}\ntaps = {data.dimension}\n"
            f"response = {data.response.tolist()}\nnoise_variance = {NOISE}\n"
            f"normalized = true\nepsilon = {EPSILON}\n"
        )
        algorithm += f"secondary_path = {data.path.tolist()}\n"
    else:
        np.save(folder / "input.npy", data.input)
        np.save(folder / "desired.npy", data.desired)
        text = (
            '[lms]\ninput = "input.npy"\ndesired = "desired.npy"\n'
            f"taps = {data.dimension}\nblock = {BLOCK}\n"
        )
    path = folder / "problem.toml"
    path.write_text(text + algorithm)
    return path
