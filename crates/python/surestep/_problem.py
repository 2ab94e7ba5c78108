"""A problem, whose methods are the commands."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeAlias

from . import _core, _nvrtc
from ._answer import Answer
from ._options import Step, reworded, words
from ._progress import Meter, Progress

Device: TypeAlias = Literal["cpu", "gpu"]
Effort: TypeAlias = Literal["quick", "normal", "thorough"]
Loss: TypeAlias = Literal["prediction", "parameter", "projected"]
Iterate: TypeAlias = Literal["last", "averaged", "tail"]
Measure: TypeAlias = Literal["final", "mean"]


class Problem:
    """An algorithm and the data that it learns from, checked and ready to be asked about.

    `td`, `lms`, `lsa`, `from_gymnasium`, `load` and `example` make one. Each method is a command of
    `surestep`, and its keywords are that command's options. `None` leaves the command's default.

    step         A step such as 0.1, or a schedule: "10/(n+100)", or one from an answer.
    steps        The budget, as a number of updates.
    episodes     The budget as a number of episodes, in place of `steps`.
    loss         What the error is of: the predictions, the parameter θ, or the projected Bellman error.
    iterate      Whose error counts: the last θ's, the average's, or that of the second half's average.
    measure      When the error is taken: after the last step, or as the mean over every step.
    root         Whether the root of each run's error is taken before any mean, as in RMSVE.
    checkpoints  The number of evenly spaced points of a learning curve.
    replicas     The number of simulated runs.
    seed         The seed of everything random.
    effort       How much work is allowed.
    device       Where the simulations of `tune`, `compare` and `simulate` run: "cpu", or an NVIDIA "gpu".
    threads      How many threads work; by default one for each core. The numbers do not depend on it.
    report       Whether to add the curves against the step and the paper's constants, as `--html` does.
    progress     Whether long work shows its progress, or a function of the stage and the share done.

    Bad input raises `ValueError`, and a solver that fails or a missing GPU raises `RuntimeError`.
    """

    def __init__(self, compiled: _core.Problem, source: str, arguments: tuple[Any, ...]) -> None:
        self._compiled = compiled
        self._source = source
        self._arguments = arguments

    @property
    def name(self) -> str:
        """What its answers call it."""
        return self._compiled.name

    @property
    def labels(self) -> list[str]:
        """A name for each coordinate of θ."""
        return self._compiled.labels

    @property
    def notes(self) -> list[str]:
        """What to know about how the data were read. Every answer repeats them."""
        return self._compiled.notes

    def analyze(
        self,
        *,
        step: Step | None = None,
        steps: float | None = None,
        loss: Loss | None = None,
        iterate: Iterate | None = None,
        measure: Measure | None = None,
        root: bool = False,
        episodes: int | None = None,
        checkpoints: int | None = None,
        replicas: int | None = None,
        seed: int | None = None,
        effort: Effort | None = None,
        threads: int | None = None,
        report: bool = False,
        progress: Progress = True,
    ) -> Answer:
        """The best constant step for the budget, its error and that of `step`, and the limits of stability."""
        return self._ask("analyze", locals())

    def limits(
        self,
        *,
        step: Step | None = None,
        steps: float | None = None,
        seed: int | None = None,
        effort: Effort | None = None,
        threads: int | None = None,
        report: bool = False,
        progress: Progress = True,
    ) -> Answer:
        """The steps at which stability is lost, with a certificate. With `step`, that is for this step."""
        return self._ask("limits", locals())

    def predict(
        self,
        *,
        step: Step | None = None,
        steps: float | None = None,
        loss: Loss | None = None,
        iterate: Iterate | None = None,
        measure: Measure | None = None,
        root: bool = False,
        episodes: int | None = None,
        checkpoints: int | None = None,
        replicas: int | None = None,
        seed: int | None = None,
        effort: Effort | None = None,
        threads: int | None = None,
        report: bool = False,
        progress: Progress = True,
    ) -> Answer:
        """The error of a step or a schedule: exact where that is affordable, and else simulated."""
        return self._ask("predict", locals())

    def tune(
        self,
        *,
        steps: float | None = None,
        loss: Loss | None = None,
        iterate: Iterate | None = None,
        measure: Measure | None = None,
        root: bool = False,
        episodes: int | None = None,
        checkpoints: int | None = None,
        target: float | None = None,
        seed: int | None = None,
        effort: Effort | None = None,
        device: Device | None = None,
        threads: int | None = None,
        report: bool = False,
        progress: Progress = True,
    ) -> Answer:
        """The best constant step and decreasing schedule, and the fewest steps that reach the error `target`."""
        return self._ask("tune", locals())

    def compare(
        self,
        algorithms: str | Iterable[str] | None = None,
        *,
        vary: Mapping[str, Iterable[float] | float | str] | None = None,
        step: float | str | Iterable[float | str] | None = None,
        steps: float | None = None,
        episodes: int | None = None,
        loss: Loss | None = None,
        iterate: Iterate | None = None,
        measure: Measure | None = None,
        root: bool = False,
        checkpoints: int | None = None,
        replicas: int | None = None,
        shard: str | None = None,
        seed: int | None = None,
        effort: Effort | None = None,
        device: Device | None = None,
        threads: int | None = None,
        progress: Progress = True,
    ) -> Answer:
        """Every combination of `algorithms` and the values in `vary`, ranked, each at its best step.

        `vary={"lambda": [0, 0.9], "eta": [1, 4]}` varies each name for the algorithms that have it. The
        rows are the answer's `comparison`, and `step` gives the steps of their curves. With
        `shard="I/N"` only share I of N of the rows is tuned, and `surestep.merge` joins the shares.
        """
        # A comparison always has the curves of its report.
        return self._ask("compare", {**locals(), "report": True})

    def simulate(
        self,
        *,
        step: Step | Iterable[Step] | None = None,
        steps: float | None = None,
        loss: Loss | None = None,
        iterate: Iterate | None = None,
        measure: Measure | None = None,
        root: bool = False,
        episodes: int | None = None,
        checkpoints: int | None = None,
        replicas: int | None = None,
        shard: str | None = None,
        seed: int | None = None,
        effort: Effort | None = None,
        device: Device | None = None,
        threads: int | None = None,
        report: bool = False,
        progress: Progress = True,
    ) -> Answer:
        """Monte Carlo runs of one or several steps, on shared paths.

        With `shard="I/N"` only share I of N of the replicas runs, and `surestep.merge` joins the shares.
        """
        return self._ask("simulate", locals())

    def bounds(
        self,
        *,
        step: Step | None = None,
        steps: float | None = None,
        moment: float | None = None,
        printed: bool = False,
        no_optimise: bool = False,
        seed: int | None = None,
        effort: Effort | None = None,
        threads: int | None = None,
        report: bool = False,
        progress: Progress = True,
    ) -> Answer:
        """The assumptions and constants of Durmus, Moulines, Naumov, Samsonov and Wai (2021).

        `moment` is the order of the moment that is bounded. `printed` uses the formulas without their
        corrections, and `no_optimise` keeps the free parameters at their defaults.
        """
        return self._ask("bounds", locals())

    def _ask(self, command: str, keywords: dict[str, Any]) -> Answer:
        options = {
            name: value for name, value in keywords.items() if name not in ("self", "report", "progress")
        }
        return self._run(command, words(options), bool(keywords["report"]), keywords["progress"])

    def _run(self, command: str, options: list[str], report: bool, progress: Progress) -> Answer:
        _nvrtc.preload_for(options)
        try:
            with Meter(progress) as meter:
                forms = self._compiled.ask(command, options, report, meter)
        except ValueError as error:
            error.args = (reworded(str(error)),)
            raise
        return Answer(
            forms, None if report else functools.partial(self._run, command, options, True, progress)
        )

    def __repr__(self) -> str:
        return f"<surestep.Problem {self.name!r}, with θ of length {len(self.labels)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._source, self._arguments, self.name, self._compiled.fingerprint)


def build(source: str, arguments: tuple[Any, ...], name: str | None) -> Problem:
    """Call the constructor `source` of the compiled problem, and keep the arguments for a pickle."""
    construct: Callable[..., _core.Problem] = getattr(_core.Problem, source)
    with Meter() as meter:
        return Problem(construct(*arguments, name, meter), source, arguments)


def _restore(source: str, arguments: tuple[Any, ...], name: str, fingerprint: str) -> Problem:
    problem = build(source, arguments, name)
    if problem._compiled.fingerprint != fingerprint:
        raise ValueError(f"{name}: its files have changed since it was pickled")
    return problem
