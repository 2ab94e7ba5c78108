"""The parts of an `Answer`. Their fields are those of the command's JSON, which docs/json.md describes.

Vectors and curves are NumPy arrays, in which NaN stands for a number that is missing.
"""

from typing import Any, Literal, TypeAlias

from ._record import Counts, Curve, Floats, Record, Words

Method: TypeAlias = Literal["proved", "exact", "estimate"]


class Schedule(Record):
    """The steps `scale/(n + offset)^power`. Any method takes one as its `step`."""

    scale: float
    offset: float
    power: float


class Mixing(Record):
    """How fast the chain forgets where it was."""

    steps: float
    exact: bool
    period: int
    deviations: float | None


class ProblemSummary(Record):
    """What was analysed, with the solution `theta_star` and the errors at the start."""

    name: str
    kind: Literal["td", "lsa", "lms"]
    algorithm: str
    states: int | None
    dimension: int
    span: int | None
    labels: list[str]
    theta_star: Floats | None
    initial_mse: float | None
    initial_value_error: float | None
    initial_error: float | None
    observations: int | None
    sampled_steps: int | None
    value_target: str | None
    condition_number: float | None
    mixing: Mixing | None


class Limit(Record):
    """The first step at which stability is lost, within a bracket whose ends carry their evidence."""

    value: float
    lower: float | None
    upper: float | None
    method: Method
    lower_evidence: str | None
    upper_evidence: str | None
    stable_up_to: float
    data_interval: Floats | None


class Limits(Record):
    """The limit of each kind of stability. Steps below `mean_square` are the safe ones."""

    mean: Limit | None
    mean_square: Limit | None
    fourth_moment: Limit | None
    almost_sure: Limit | None
    independent: Limit | None


class Alternative(Record):
    """Another algorithm that is stable where the problem's own is not."""

    algorithm: str
    limit: Limit


class Criterion(Record):
    """The error that the fields called `error` hold."""

    loss: str
    iterate: str
    measure: str
    root: bool
    in_episodes: bool
    checkpoints: int | None


class ErrorBound(Record):
    """A proved upper bound on `E‖θ_n − θ*‖²`."""

    step: Schedule | float
    steps: int
    mse: float | None


class Certificate(Record):
    """The proof that every non-increasing schedule that starts at or below `step` is stable."""

    step: float
    rate: float
    constant: float | None
    error_bound: ErrorBound | None


class StepCurve(Curve):
    """A quantity against the constant step."""

    step: Floats
    value: Floats
    lower: Floats
    upper: Floats
    method: Words


class Errors(Record):
    """The expected errors of θ (`mse`) and of the predictions, for the last iterate and the average."""

    mse: float | None
    averaged_mse: float | None
    value_error: float | None
    averaged_value_error: float | None
    error: float | None


class Precision(Record):
    """The standard errors of simulated `Errors`."""

    replicas: int
    mse_stderr: float | None
    averaged_mse_stderr: float | None
    value_error_stderr: float | None
    averaged_value_error_stderr: float | None
    error_stderr: float | None


class Split(Record):
    """The parts of the value error, which sum to it."""

    approximation: float
    transient: float
    bias: float
    variance: float


class PredictedCurve(Curve):
    """The expected errors after each number of `steps`."""

    steps: Counts
    mse: Floats
    averaged_mse: Floats
    value_error: Floats
    averaged_value_error: Floats
    error: Floats


class Prediction(Errors):
    """The expected errors of one step or schedule."""

    step: Schedule | float
    steps: int
    method: Method
    simulated: Precision | None
    mean_value_error: float | None
    stationary_mse: float | None
    stationary_bias: Floats | None
    stationary_value_error: float | None
    split: Split | None
    misadjustment: float | None
    asymptotic_covariance: Floats | None
    curve: PredictedCurve


class Quantiles(Record):
    """The least values that given shares of the runs do not exceed."""

    p10: float | None
    median: float | None
    p90: float | None
    p99: float | None
    max: float | None


class QuantileCurve(Curve):
    """The `Quantiles` at each point of a curve."""

    p10: Floats
    median: Floats
    p90: Floats
    p99: Floats
    max: Floats


class SimulatedCurve(Curve):
    """The simulated errors of the last iterate after each number of `steps`."""

    steps: Counts
    mse: Floats
    mse_stderr: Floats
    quantiles: QuantileCurve
    value_error: Floats
    value_error_stderr: Floats
    value_error_quantiles: QuantileCurve
    error: Floats
    error_stderr: Floats
    error_quantiles: QuantileCurve


class Simulated(Errors, Precision):
    """What the runs of one step or schedule gave. Diverged runs stay in every number."""

    step: Schedule | float
    steps: int
    seed: int
    quantiles: Quantiles
    value_error_quantiles: Quantiles | None
    error_quantiles: Quantiles | None
    diverged: int
    tails: Literal["light", "heavy", "unstable", "unknown"]
    seconds: float
    curve: SimulatedCurve


class Outcome(Record):
    """The error that a tuned step or schedule gives, and where it stands against the limits."""

    error: float | None
    error_interval: Floats | None
    method: Method
    heavy_tails: bool
    at_limit: bool
    past_limit: bool
    risk: float | None


class TunedSchedule(Schedule, Outcome):
    """The best schedule. The power 0 means that none beats the constant step."""


class Target(Record):
    """The fewest steps with which a constant step reaches an error."""

    error: float
    steps: int | None
    step: Schedule | float | None
    method: Method


class Tuning(Outcome):
    """The best constant `step` for the budget, with its error."""

    loss: str
    iterate: str
    measure: str
    judged_by: str | None
    steps: int
    step: float
    step_interval: Floats | None
    stable_step: float | None
    stable_error: float | None
    burst_step: float | None
    doubts: list[str]
    seconds: float
    schedule: TunedSchedule | None
    target: Target | None


class Figure(Record):
    """A number, with the range that holds the truth."""

    value: float
    lower: float | None
    upper: float | None
    method: Method


class TimeCurve(Curve):
    """An error after each number of `steps`."""

    steps: Counts
    value: Floats
    lower: Floats
    upper: Floats
    method: Words


class Compared(Record):
    """One algorithm of a comparison at its best `step`, which is `None` if no step is of use."""

    algorithm: str
    parameters: dict[str, Any]
    limits: Limits
    steps: int
    step: float | None
    error: float | None
    error_interval: Floats | None
    method: Method
    judged_by: str | None
    replicas: int | None
    good_steps: Floats | None
    past_limit: bool
    risk: float | None
    doubts: list[str]
    reason: str | None
    minimum_error: float | None
    decibels: float | None
    difference: Figure | None
    sweep: StepCurve
    curve: TimeCurve


class ReplayCurve(Curve):
    """How far the output error lies below the desired signal, in the stretch that ends at `steps`."""

    steps: Counts
    decibels: Floats


class Replay(Record):
    """One pass of a filter through its recording, in order."""

    step: float
    mean_squared_error: float | None
    largest_error: float | None
    decibels: float | None
    steps_to_converge: int | None
    weights: Floats
    curve: ReplayCurve


class Rule(Record):
    """A textbook limit on the step of LMS, judged on this signal."""

    name: str
    step: float
    verdict: str
    peak_error: float | None
    replay: Replay | None


class FilterSummary(Record):
    """What is particular to an LMS filter."""

    wiener: Floats
    minimum_error: float
    desired_power: float
    epsilon: float | None
    largest_desired: float | None
    sample_rate: float | None
    drift: float | None
    rules: list[Rule]
    replay: Replay | None
    given_replay: Replay | None
    stable_replay: Replay | None


class Assumption(Record):
    """Whether one assumption of the paper holds."""

    name: str
    holds: bool | None
    detail: str


class Constant(Record):
    """One constant of the paper. `value` is text, as it may be past the range of a float."""

    name: str
    group: str
    symbol: str
    equation: str
    meaning: str
    value: str
    ln: float | None
    ln_ln: float | None


class Bounds(Record):
    """The paper's assumptions and constants."""

    reading: str
    moment: float
    proved: bool
    binding_term: int | None
    assumptions: list[Assumption]
    constants: list[Constant]
    verdict: str
