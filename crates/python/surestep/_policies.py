"""Policies for a Gymnasium environment, as tables and as functions."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ._record import Floats

# A function that draws its action is told from one that does not by this many calls in all.
_TRIALS = 5000


def shares(argument: str, policy: Any, states: int, actions: int) -> Floats:
    """The probability of each action in each state."""
    if isinstance(policy, str) and policy.lower() == "uniform":
        return np.full((states, actions), 1 / actions)
    if callable(policy):
        return _tabulated(argument, policy, states, actions)
    if isinstance(policy, Mapping) and set(policy) == set(range(states)):
        policy = [policy[state] for state in range(states)]
    table = np.asarray(policy)
    if table.shape not in ((states,), (states, actions)):
        raise ValueError(
            f'`{argument}` must be "uniform", a function, or of the shape ({states},) or ({states}, {actions})'
        )
    return np.array([probabilities(argument, choice, actions) for choice in table])


def probabilities(argument: str, choice: Any, actions: int) -> Floats:
    """The probability of each action, from an action or from those probabilities."""
    array = np.asarray(choice)
    if array.shape == () and array.dtype.kind in "biuf":
        array = np.arange(actions) == array
    is_law = array.shape == (actions,) and array.dtype.kind in "biuf"
    if not (is_law and array.min() >= 0 and abs(array.sum() - 1) < 1e-5):
        raise ValueError(
            f"`{argument}` must give an action from 0 to {actions - 1}, or {actions} probabilities "
            f"that sum to 1, but gives {choice}"
        )
    law: Floats = array / array.sum(dtype=float)
    return law.astype(float)


def _tabulated(argument: str, policy: Callable[[int], Any], states: int, actions: int) -> Floats:
    choices = [np.array(policy(state)) for state in range(states)]
    table = np.array([probabilities(argument, choice, actions) for choice in choices])
    for trial in range(max(_TRIALS, states)):
        if not np.array_equal(policy(trial % states), choices[trial % states]):
            raise ValueError(
                f"`{argument}` draws its actions at random, so the exact model is not known; "
                "return their probabilities, or log it with `episodes` or `log_steps`"
            )
    return table
