"""Logs of arrays, as D4RL and Minari hold them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _frames
from ._arrays import as_array, is_numeric, npz
from ._sparse import is_sparse, sparse_members

_EPISODE_ARRAYS = ("observations", "rewards", "terminations", "truncations")


def archive(log: Any) -> bytes:
    """The archive of a mapping from names to arrays, of a Minari dataset, or of a list of its episodes."""
    if not isinstance(log, Mapping):
        log = _joined(log.iterate_episodes() if hasattr(log, "iterate_episodes") else log)
    if isinstance(log.get("observations"), Mapping):
        raise ValueError("`observations` must be one array; join its parts with numpy.column_stack")
    # What is left out holds the infos and the metadata.
    arrays = {str(name): values for name, values in log.items() if not isinstance(values, Mapping)}
    if "observations" not in arrays and all(
        not is_sparse(values) and np.ndim(values) == 1 for values in arrays.values()
    ):
        return _frames.archive(arrays)
    members: dict[str, NDArray[Any]] = {}
    for name, values in arrays.items():
        if is_sparse(values):
            members |= {f"{name}/{part}": array for part, array in sparse_members(values).items()}
        else:
            array = np.asarray(values)
            if is_numeric(array) or "observations" in name:
                members[name] = as_array(array)
    return npz(members)


def _joined(episodes: Iterable[Any]) -> dict[str, NDArray[Any]]:
    """One log from Minari's episodes, each of which has one more observation than it has steps."""
    parts = [_episode(number, episode) for number, episode in enumerate(episodes)]
    if not parts:
        raise ValueError("there is no episode")
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _episode(number: int, episode: Any) -> dict[str, NDArray[Any]]:
    try:
        found = [
            episode[name] if isinstance(episode, Mapping) else getattr(episode, name)
            for name in _EPISODE_ARRAYS
        ]
    except (KeyError, AttributeError):
        raise ValueError(f"episode {number} must have the arrays {', '.join(_EPISODE_ARRAYS)}") from None
    observations, rewards, terminations, truncations = map(as_array, found)
    if not len(observations) - 1 == len(rewards) == len(terminations) == len(truncations):
        raise ValueError(
            f"episode {number} must have a reward and both flags for each step, and one more observation"
        )
    is_last = np.arange(len(rewards)) == len(rewards) - 1
    return {
        "observations": observations[:-1],
        "next_observations": observations[1:],
        "rewards": rewards,
        "terminations": terminations,
        "truncations": np.logical_or(truncations, is_last),
    }
