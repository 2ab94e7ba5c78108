"""Answers against the command's, and the ways to look at them."""

import html
import inspect
import json
import pickle
import re
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import surestep
from surestep._record import Curve, Record, fields_of

from support import command, command_json, small, timeless

COMMANDS = re.findall(r"^  ([a-z]+)  ", command("--help").stdout, re.MULTILINE)
METHODS = sorted(set(COMMANDS) - {"merge", "init", "rules", "help"})


def assert_typed(view: Any, value: Any) -> None:
    """Every field of the JSON `value` is an attribute of `view`, with the same contents."""
    if isinstance(view, Curve):
        assert len(view) == len(value)
        for name in {name for point in value if point for name in point}:
            assert_typed(getattr(view, name), [point and point.get(name) for point in value])
    elif isinstance(view, Record):
        assert set(value) <= set(fields_of(view))
        for name, item in value.items():
            assert_typed(getattr(view, name), item)
    elif isinstance(view, np.ndarray):
        np.testing.assert_array_equal(view, np.array(value, dtype=view.dtype))
    elif isinstance(view, list):
        for part, item in zip(view, value or [], strict=True):
            assert_typed(part, item)
    else:
        assert view == value


@pytest.mark.parametrize("name", surestep.examples())
def test_every_example_gives_the_json_of_the_command(name: str) -> None:
    answer = surestep.example(name).analyze(effort="quick")
    assert timeless(answer.to_dict()) == command_json("analyze", "--example", name, "--effort=quick")
    assert_typed(answer, answer.to_dict())


@pytest.mark.parametrize(
    ("method", "keywords", "options"),
    [
        (
            "analyze",
            {"step": 0.2, "steps": 1e3, "loss": "parameter"},
            "--step=0.2 --steps=1000 --loss=parameter",
        ),
        ("limits", {"step": np.float32(0.0625), "threads": 1}, "--step=0.0625"),
        ("predict", {"step": {"scale": 20, "offset": 99, "power": 1}}, "--step=20/(n+99)"),
        (
            "tune",
            {"steps": 500, "iterate": "averaged", "target": 1},
            "--steps=500 --iterate=averaged --target=1",
        ),
        (
            "simulate",
            {"step": [0.1, "1/n"], "replicas": 8, "seed": 3},
            "--step=0.1,1/n --replicas=8 --seed=3",
        ),
        ("simulate", {"step": 2.0 ** np.arange(-3, -1), "replicas": 8}, "--step=0.125,0.25 --replicas=8"),
        ("simulate", {"episodes": 5, "root": True, "checkpoints": 5}, "--episodes=5 --root --checkpoints=5"),
        ("predict", {"loss": "projected", "iterate": "tail"}, "--loss=projected --iterate=tail"),
        (
            "compare",
            {"algorithms": ["td", "tdc"], "vary": {"lambda_": [0], "eta": np.array([1, 4])}, "steps": 200},
            "--algorithms=td,tdc --vary=lambda=0 --vary=eta=1,4 --steps=200",
        ),
        ("bounds", {"moment": 4, "no_optimise": True}, "--moment=4 --no-optimise"),
    ],
)
def test_keywords_are_the_options(method: str, keywords: dict[str, Any], options: str) -> None:
    answer = getattr(surestep.example("boyan"), method)(**keywords)
    assert timeless(answer.to_dict()) == command_json(method, "--example=boyan", *options.split())
    assert_typed(answer, answer.to_dict())


@pytest.mark.parametrize("method", METHODS)
def test_every_command_is_a_method_with_a_keyword_for_each_option(method: str) -> None:
    options = re.findall(r"^ +(?:-\w, )?--([a-z-]+)", command(method, "--help").stdout, re.MULTILINE)
    for_files = {"example", "json", "verbose", "output", "html", "csv", "help"}
    keywords = set(inspect.signature(getattr(surestep.Problem, method)).parameters)
    assert {option.replace("-", "_") for option in options} - for_files == keywords - {
        "self",
        "report",
        "progress",
    }


def test_an_answer_prints_and_tabulates_as_the_command_does(tmp_path: Path) -> None:
    answer = surestep.example("frozen-lake").analyze(steps=2000, report=True)
    page, table = tmp_path / "page.html", tmp_path / "table.csv"
    run = command("analyze", "--example=frozen-lake", "--steps=2000", f"--html={page}", f"--csv={table}")
    assert f"{answer}\n" == run.stderr + run.stdout
    assert answer.to_html() == page.read_text(encoding="utf-8")
    assert html.escape(answer.to_html()) in answer._repr_html_()
    frame = answer.to_frame()
    pd.testing.assert_frame_equal(frame, pd.read_csv(table))
    assert answer.to_frame("polars")["value"].to_list() == list(frame["value"])
    assert list(frame.query("curve == 'sweep'")["value"]) == list(answer.sweep.value)


def test_a_tuned_schedule_is_a_step() -> None:
    problem = surestep.example("boyan")
    schedule = problem.tune(steps=2000).tuning.schedule
    prediction = problem.predict(step=schedule, steps=2000).prediction
    assert prediction.step.scale == schedule.scale
    assert prediction.value_error == pytest.approx(schedule.error, rel=1e-2)


def test_answers_and_problems_pickle() -> None:
    problem = small(name="mine")
    answer = problem.analyze(steps=500)
    copy = pickle.loads(pickle.dumps(answer))
    assert (copy, str(copy), copy.to_html()) == (answer, str(answer), answer.to_html())
    assert pickle.loads(pickle.dumps(answer.limits)).mean_square == answer.limits.mean_square
    assert pickle.loads(pickle.dumps(problem)).limits() == problem.limits()


def test_a_pickle_does_not_take_changed_files_for_its_own(tmp_path: Path) -> None:
    command("init", "two-state", str(tmp_path))
    file = tmp_path / "problem.toml"
    stored = pickle.dumps(surestep.load(tmp_path))
    assert pickle.loads(stored).limits().to_dict() == command_json("limits", str(file))
    file.write_text("[lsa]\ntransition = [[1]]\na = [[[1]]]\nb = [[1]]\n")
    with pytest.raises(ValueError, match="files have changed"):
        pickle.loads(stored)


def test_shards_merge_from_answers_and_files(tmp_path: Path) -> None:
    def run(shard: str | None) -> surestep.Answer:
        return small().simulate(step=0.1, steps=100, replicas=10, shard=shard)

    (tmp_path / "second.json").write_text(run("2/2").to_json(), encoding="utf-8")
    merged = surestep.merge([tmp_path / "second.json", run("1/2")])
    assert timeless(merged.to_dict()) == timeless(run(None).to_dict())
    with pytest.raises(ValueError, match="missing: 1 of the 2"):
        surestep.merge([run("1/2")])


def test_a_dictionary_among_the_algorithms_is_refused_with_the_right_way() -> None:
    algorithms: Any = ["td", {"name": "tdc", "eta": 4}]
    with pytest.raises(ValueError, match="`algorithms` cannot take the dictionary.*`vary="):
        surestep.example("collision").compare(algorithms)


def test_a_result_of_the_first_release_is_read() -> None:
    file = Path(__file__).parents[2] / "crates/cli/tests/command/stored/result-1.json"
    stored = json.loads(file.read_text(encoding="utf-8"))
    assert surestep.read(file).limits.mean_square.value == stored["limits"]["mean_square"]["value"]


def test_plots_draw_the_curves_of_the_answer() -> None:
    answer = small(name="$a_$").analyze(steps=500, report=True)
    figure, (left, right) = plt.subplots(1, 2)
    assert answer.plot("against the step", ax=left) is left
    np.testing.assert_array_equal(left.lines[0].get_xydata().T, [answer.sweep.step, answer.sweep.value])
    assert answer.limits.mean_square.value in [line.get_xdata()[0] for line in left.lines]
    answer.plot("learning", ax=right)
    np.testing.assert_array_equal(right.lines[0].get_ydata(), answer.prediction.curve.value_error)
    assert (right.get_xscale(), right.get_xlabel()) == ("log", "steps n")
    figure.canvas.draw()
    with pytest.raises(ValueError, match="no plot with 'pie'.*Learning curve"):
        answer.plot("pie")


def test_a_plot_that_needs_the_report_computes_it() -> None:
    answer = small().limits()
    assert len(answer.growth) == 0
    assert answer.plot().get_title().startswith("Growth")
