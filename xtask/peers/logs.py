"""Counting the transitions of a log with polars."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
import polars as pl

from comparison import Task, Values, Ways


def log(task: Task) -> Ways:
    """Only reading, counting and numbering are timed. surestep's time also covers solving for θ*."""

    def values(pairs: pl.DataFrame, states: int) -> Values:
        origin, target, rows, reward = (pairs[name].to_numpy() for name in pairs.columns)
        counts = np.zeros((states, states))
        counts[origin, target] = rows
        matrix = np.diag(counts.sum(axis=1)) - task["discount"] * counts
        solution = np.linalg.solve(matrix, np.bincount(origin, reward))
        return [(value, 0.0) for value in np.sort(solution).tolist()]

    def run(engine: Literal["in-memory", "streaming"]) -> Callable[[], Values]:
        groups = pl.scan_csv(task["path"]).group_by("state", "next_state")
        pairs = groups.agg(pl.len(), pl.col("reward").sum()).collect(engine=engine)
        labels = pl.concat([pairs["state"], pairs["next_state"]]).unique()
        numbers = pl.col("state", "next_state").replace_strict(labels, range(len(labels)))
        return partial(values, pairs.with_columns(numbers), len(labels))

    return {"polars": partial(run, "in-memory"), "polars, streaming": partial(run, "streaming")}
