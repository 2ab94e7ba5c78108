"""Arrays, sparse matrices and frames as problems."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pytest
import surestep
from scipy import sparse

from support import FEATURES, REWARD, P, command_json, small, td_solution, theta_star

SOLUTION = td_solution(P, REWARD, FEATURES, 0.9)


def with_duplicates(matrix: Any) -> Any:
    rows, columns = np.tile(np.nonzero(matrix), 2)[:, ::-1]
    return sparse.coo_array((matrix[rows, columns] / 2, (rows, columns)), matrix.shape)


FORMS = {
    "list": np.ndarray.tolist,
    "rows": list,
    "fortran": np.asfortranarray,
    "strided": lambda matrix: np.repeat(matrix, 2, axis=1)[:, ::2],
    "half": lambda matrix: matrix.astype(np.float16),
    "big-endian": lambda matrix: matrix.astype(">f4"),
    "long": lambda matrix: matrix.astype(np.longdouble),
    "object": lambda matrix: matrix.astype(object),
    "masked": np.ma.array,
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "dok": sparse.dok_array,
    "lil": sparse.lil_array,
    "duplicates": with_duplicates,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_matrix_in_any_form_gives_the_td_solution(form: str) -> None:
    convert: Any = FORMS[form]
    rewards = np.outer(REWARD, np.ones(3))
    problem = small(transitions=convert(P), reward=convert(rewards), features=convert(FEATURES))
    assert theta_star(problem) == pytest.approx(SOLUTION, rel=1e-12)


def test_labelled_frames_and_series_are_matched_by_name() -> None:
    names = ["start", "wet", "dry"]
    problem = small(
        transitions=pd.DataFrame(P, names, names)[["dry", "start", "wet"]],
        reward=pd.Series(REWARD, names).iloc[::-1],
        features=pd.DataFrame(FEATURES, names, ["u", "v"]).iloc[[1, 2, 0]],
        start=np.array([0, 1, 0]),
    )
    assert theta_star(problem) == pytest.approx(SOLUTION, rel=1e-12)
    assert problem.labels == ["u", "v"]


@pytest.mark.parametrize("save", [sparse.csr_array, sparse.csc_array, with_duplicates])
def test_a_problem_file_names_a_matrix_that_scipy_saved(tmp_path: Path, save: Any) -> None:
    sparse.save_npz(tmp_path / "p.npz", save(P))
    sparse.save_npz(tmp_path / "x.npz", save(FEATURES))
    keys = '[td]\ntransitions = "p.npz"\nfeatures = "x.npz"\nreward = [1, 0, 3]\ndiscount = 0.9\n'
    (tmp_path / "problem.toml").write_text(keys)
    assert command_json("limits", str(tmp_path))["problem"]["theta_star"] == pytest.approx(SOLUTION)


def test_a_damaged_sparse_matrix_is_refused(tmp_path: Path) -> None:
    good = {
        "format": b"csr",
        "shape": [3, 3],
        "data": [1.0] * 3,
        "indices": [1, 2, 0],
        "indptr": [0, 1, 2, 3],
    }
    for fault in (
        {"indices": [1, 3, 0]},
        {"indptr": [0, 2, 1, 3]},
        {"indices": [1, -1, 0]},
        {"shape": [2, 3]},
    ):
        np.savez(tmp_path / "p.npz", **(good | fault))
        with pytest.raises(ValueError, match="do not fit together"):
            small(transitions=tmp_path / "p.npz")


def test_actions_may_be_a_list_of_sparse_matrices() -> None:
    other = np.roll(np.eye(3), 1, axis=1)
    problem = small(transitions=[sparse.csr_array(P), sparse.csr_array(other)], policy=[[0.75, 0.25]] * 3)
    assert theta_star(problem) == pytest.approx(td_solution(0.75 * P + 0.25 * other, REWARD, FEATURES, 0.9))


def test_a_chain_too_large_for_a_dense_matrix_stays_sparse() -> None:
    # Round a cycle the features take turns, so each is the value of a chain of two states.
    states = np.arange(100_000)
    ones = np.ones(len(states))
    cycle = sparse.csr_array((ones, (states, np.roll(states, -1))))
    parity = sparse.csr_array((ones, (states, states % 2)))
    problem = surestep.td(
        transitions=cycle, reward=cycle * (states % 2)[:, None], features=parity, discount=0.5
    )
    assert theta_star(problem) == pytest.approx([2 / 3, 4 / 3])


def walk(rows: int = 400) -> dict[str, Any]:
    """A log of episodes of ten steps, of which every other one is cut short."""
    rng = np.random.default_rng(0)
    states = rng.integers(3, size=(rows // 10, 11))
    is_last = np.arange(rows) % 10 == 9
    return {
        "state": states[:, :-1].ravel(),
        "next_state": states[:, 1:].ravel(),
        "reward": rng.normal(size=rows),
        "terminal": is_last & (np.arange(rows) % 20 == 9),
        "truncated": is_last & (np.arange(rows) % 20 == 19),
    }


def least_squares_td(log: dict[str, Any], features: Any) -> Any:
    now, ahead = features[log["state"]], features[log["next_state"]] * ~log["terminal"][:, None]
    return np.linalg.solve(now.T @ (now - 0.9 * ahead), now.T @ log["reward"])


@pytest.mark.parametrize(
    "form",
    [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame, lambda log: pd.DataFrame(log).to_records(index=False)],
)
def test_a_frame_of_states_is_read_as_its_csv_is(tmp_path: Path, form: Any) -> None:
    log = walk()
    labels = np.array(["a", "b", "c"])
    log |= {"state": labels[log["state"]], "next_state": labels[log["next_state"]]}
    pd.DataFrame(log).to_csv(tmp_path / "log.csv")
    ours, from_file = (
        surestep.td(log=given, features="tabular", discount=0.9).limits(effort="quick")
        for given in (form(log), tmp_path / "log.csv")
    )
    assert ours.to_dict() == from_file.to_dict()


def test_hashes_as_states_do_not_collide() -> None:
    log = walk()
    log |= {name: log[name] + 2**62 for name in ("state", "next_state")}
    problem = surestep.td(log=pd.DataFrame(log), features="tabular", discount=0.9)
    assert sorted(problem.labels) == [str(2**62 + state) for state in range(3)]


def logs_of_features() -> dict[str, Any]:
    log = walk()
    now, ahead = FEATURES[log["state"]], FEATURES[log["next_state"]]
    rest = {"rewards": log["reward"], "terminations": log["terminal"], "truncations": log["truncated"]}
    episodes = [
        {"observations": np.vstack([now[n : n + 10], ahead[n + 9]]), "infos": {}}
        | {name: values[n : n + 10] for name, values in rest.items()}
        for n in range(0, len(now), 10)
    ]
    with_last = np.vstack([episode["observations"] for episode in episodes])
    columns = {name: log[name] for name in ("reward", "terminal", "truncated")}
    return {
        "d4rl": {"observations": now, "next_observations": ahead, "infos": {"a": 1}, **rest},
        "sparse": {
            "observations": sparse.csr_array(now),
            "next_observations": sparse.coo_matrix(ahead),
            **rest,
        },
        "sparse with last": {"observations": sparse.csr_array(with_last), **rest},
        "episodes": episodes,
        "dataset": SimpleNamespace(
            iterate_episodes=lambda: (SimpleNamespace(**episode) for episode in episodes)
        ),
        "pandas": pd.DataFrame({"obs": list(now), "next_obs": list(ahead), **columns}),
        "polars": pl.DataFrame({"obs": now.tolist(), "next_obs": ahead.tolist(), **columns}),
    }


@pytest.mark.parametrize("form", logs_of_features())
def test_a_log_of_features_in_any_form_gives_the_least_squares_solution(form: str) -> None:
    problem = surestep.td(log=logs_of_features()[form], features="observations", discount=0.9)
    assert theta_star(problem) == pytest.approx(least_squares_td(walk(), FEATURES))


def test_a_log_too_large_for_a_dense_matrix_stays_sparse() -> None:
    rows = np.arange(20_000)
    observations = sparse.csr_array((np.ones(len(rows)), (rows, rows % 100)), (len(rows), 50_000))
    log = {"observations": observations, "rewards": np.ones(len(rows)), "terminals": rows % 100 == 99}
    assert len(surestep.td(log=log, features="observations", discount=0.9).labels) == 50_000


@pytest.mark.parametrize("form", ["arrays", "series", "frame", "lists"])
def test_signals_in_any_form_give_the_system(form: str) -> None:
    first, second = np.random.default_rng(0).integers(-99, 99, size=(2, 500), dtype=np.int16)
    desired = np.convolve(first, [1, 0.5])[:500] - 2.0 * second
    times = pd.date_range("2020-01-01", periods=500)
    keys: Any = {
        "arrays": {"input": [first, second], "desired": np.ma.masked_greater(desired, 250)},
        "series": {
            "input": pd.DataFrame({"u": first, "v": second}, times),
            "desired": pd.Series(desired, times),
        },
        "frame": {
            "series": pl.DataFrame({"u": first, "v": second, "d": desired}),
            "input": ["u", "v"],
            "desired": "d",
        },
        "lists": {"input": [first.tolist(), second.tolist()], "desired": desired.tolist()},
    }[form]
    assert theta_star(surestep.lms(taps=2, **keys)) == pytest.approx([1, 0.5, -2, 0], abs=1e-9)


def test_a_plain_recursion_has_its_closed_form_limit() -> None:
    # With independent a = 1 or 3, the mean square is stable below 2·E[a]/E[a²].
    problem = surestep.lsa(
        transition=np.full((2, 2), 0.5), a=[[[1]], [[3]]], b=[[1], [0]], steps=50, step=0.1
    )
    assert problem.limits().limits.mean_square.value == pytest.approx(0.8, rel=1e-6)
    assert problem.predict().prediction.steps == 50


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"discount": 1.5}, "^`discount` must be"),
        ({"discount": None}, "needs the key `discount`"),
        ({"discount": 10**30}, "`discount`"),
        ({"lambda_": float("nan")}, "^`lambda` must be"),
        ({"lamda": 0.5}, "unknown key.*lambda"),
        ({"transitions": P.T}, "^`transitions`: the columns sum to 1"),
        ({"transitions": [[1], [0.5, 0.5]]}, "^`transitions`: "),
        ({"transitions": sparse.csr_array(-P)}, r"^`transitions`: .*\[0, 0\]"),
        (
            {
                "transitions": pd.DataFrame({"from": [0], "to": 0, "probability": 1, "reward": "x"}),
                "reward": None,
            },
            "^`transitions`, row 0: .*reward",
        ),
        ({"transitions": {"from": [0, 1], "to": [0]}, "reward": None}, "^`transitions`: the column `to`"),
        ({"transitions": pd.DataFrame()}, "^`transitions`: "),
        ({"reward": [1, np.nan, 2]}, r"^`reward`: .*\[1\].*NaN"),
        ({"reward": [1, 2]}, "^`reward` has the shape"),
        ({"features": FEATURES * 1j}, "^`features`: .*complex"),
        ({"features": np.zeros((3, 0))}, "`features`"),
        ({"features": "tabluar"}, "`features`.*tabular"),
        ({"features": print}, "^`features`: .*type builtin_function"),
        ({"start": "\n[run]\x7f"}, "^`start`: there is no state"),
        ({"start": [0.5, 0.25, -1]}, "^`start`: "),
        ({"theta0": np.zeros(5)}, "^`theta0`"),
    ],
)
def test_bad_input_names_the_argument_and_the_cause(changes: dict[str, Any], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        small(**changes)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"steps": 0}, "`steps`: expected a whole number"),
        ({"steps": True}, "`steps`"),
        ({"step": -1}, "`step`"),
        ({"step": {"scale": 1}}, "`step`: a schedule has the keys"),
        ({"step": 0.1, "effort": "hard"}, "`effort`.*thorough"),
        ({}, "no step is given: pass `step`"),
    ],
)
def test_a_bad_option_names_its_keyword(keywords: dict[str, Any], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        small().predict(**keywords)


def test_an_algorithm_is_a_name_or_a_rule_of_ones_own() -> None:
    def limit(algorithm: Any) -> Any:
        return small(algorithm=algorithm).limits().limits.mean_square.value

    rule = "delta = reward + gamma*dot(next, theta) - dot(x, theta)\ntheta += alpha*gain*delta*x"
    assert limit({"rule": rule, "parameters": {"gain": 2}}) == pytest.approx(limit("td") / 2, rel=1e-4)
    assert limit("tdc") == limit({"name": "tdc", "eta": 1}) != limit({"name": "tdc", "eta": 4})
    assert "tdc" in surestep.rules()
    with pytest.raises(ValueError, match="^`algorithm`.*gain"):
        small(algorithm={"rule": rule})


def test_complex_signals_give_the_real_and_imaginary_part_of_each_weight() -> None:
    samples = np.random.default_rng(0).normal(size=(300, 2)) @ [1, 1j]
    problem = surestep.lms(input=samples, desired=list((2 - 3j) * samples), taps=1)
    assert theta_star(problem) == pytest.approx([2, -3])
