"""The ways to make a problem from arrays, a file or an example."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

from . import _core
from ._keys import Keys
from ._problem import Problem, build

# An array or a list, a sparse matrix, a data frame, or the path of a file. They share no type.
Data: TypeAlias = Any
Algorithm: TypeAlias = str | Mapping[str, Any]


def td(
    *,
    discount: float | None = None,
    transitions: Data = None,
    reward: Data = None,
    policy: Data = None,
    target_policy: Data = None,
    values: Literal["states", "actions"] | None = None,
    log: Data = None,
    columns: Mapping[str, str] | None = None,
    features: Data = None,
    feature_columns: str | Sequence[str] | None = None,
    active_columns: str | Sequence[str] | None = None,
    start: Data = None,
    lambda_: float | None = None,
    algorithm: Algorithm | None = None,
    theta0: Data = None,
    name: str = "problem",
    **keys: Any,
) -> Problem:
    """TD learning of a policy's values, on a model or on a log. The keywords are the keys of `[td]`.

    discount         The discount γ, which is required.
    transitions      The model: a matrix [from, to], an array [action, from, to] or a list of sparse
                     matrices, or a frame with the columns from, to, probability and reward.
    reward           With a matrix or an array: by [from], [from, action] or [action, from, to].
    policy           "uniform", an action for each state, or probabilities [state, action].
    target_policy    The same, for the policy that is evaluated, where that is another.
    values           "actions" learns the action values of the policy.
    log              In place of a model: a frame with a row for each transition, a mapping of arrays
                     as D4RL and Minari name them, or a Minari dataset.
    columns          The log's own names, such as {"reward": "rew"}.
    features         "tabular", or a matrix with a row for each state. For a log of observations,
                     "observations" or a family, such as {"family": "tiles", "tilings": 8, "tiles": 8}.
    feature_columns  The log's columns of features, by name or by a pattern such as "f*".
    active_columns   The log's columns that hold the indices of the features that are 1.
    start            The first state of an episode, or a probability for each state.
    lambda_          The decay λ of the trace.
    algorithm        A built-in rule such as "tdc", or the keys of `[algorithm]`.
    theta0           The first weights.
    name             What answers call the problem.
    keys             Any other key of `[td]` or of `[run]`, such as `trace_length` or `steps`.
    """
    return _from_keys("td", locals())


def lms(
    *,
    taps: int | None = None,
    input: Data = None,
    desired: Data = None,
    series: Data = None,
    normalized: bool | None = None,
    ar: Data = None,
    response: Data = None,
    noise_variance: float | None = None,
    algorithm: Algorithm | None = None,
    theta0: Data = None,
    name: str = "problem",
    **keys: Any,
) -> Problem:
    """An LMS filter, on a recording or on a model of its signal. The keywords are the keys of `[lms]`.

    taps            The number of weights for each input, which is required.
    input           The samples, real or complex, or a list of several inputs. NaN marks a gap.
    desired         The samples that the filter is to give. Without them it predicts its input.
    series          A frame, whose columns `input` and `desired` then name.
    normalized      Whether the filter is NLMS.
    ar              In place of a recording: the coefficients of a Gaussian autoregression.
    response        With `ar`: the taps of the system to identify.
    noise_variance  The variance of the noise on that system's output.
    algorithm       A built-in rule such as "leaky-lms", or the keys of `[algorithm]`.
    theta0          The first weights.
    name            What answers call the problem.
    keys            Any other key of `[lms]` or of `[run]`, such as `channel` or `input_delay`.
    """
    return _from_keys("lms", locals())


def lsa(
    *,
    transition: Data = None,
    a: Data = None,
    b: Data = None,
    start: Data = None,
    theta0: Data = None,
    name: str = "problem",
    **keys: Any,
) -> Problem:
    """The recursion θ ← θ + α·(b[z] − a[z]·θ) on a finite chain z. The keywords are the keys of `[lsa]`.

    transition  The chain's matrix [from, to].
    a           A square matrix for each state.
    b           A vector for each state.
    start       The first state, or a probability for each.
    theta0      The first θ.
    name        What answers call the problem.
    keys        Any other key of `[run]`, such as `steps`.
    """
    return _from_keys("lsa", locals())


def load(path: str | os.PathLike[str]) -> Problem:
    """Read a problem file, or the `problem.toml` in a folder."""
    return build("load", (os.fspath(path),), None)


def example(name: str) -> Problem:
    """One of the built-in problems, which `examples` lists."""
    return build("example", (name,), None)


def examples() -> dict[str, str]:
    """The name of each built-in problem, with a line that describes it."""
    return dict(_core.list_examples())


def rules() -> dict[str, str]:
    """The name of each built-in algorithm, with its text as `surestep rules NAME` prints it."""
    return dict(_core.list_rules())


def _from_keys(section: str, keywords: dict[str, Any]) -> Problem:
    given = {**keywords, **keywords["keys"]}
    del given["keys"]
    name = str(given.pop("name"))
    keys = Keys(section, given)
    return build("from_keys", ("\n".join(keys.lines), keys.arguments, keys.files), name)
