"""Export a Gymnasium environment and a policy as a surestep problem.

    python export_gymnasium.py FrozenLake-v1 lake --policy policy.npy
    surestep analyze lake/problem.toml

`export_table` writes the exact model of an environment that has a transition table, as the
toy-text ones do. `export_log` runs any environment and writes a log of features.
"""

import argparse
import csv
import json
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

Table = Iterable[Sequence[object]]


def export_table(
    env: gymnasium.Env[Any, Any],
    folder: Path,
    policy: ArrayLike | None = None,
    discount: float = 0.99,
    features: ArrayLike | None = None,
) -> Path:
    """Write the model of `env` under `policy`, and return the problem file.

    `policy` holds an action for each state, or a row of action probabilities; it defaults to
    uniform. `features` has a row for each state, and defaults to tabular. Time limits are ignored.
    """
    model: Any = env.unwrapped
    if not (hasattr(model, "P") and hasattr(model, "initial_state_distrib")):
        raise ValueError("the environment has no transition table; use export_log")
    states, actions = len(model.P), len(model.P[0])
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

    rows: list[Sequence[object]] = [("from", "to", "probability", "reward", "terminal")]
    for state in range(states):
        for action in map(int, np.flatnonzero(shares[state])):
            for probability, to, reward, terminal in model.P[state][action]:
                share = float(shares[state, action]) * probability
                rows.append((state, int(to), share, float(reward), int(terminal)))
    tables: dict[str, Table] = {"transitions.csv": rows}
    settings: dict[str, object] = {
        "transitions": "transitions.csv",
        "features": "tabular",
    }
    if features is not None:
        matrix = np.asarray(features, dtype=float)
        if matrix.ndim != 2 or len(matrix) != states:
            raise ValueError(
                f"the features must have a row for each of the {states} states"
            )
        header = ["state", *(f"f{i}" for i in range(matrix.shape[1]))]
        tables["features.csv"] = [
            header,
            *([x, *row] for x, row in enumerate(matrix.tolist())),
        ]
        settings["features"] = "features.csv"
    start = {
        str(x): float(p) for x, p in enumerate(model.initial_state_distrib) if p > 0
    }
    return _write(folder, {**settings, "discount": discount}, tables, start)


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
    given = parser.parse_args()
    try:
        policy, features = (
            np.load(f) if f else None for f in (given.policy, given.features)
        )
        env = gymnasium.make(given.environment)
        print(export_table(env, given.folder, policy, given.discount, features))
    except (OSError, ValueError, gymnasium.error.Error) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
