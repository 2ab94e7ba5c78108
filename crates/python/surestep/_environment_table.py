"""The exact model of a Gymnasium environment that has a transition table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._policies import shares
from ._record import Floats
from ._sparse import SparseRows

# These leave the states, the rewards and the ends of episodes as they are.
_HARMLESS_WRAPPERS = (
    "HumanRendering",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
)
# A time limit that cuts a smaller share of the episodes is left out of the model.
_NEGLIGIBLE = 1e-6
# The most states of a model that counts its steps.
_MOST_STATES = 20_000
_TRIAL_STEPS = 10_000
_USE_A_LOG = "log it instead, with `episodes` or `log_steps`"

_MOVE = [
    ("from", int),
    ("action", int),
    ("probability", float),
    ("to", int),
    ("reward", float),
    ("terminal", bool),
]


def has_table(env: Any) -> bool:
    """Whether the environment lists its transitions and its first states."""
    return hasattr(env.unwrapped, "P") and hasattr(env.unwrapped, "initial_state_distrib")


def model(env: Any, policy: Any, target_policy: Any, features: Any, by_action: bool) -> dict[str, Any]:
    """The keywords of `td` for the environment. With `by_action`, the values are those of actions."""
    limit = _time_limit(env)
    inner = env.unwrapped
    _check_behaviour(inner)
    states = len(inner.P)
    actions = len(inner.P[0])
    outcomes = [
        (state, action, *outcome)
        for state in range(states)
        for action in range(actions)
        for outcome in inner.P[state][action]
    ]
    moves = np.array(outcomes, dtype=_MOVE)
    initial = np.asarray(inner.initial_state_distrib, dtype=float)
    policies = {"policy": shares("policy", policy, states, actions)}
    if target_policy is not None:
        policies["target_policy"] = shares("target_policy", target_policy, states, actions)
    if callable(features):
        subjects = (
            [(state, action) for state in range(states) for action in range(actions)]
            if by_action
            else [(state,) for state in range(states)]
        )
        features = SparseRows.of(features(*subject) for subject in subjects)
    start = {state: initial[state] for state in np.flatnonzero(initial)}

    chances = moves["probability"] * policies["policy"][moves["from"], moves["action"]]
    cut = 0.0 if limit is None else _share_cut(moves, chances, initial, limit)
    if limit is None or cut < _NEGLIGIBLE:
        return {
            "transitions": moves,
            "features": "tabular" if features is None else features,
            "start": start,
            **policies,
        }

    moves = moves[chances > 0]
    visited = _visited(moves, initial)
    if visited.sum() * limit > _MOST_STATES:
        raise ValueError(
            f"`env`: the time limit of {limit} steps cuts {100 * cut:.3g}% of the episodes, and a model that counts "
            f"the steps is too large; {_USE_A_LOG}, or leave the limit out with `env.unwrapped`"
        )
    rows = _feature_rows(features, states * actions if by_action else states)
    return {
        "transitions": _timed(moves[visited[moves["from"]]], states, limit),
        "features": rows.repeated(limit, actions if by_action else None),
        "start": start,
        **{name: np.tile(table, (limit, 1)) for name, table in policies.items()},
    }


def _time_limit(env: Any) -> int | None:
    """The shortest time limit around `env`. Any wrapper that may change its behaviour is refused."""
    import gymnasium

    harmless = [getattr(gymnasium.wrappers, name) for name in _HARMLESS_WRAPPERS]
    limits = []
    while isinstance(env, gymnasium.Wrapper):
        if type(env) is gymnasium.wrappers.TimeLimit:
            limits.append(env._max_episode_steps)
        elif type(env) not in harmless:
            raise ValueError(
                f"`env`: the wrapper {type(env).__name__} is not in the transition table; {_USE_A_LOG}"
            )
        env = env.env
    return min(limits, default=None)


def _check_behaviour(env: Any) -> None:
    """Refuse an environment that does something which its table does not list."""
    if getattr(env, "fickle_passenger", False):
        raise ValueError(f"`env`: a fickle passenger is not in the transition table; {_USE_A_LOG}")
    if all(method.__module__.startswith("gymnasium.envs.toy_text") for method in (env.step, env.reset)):
        return
    # A `step` or a `reset` of the user's own is tried out.
    rng = np.random.default_rng(0)
    state, _ = env.reset(seed=0)
    is_start = True
    for _ in range(_TRIAL_STEPS):
        may_start = not is_start or env.initial_state_distrib[state] > 0
        action = int(rng.integers(len(env.P[state])))
        listed = [tuple(outcome[1:]) for outcome in env.P[state][action] if outcome[0] > 0]
        state, reward, is_start, truncated, _ = env.step(action)
        if not may_start or truncated or (state, reward, is_start) not in listed:
            raise ValueError(f"`env`: the environment does not follow its transition table; {_USE_A_LOG}")
        if is_start:
            state, _ = env.reset()


def _share_cut(moves: NDArray[Any], chances: Floats, initial: Floats, limit: int) -> float:
    """The probability that an episode has not ended after `limit` steps."""
    going_on = np.where(moves["terminal"], 0.0, chances)
    law = initial
    for _ in range(limit):
        law = np.bincount(moves["to"], law[moves["from"]] * going_on, len(initial)).astype(float)
        if law.sum() < _NEGLIGIBLE:
            break
    return float(law.sum())


def _visited(moves: NDArray[Any], initial: Floats) -> NDArray[np.bool_]:
    going_on = moves[~moves["terminal"]]
    visited = initial > 0
    while not visited[reached := going_on["to"][visited[going_on["from"]]]].all():
        visited[reached] = True
    return visited


def _timed(moves: NDArray[Any], states: int, limit: int) -> dict[str, NDArray[Any]]:
    """The moves between the states `n·states + x`: `x` after `n` steps of the episode."""
    columns = {name: np.tile(moves[name], limit) for name, _ in _MOVE}
    step = np.repeat(np.arange(limit), len(moves))
    columns["from"] += step * states
    columns["to"] += (step + 1) % limit * states
    return {**columns, "truncated": (step + 1 == limit) & ~columns["terminal"]}


def _feature_rows(features: Any, count: int) -> SparseRows:
    if features is None or (isinstance(features, str) and features.lower() == "tabular"):
        return SparseRows.identity(count)
    rows = SparseRows.of_matrix(features, count)
    if len(rows) != count:
        raise ValueError(f"`features` must have {count} rows, but has {len(rows)}")
    return rows
