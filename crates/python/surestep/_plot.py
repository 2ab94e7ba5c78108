"""Draws the report's plots with matplotlib."""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARKS: dict[str, dict[str, Any]] = {
    "line": {"linestyle": "-"},
    "dashes": {"linestyle": "--"},
    "dots": {"linestyle": "", "marker": "o", "markersize": 4},
}
_RULE_STYLES = ("--", ":", "-.", (0, (6, 2, 1, 2, 1, 2)), (0, (8, 4)))


def draw(plot: dict[str, Any], ax: "Axes | None") -> "Axes":
    """Draw one plot, as the compiled module describes it, on `ax` or on a new figure."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.figure(layout="constrained").add_subplot()
    x, y = plot["x"], plot["y"]
    ax.set(xlabel=_plain(x["label"]), ylabel=_plain(y["label"]))
    ax.set_title(textwrap.fill(_plain(plot["title"]), 60))
    for axis, set_scale, set_range in ((x, ax.set_xscale, ax.set_xlim), (y, ax.set_yscale, ax.set_ylim)):
        set_scale("log" if axis["logarithmic"] else "linear")
        if axis["range"]:
            set_range(axis["range"])
    # What is drawn over an earlier plot takes new colours.
    taken = {line.get_color() for line in ax.get_lines() if line.get_gid() == "series"}
    for position, series in enumerate(plot["series"]):
        index = position if series["colour"] is None else series["colour"]
        _draw_series(ax, series, f"C{len(taken) + index}")
    for position, (label, rule) in enumerate(plot["rules"]):
        style = _RULE_STYLES[position % len(_RULE_STYLES)]
        line = ax.axvline if "vertical" in rule else ax.axhline
        line(*rule.values(), label=_plain(label), color="0.45", linewidth=1, linestyle=style)
    ax.legend(fontsize="small")
    return ax


def _draw_series(ax: "Axes", series: dict[str, Any], colour: str) -> None:
    x, y = np.array(series["points"], dtype=float).reshape(-1, 2).T
    ax.plot(x, y, label=_plain(series["label"]), color=colour, gid="series", **_MARKS[series["mark"]])
    if series["band"]:
        ax.fill_between(*np.array(series["band"], dtype=float).T, color=colour, alpha=0.2, linewidth=0)
    if series["intervals"]:
        ax.vlines(*np.array(series["intervals"], dtype=float).T, color=colour)


def _plain(text: str) -> str:
    """Text that matplotlib does not take for a formula."""
    return text.replace("$", r"\$")
