"""A problem from a Gymnasium environment and a policy."""

from typing import Any

from . import _environment_log, _environment_table
from ._builders import Data, td
from ._problem import Problem

# A log of which no size is given ends at the first of these.
_DEFAULT_EPISODES = 100
_DEFAULT_STEPS = 1_000_000


def from_gymnasium(
    env: Any,
    policy: Data = "uniform",
    features: Data = None,
    *,
    discount: float = 0.99,
    target_policy: Data = None,
    episodes: int | None = None,
    log_steps: int | None = None,
    seed: int | None = None,
    name: str | None = None,
    **keys: Any,
) -> Problem:
    """TD learning of the values of `policy` in a Gymnasium environment.

    An environment with a transition table, as the toy-text ones have, gives the exact model, with
    its time limit. One that does not behave as its table says, as under most wrappers, is refused.
    With `episodes` or `log_steps` the environment is run and logged instead, wrappers and all. One
    that has no table is always logged, by default for 100 episodes.

    env            The environment, or its name.
    policy         "uniform", an action for each state, probabilities [state, action], or a function
                   from an observation to an action or to the probabilities of the actions.
    features       A function from an observation to a vector, dense or sparse, or the `features`
                   of `td`. By default they are tabular, or else the observation itself. With
                   `values="actions"`, the function also takes the action.
    discount       The discount γ.
    target_policy  As `policy`: the one that is evaluated, where that is another.
    episodes       Log this many episodes.
    log_steps      Log this many steps. With `episodes`, the log ends at the first of the two.
    seed           The seed of the log, and the default seed of the problem's analyses.
    name           What answers call the problem; by default the environment's name.
    keys           Any other keyword of `td`, such as `lambda_` or `algorithm`.
    """
    import gymnasium

    if isinstance(env, str):
        try:
            env = gymnasium.make(env)
        except gymnasium.error.Error as error:
            raise ValueError(f"`env`: {error}") from error
    if not isinstance(env, gymnasium.Env):
        raise ValueError(f"`env` must be one Gymnasium environment, but is a {type(env).__name__}")
    if name is None:
        name = env.spec.id if env.spec else type(env.unwrapped).__name__
    if policy is None:
        policy = "uniform"
    if episodes is None and log_steps is None:
        if _environment_table.has_table(env):
            by_action = keys.get("values") == "actions"
            data = _environment_table.model(env, policy, target_policy, features, by_action)
            return td(**(data | keys), discount=discount, seed=seed, name=name)
        episodes = _DEFAULT_EPISODES
        log_steps = _DEFAULT_STEPS
    size = _environment_log.Size(episodes, log_steps)
    data = _environment_log.run(env, policy, target_policy, features, size, seed or 0)
    return td(**(data | keys), discount=discount, seed=seed, name=name)
