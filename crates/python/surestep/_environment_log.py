"""A log of a policy in any Gymnasium environment."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ._policies import probabilities, shares
from ._progress import Meter
from ._record import Floats
from ._sparse import SparseRows

# An environment whose episodes never end would otherwise fill the memory.
_MOST_STEPS = 10_000_000


class Size:
    """When a log ends: after so many episodes or steps, whichever comes first."""

    def __init__(self, episodes: int | None, steps: int | None) -> None:
        self.episodes = _count("episodes", episodes)
        self.steps = _count("log_steps", steps)

    def share(self, episodes: int, steps: int) -> float:
        """How much of the log so many episodes and steps are."""
        if steps > _MOST_STEPS:
            raise ValueError(
                f"`episodes`: the log is past the limit of {_MOST_STEPS} steps; give `log_steps`"
            )
        return max(episodes / self.episodes, steps / self.steps)


def _count(argument: str, count: Any) -> float:
    if count is None:
        return math.inf
    if not (isinstance(count, int | float | np.number) and 1 <= count <= _MOST_STEPS and count == int(count)):
        raise ValueError(f"`{argument}` must be a whole number from 1 to {_MOST_STEPS}, but is {count!r}")
    return int(count)


class Actor:
    """Draws the actions, each with its importance ratio."""

    def __init__(self, env: Any, policy: Any, target_policy: Any, seed: int) -> None:
        # The environment's own generator starts from `seed`, and the actions must not repeat its draws.
        self._rng = np.random.default_rng([seed, 1])
        self._actions = _numbered(env.action_space)
        env.action_space.seed(int(self._rng.integers(2**32)))
        self._policy = self._function(env, "policy", policy)
        self._target = None if target_policy is None else self._function(env, "target_policy", target_policy)
        if self._target and self._actions is None:
            raise ValueError("`target_policy` needs actions that are numbered from 0")

    def _function(self, env: Any, argument: str, policy: Any) -> Callable[[Any], Any]:
        states = _numbered(env.observation_space)
        if callable(policy):
            return lambda observation: policy(observation)
        if isinstance(policy, str) and policy.lower() == "uniform":
            if self._actions is None:
                return lambda _: env.action_space.sample()
            uniform = np.full(self._actions, 1 / self._actions)
            return lambda _: uniform
        if states is None or self._actions is None:
            raise ValueError(
                f'`{argument}` must be "uniform" or a function, as the states or actions are not numbered from 0'
            )
        table = shares(argument, policy, states, self._actions)
        return lambda state: table[state]

    def act(self, observation: Any) -> tuple[Any, float]:
        choice = self._policy(observation)
        if self._actions is None:
            return choice, 1.0
        if self._target and np.ndim(choice) == 0:
            raise ValueError("with `target_policy`, `policy` must give the probabilities of the actions")
        law = probabilities("policy", choice, self._actions)
        action = self._draw(law)
        if not self._target:
            return action, 1.0
        target = probabilities("target_policy", self._target(observation), self._actions)
        if target[law == 0].any():
            raise ValueError("`target_policy` takes an action that `policy` never does")
        return action, target[action] / law[action]

    def _draw(self, law: Floats) -> int:
        thresholds = law.cumsum()
        return int(thresholds.searchsorted(self._rng.random() * thresholds[-1], side="right"))


def run(env: Any, policy: Any, target_policy: Any, features: Any, size: Size, seed: int) -> dict[str, Any]:
    """The keywords of `td` for a log of the environment."""
    if not (isinstance(seed, int | np.integer) and seed >= 0):
        raise ValueError(f"`seed` must be a whole number from 0 on, but is {seed!r}")
    outcomes: list[tuple[float, bool, bool, float]] = []
    observations = _observe(env, Actor(env, policy, target_policy, seed), size, int(seed), outcomes)
    if callable(features):
        logged: Any = SparseRows.of(map(features, observations))
        features = "observations"
    else:
        logged = np.array([_flat(observation) for observation in observations])
        if features is None:
            features = "tabular" if _is_discrete(env.observation_space) else "observations"
    rewards, terminations, truncations, weights = np.array(outcomes).T
    log = {
        "observations": logged,
        "rewards": rewards,
        "terminations": terminations,
        "truncations": truncations,
    }
    if target_policy is not None:
        log["weight"] = weights
    return {"log": log, "features": features}


def _observe(
    env: Any, actor: Actor, size: Size, seed: int, outcomes: list[tuple[float, bool, bool, float]]
) -> Iterator[Any]:
    """Every observation, the last of each episode too, as in Minari. The rest of each step goes to `outcomes`."""
    episodes = 0
    with Meter() as meter:
        while size.share(episodes, len(outcomes)) < 1:
            observation, _ = env.reset(seed=seed if episodes == 0 else None)
            yield observation
            has_ended = False
            while not has_ended:
                action, weight = actor.act(observation)
                observation, reward, terminal, truncated, _ = env.step(action)
                share = size.share(episodes, len(outcomes) + 1)
                has_ended = bool(terminal or truncated or share >= 1)
                outcomes.append((float(reward), bool(terminal), has_ended and not terminal, weight))
                if len(outcomes) % 2000 == 0:
                    meter("running the environment", share)
                yield observation
            episodes += 1


def _flat(observation: Any) -> Any:
    """The numbers of an observation, copied, as an environment may write the next one over them."""
    if isinstance(observation, dict):
        observation = tuple(observation[name] for name in sorted(observation))
    if isinstance(observation, tuple):
        return np.concatenate([_flat(part) for part in observation])
    return np.array(observation).ravel()


def _numbered(space: Any) -> int | None:
    """The size of a space whose members are 0, 1, 2, …"""
    from gymnasium import spaces

    return int(space.n) if isinstance(space, spaces.Discrete) and space.start == 0 else None


def _is_discrete(space: Any) -> bool:
    from gymnasium import spaces

    if isinstance(space, spaces.Tuple):
        return all(map(_is_discrete, space.spaces))
    return isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
