"""Export a Gymnasium environment and a policy as a surestep problem.

    python export_gymnasium.py FrozenLake-v1 lake --policy policy.npy
    surestep analyze lake/problem.toml

`export_table` writes the exact model of an environment that has a transition table, as the
toy-text ones do, and refuses one that does not behave as its table says. `export_state_log` runs
any environment with numbered states, and `export_log` any other, and each writes a log.
"""

import argparse
import csv
import json
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import wrappers
from numpy.typing import ArrayLike, NDArray

Table = Iterable[Sequence[object]]
Matrix = NDArray[np.float64]

# These leave the states, rewards and ends of episodes as they are.
HARMLESS_WRAPPERS = (
    wrappers.HumanRendering,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
)
# A time limit that cuts a smaller share of the episodes is left out of the model.
NEGLIGIBLE = 1e-6
# The most entries in the table of features of a model that counts its steps.
MOST_ENTRIES = 2_000_000
USE_A_LOG = "export a log instead, with --log STEPS, export_state_log or export_log"


class Move(NamedTuple):
    state: int
    to: int
    probability: float
    reward: float
    terminal: bool


def export_table(
    env: gymnasium.Env[Any, Any],
    folder: Path,
    policy: ArrayLike | None = None,
    discount: float = 0.99,
    features: ArrayLike | None = None,
) -> Path:
    """Write the model of `env` under `policy`, and return the problem file.

    `policy` holds an action for each state, or a row of action probabilities; it defaults to
    uniform. `features` has a row for each state, and defaults to tabular. Where a time limit cuts
    episodes short, the model's states also count the steps. `env.unwrapped` has no time limit.
    """
    limit = _time_limit(env)
    model: Any = env.unwrapped
    _check_table(model)
    states, actions = len(model.P), len(model.P[0])
    shares = _shares(policy, states, actions)
    matrix = _feature_matrix(features, states)
    moves = [
        Move(
            state,
            int(to),
            float(shares[state, action] * chance),
            float(reward),
            bool(terminal),
        )
        for state in range(states)
        for action in map(int, np.flatnonzero(shares[state]))
        for chance, to, reward, terminal in model.P[state][action]
    ]
    initial = np.asarray(model.initial_state_distrib, dtype=float)
    start = {str(x): float(share) for x, share in enumerate(initial) if share > 0}
    header = ["from", "to", "probability", "reward", "terminal"]
    tables: dict[str, Table] = {}
    if limit is None or _share_cut(moves, initial, limit) < NEGLIGIBLE:
        tables["transitions.csv"] = [
            header,
            *((*move[:4], int(move.terminal)) for move in moves),
        ]
        if matrix is not None:
            tables["features.csv"] = _feature_table(
                matrix, {x: x for x in range(states)}
            )
    else:
        visited = _visited(moves, initial)
        if (
            len(visited) * limit * (states if matrix is None else matrix.shape[1])
            > MOST_ENTRIES
        ):
            raise ValueError(
                f"the time limit of {limit} steps cuts {_share_cut(moves, initial, limit):.2%} of the "
                f"episodes, and a model that counts them is too large; {USE_A_LOG}, or leave the "
                "limit out, with --no-time-limit or env.unwrapped"
            )
        rows = _timed_rows([move for move in moves if move.state in visited], limit)
        tables["transitions.csv"] = [[*header, "truncated"], *rows]
        labels = {f"{x}@{step}": x for step in range(limit) for x in sorted(visited)}
        tables["features.csv"] = _feature_table(
            np.eye(states) if matrix is None else matrix, labels
        )
        start = {f"{state}@0": share for state, share in start.items()}
    settings = {
        "transitions": "transitions.csv",
        "features": "features.csv" if "features.csv" in tables else "tabular",
        "discount": discount,
    }
    return _write(folder, settings, tables, start)


def _time_limit(env: gymnasium.Env[Any, Any]) -> int | None:
    """The shortest time limit around `env`. Any wrapper that may change its behaviour is refused."""
    limits = []
    while isinstance(env, gymnasium.Wrapper):
        if type(env) is wrappers.TimeLimit:
            limits.append(env._max_episode_steps)
        elif type(env) not in HARMLESS_WRAPPERS:
            raise ValueError(
                f"the wrapper {type(env).__name__} is not in the transition table; {USE_A_LOG}"
            )
        env = env.env
    return min(limits, default=None)


def _check_table(model: Any) -> None:
    """Refuse an environment that has no table, or that does something which its table does not list."""
    if not (hasattr(model, "P") and hasattr(model, "initial_state_distrib")):
        raise ValueError(f"the environment has no transition table; {USE_A_LOG}")
    if getattr(model, "fickle_passenger", False):
        raise ValueError(
            f"a fickle passenger is not in the transition table; {USE_A_LOG}"
        )
    if all(
        method.__module__.startswith("gymnasium.envs.toy_text")
        for method in (model.step, model.reset)
    ):
        return
    # A `step` or `reset` of the user's own is tried out.
    rng = np.random.default_rng(0)
    state, _ = model.reset(seed=0)
    listed = model.initial_state_distrib[state] > 0
    for _ in range(10_000):
        action = int(rng.integers(len(model.P[state])))
        outcomes = [
            tuple(outcome[1:]) for outcome in model.P[state][action] if outcome[0] > 0
        ]
        state, reward, terminal, truncated, _ = model.step(action)
        if not listed or truncated or (state, reward, terminal) not in outcomes:
            raise ValueError(
                f"the environment does not follow its transition table; {USE_A_LOG}"
            )
        if terminal:
            state, _ = model.reset()
            listed = model.initial_state_distrib[state] > 0


def _shares(policy: ArrayLike | None, states: int, actions: int) -> Matrix:
    """The probability of each action in each state."""
    shares = (
        np.full((states, actions), 1 / actions)
        if policy is None
        else np.asarray(policy)
    )
    if shares.shape == (states,):
        shares = shares[:, None] == np.arange(actions)
    if shares.shape != (states, actions):
        raise ValueError(
            f"the policy must have the shape ({states},) or ({states}, {actions})"
        )
    if not ((shares >= 0).all() and np.allclose(shares.sum(axis=1), 1)):
        raise ValueError(
            "the policy must give each state a valid action, or shares that sum to 1"
        )
    return np.asarray(shares, dtype=float)


def _feature_matrix(features: ArrayLike | None, states: int) -> Matrix | None:
    if features is None:
        return None
    matrix = np.asarray(features, dtype=float)
    if matrix.ndim != 2 or len(matrix) != states:
        raise ValueError(
            f"the features must have a row for each of the {states} states"
        )
    return matrix


def _feature_table(matrix: Matrix, states: Mapping[Any, int]) -> Table:
    """A row for each label, with the features of the state that it stands for."""
    yield ["state", *(f"f{i}" for i in range(matrix.shape[1]))]
    for label, state in states.items():
        yield [label, *matrix[state].tolist()]


def _share_cut(moves: Sequence[Move], initial: Matrix, limit: int) -> float:
    """The probability that an episode has not ended after `limit` steps."""
    going_on = [move for move in moves if not move.terminal]
    origins = np.array([move.state for move in going_on], dtype=int)
    targets = np.array([move.to for move in going_on], dtype=int)
    chances = np.array([move.probability for move in going_on])
    law = initial
    for _ in range(limit):
        law = np.bincount(targets, law[origins] * chances, len(initial)).astype(float)
        if law.sum() < NEGLIGIBLE:
            break
    return float(law.sum())


def _visited(moves: Sequence[Move], initial: Matrix) -> set[int]:
    steps = {
        (move.state, move.to)
        for move in moves
        if move.probability > 0 and not move.terminal
    }
    visited = set(map(int, np.flatnonzero(initial)))
    while new := {to for state, to in steps if state in visited} - visited:
        visited |= new
    return visited


def _timed_rows(moves: Sequence[Move], limit: int) -> Table:
    """The transitions between the states `x@n`, where `n` steps of the episode have been taken."""
    for step in range(limit):
        for move in (move for move in moves if move.probability > 0):
            yield [
                f"{move.state}@{step}",
                f"{move.to}@{(step + 1) % limit}",
                move.probability,
                move.reward,
                int(move.terminal),
                int(step + 1 == limit and not move.terminal),
            ]


def export_state_log(
    env: gymnasium.Env[Any, Any],
    folder: Path,
    policy: ArrayLike | None = None,
    discount: float = 0.99,
    features: ArrayLike | None = None,
    steps: int = 100_000,
    seed: int = 0,
) -> Path:
    """Run `env`, with all its wrappers, and return the problem file of the log of its states.

    The states and actions must be numbered from 0. The other arguments are as for `export_table`.
    """
    states, actions = (
        _count(space) for space in (env.observation_space, env.action_space)
    )
    thresholds = np.cumsum(_shares(policy, states, actions), axis=1)
    matrix = _feature_matrix(features, states)

    def rows() -> Table:
        yield ["state", "reward", "next_state", "terminal", "truncated"]
        state, _ = env.reset(seed=seed)
        # The environment's own generator starts from `seed`, and the actions must not repeat its draws.
        for draw in np.random.default_rng([seed, 1]).random(steps):
            action = np.searchsorted(
                thresholds[state], draw * thresholds[state, -1], side="right"
            )
            to, reward, terminal, truncated, _ = env.step(int(action))
            yield [int(state), float(reward), int(to), int(terminal), int(truncated)]
            state = env.reset()[0] if terminal or truncated else to

    tables = {"log.csv": rows()}
    if matrix is not None:
        tables["features.csv"] = _feature_table(matrix, {x: x for x in range(states)})
    settings = {
        "log": "log.csv",
        "features": "tabular" if matrix is None else "features.csv",
        "discount": discount,
    }
    return _write(folder, settings, tables, {})


def _count(space: gymnasium.Space[Any]) -> int:
    if not isinstance(space, gymnasium.spaces.Discrete) or space.start != 0:
        raise ValueError(
            "the states and actions are not numbered from 0; use export_log"
        )
    return int(space.n)


def export_log(
    env: gymnasium.Env[Any, Any],
    folder: Path,
    policy: Callable[[Any], Any],
    features: Callable[[Any], ArrayLike],
    episodes: int = 100,
    discount: float = 0.99,
    seed: int = 0,
) -> Path:
    """Run `policy` from observations to actions, log `features`, and return the problem file."""

    def encode(observation: object) -> list[float]:
        return [float(x) for x in np.ravel(features(observation))]

    names = [f"f{i}" for i in range(len(encode(env.reset(seed=seed)[0])))]

    def rows() -> Table:
        yield [
            "episode",
            "reward",
            "terminal",
            "truncated",
            *names,
            *(f"next_{n}" for n in names),
        ]
        for episode in range(episodes):
            observation, _ = env.reset(seed=seed + episode)
            now, terminal, truncated = encode(observation), False, False
            while not (terminal or truncated):
                observation, reward, terminal, truncated, _ = env.step(
                    policy(observation)
                )
                before, now = now, encode(observation)
                yield [
                    episode,
                    float(reward),
                    int(terminal),
                    int(truncated),
                    *before,
                    *now,
                ]

    settings = {"log": "log.csv", "feature_columns": names, "discount": discount}
    return _write(folder, settings, {"log.csv": rows()}, {})


def _write(
    folder: Path,
    settings: Mapping[str, object],
    tables: Mapping[str, Table],
    start: Mapping[str, float],
) -> Path:
    """Create `folder`, whole or not at all."""
    if folder.exists():
        raise FileExistsError(f"{folder} exists already")
    lines = [
        "[td]",
        *(f"{key} = {json.dumps(value)}" for key, value in settings.items()),
    ]
    if start:
        lines += [
            "",
            "[td.start]",
            *(f'"{state}" = {share}' for state, share in start.items()),
        ]
    lines += ["", "[run]", "steps = 100000", ""]
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        staged = Path(scratch, "problem")
        staged.mkdir()
        (staged / "problem.toml").write_text("\n".join(lines), encoding="utf-8")
        for name, rows in tables.items():
            with (staged / name).open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows(rows)
        staged.rename(folder)
    return folder / "problem.toml"


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Export a toy-text environment and a policy."
    )
    parser.add_argument("environment", help="such as FrozenLake-v1")
    parser.add_argument("folder", type=Path, help="a new folder for the problem")
    parser.add_argument(
        "--policy", help=".npy of actions or their probabilities, by state"
    )
    parser.add_argument(
        "--features", help=".npy with a row for each state (default: tabular)"
    )
    parser.add_argument("--discount", type=float, default=0.99)
    parser.add_argument(
        "--log",
        type=int,
        metavar="STEPS",
        help="log this many steps, in place of the model",
    )
    parser.add_argument(
        "--no-time-limit", action="store_true", help="let episodes run until they end"
    )
    given = parser.parse_args()
    try:
        policy, features = (
            np.load(f) if f else None for f in (given.policy, given.features)
        )
        env = gymnasium.make(
            given.environment, max_episode_steps=-1 if given.no_time_limit else None
        )
        arguments = (env, given.folder, policy, given.discount, features)
        print(
            export_table(*arguments)
            if given.log is None
            else export_state_log(*arguments, steps=given.log)
        )
    except (OSError, ValueError, gymnasium.error.Error) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
