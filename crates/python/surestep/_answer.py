"""What a command computed, and the ways to look at it."""

import functools
import html
import importlib
import importlib.util
import io
import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from . import _core, _plot, results
from ._progress import Meter
from ._record import Record

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Answer(Record):
    """All that a command computed. Its attributes are the fields of the command's JSON.

    A part that the command does not compute, or that the problem does not have, is `None`, and
    `notes` says why. An answer prints as the command does, and Jupyter shows its report.
    """

    format: int
    problem: results.ProblemSummary
    criterion: results.Criterion | None
    obstacle: str | None
    alternative: results.Alternative | None
    limits: results.Limits | None
    certificate: results.Certificate | None
    prediction: results.Prediction | None
    tuning: results.Tuning | None
    recommendation: results.Prediction | None
    simulation: list[results.Simulated] | None
    comparison: list[results.Compared]
    filter: results.FilterSummary | None
    growth: results.StepCurve
    sweep: results.StepCurve
    bounds: results.Bounds | None
    shard: dict[str, Any] | None
    comparison_shard: dict[str, Any] | None
    notes: list[str]

    def __init__(
        self, forms: _core.Answer | dict[str, str], with_report: "Callable[[], Answer] | None" = None
    ) -> None:
        self._forms = forms
        self._with_report = with_report

    @functools.cached_property
    def _fields(self) -> Any:
        return self.to_dict()

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        fields: dict[str, Any] = json.loads(self.to_json())
        return fields

    def to_json(self) -> str:
        """The text that `--json` prints, which `surestep.read` and `surestep merge` take from a file."""
        return self._forms["json"]

    def to_text(self, *, verbose: bool = False) -> str:
        """What the command shows on a terminal: the notes that matter most, or all, and the result."""
        return self._forms["verbose" if verbose else "text"]

    def to_html(self) -> str:
        """The report, as one page that needs no network. Ask with `report=True` for all of its plots."""
        return self._forms["html"]

    def to_frame(self, library: Literal["pandas", "polars"] | None = None) -> Any:
        """The table that `--csv` writes: the limits, and a row for each point of each curve.

        It is a frame of `library`: by default of pandas, or of polars where only that is installed.
        """
        if library is None:
            library = "polars" if _is_installed("polars") and not _is_installed("pandas") else "pandas"
        if library not in ("pandas", "polars"):
            raise ValueError(f'`library` must be "pandas" or "polars", but is {library!r}')
        module = importlib.import_module(library)
        table = self._forms["csv"]
        if not table:
            return module.DataFrame()
        if library == "pandas":
            return module.read_csv(io.StringIO(table))
        return module.read_csv(table.encode(), infer_schema_length=None)

    def plot(self, title: str = "", *, ax: "Axes | None" = None) -> "Axes":
        """Draw one plot of the report with matplotlib, on `ax` or a new figure, and return the axes.

        `title` is any part of the plot's title, such as "learning", "against the step", "growth" or
        "replay". By default the first plot is drawn. The curves against the step are computed only
        with `report=True`, so for those the command runs again, once, if it ran without.
        """
        plots = self._plots(title) or self._reported._plots(title)
        if not plots:
            titles = [plot["title"] for plot in self._reported._plots("")]
            raise ValueError(
                f"`title`: this answer has no plot with {title!r} in its title; it has {titles}. "
                "An answer that was pickled or read from a file has all plots only if it was made with `report=True`."
            )
        return _plot.draw(plots[0], ax)

    def _plots(self, title: str) -> list[dict[str, Any]]:
        return [plot for plot in json.loads(self._forms["plots"]) if title.lower() in plot["title"].lower()]

    @functools.cached_property
    def _reported(self) -> "Answer":
        return self._with_report() if self._with_report else self

    def __repr__(self) -> str:
        return self.to_text().removesuffix("\n")

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook.
        style = "width: 100%; height: 42em; border: 0; resize: vertical"
        return f'<iframe sandbox title="surestep report" style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'

    def __reduce__(self) -> tuple[Any, ...]:
        # JSON holds each note only as its sentence, which is too little to write the same text again.
        return Answer, ({form: self._forms[form] for form in _core.FORMS},)


def read(path: str | os.PathLike[str]) -> Answer:
    """Read a result or a shard that `--json` or `Answer.to_json` wrote, in this release or an earlier one."""
    contents = _contents(path)
    try:
        return Answer(_core.Answer.from_json(contents))
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None


def merge(shards: Iterable[Answer | str | os.PathLike[str]]) -> Answer:
    """Join the shards of `simulate` or `compare`, as answers or files, into the answer of the whole run."""
    named = [
        (f"shards[{position}]", shard.to_json().encode())
        if isinstance(shard, Answer)
        else (os.fspath(shard), _contents(shard))
        for position, shard in enumerate(shards)
    ]
    if not named:
        raise ValueError("`shards` is empty")
    return Answer(_core.Answer.merge(named, Meter(progress=False)))


def _contents(path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise ValueError(f"{os.fspath(path)}: cannot be read: {error.strerror}") from error


def _is_installed(library: str) -> bool:
    return importlib.util.find_spec(library) is not None
