"""The scripts in docs/, against the real Gymnasium and the built command."""

import subprocess
import sys
from collections.abc import Callable
from itertools import chain
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from export_gymnasium import export_log, export_state_log, export_table
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.wrappers import StickyAction, TransformReward
from read_result import surestep

DOCS = Path(__file__).resolve().parents[2] / "docs"


def script(name, *arguments):
    command = [sys.executable, DOCS / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def theta_star(problem):
    result = surestep(
        "simulate", str(problem), "--step=0.001", "--steps=1", "--replicas=2"
    )
    return np.array(result["problem"]["theta_star"])


def test_frozen_lake_from_the_command_line_is_the_embedded_example(tmp_path):
    exported = script("export_gymnasium.py", "FrozenLake-v1", tmp_path / "lake")
    ours = surestep("limits", exported.stdout.strip())
    example = surestep("limits", "--example", "frozen-lake")
    assert ours["problem"]["theta_star"][0] == pytest.approx(0.01235613733, rel=1e-9)
    assert ours["problem"]["theta_star"] == pytest.approx(
        example["problem"]["theta_star"]
    )
    limit = example["limits"]["mean_square"]["value"]
    assert ours["limits"]["mean_square"]["value"] == pytest.approx(limit, rel=1e-6)


def test_the_best_path_of_cliff_walking_returns_minus_13(tmp_path):
    up, right, down = 0, 1, 2
    policy = [up if x >= 36 else down if x % 12 == 11 else right for x in range(48)]
    problem = export_table(
        gymnasium.make("CliffWalking-v1"), tmp_path / "cliff", policy, 1.0
    )
    assert theta_star(problem)[36] == pytest.approx(-13)


def test_taxi_keeps_its_start_states(tmp_path):
    env = gymnasium.make("Taxi-v4").unwrapped
    problem = export_table(env, tmp_path / "taxi", discount=0.9)
    transition, reward = np.zeros((500, 500)), np.zeros(500)
    for state, actions in env.unwrapped.P.items():
        for ((probability, to, gain, terminal),) in actions.values():
            transition[state, to] += probability / 6 * (not terminal)
            reward[state] += probability / 6 * gain
    values = np.linalg.solve(np.eye(500) - 0.9 * transition, reward)
    starts = env.unwrapped.initial_state_distrib > 0
    assert starts.sum() == 300
    assert theta_star(problem)[starts] == pytest.approx(values[starts], rel=1e-9)


def test_features_are_exported_by_state(tmp_path):
    env = gymnasium.make("FrozenLake-v1")
    tabular = theta_star(export_table(env, tmp_path / "tabular"))
    reverse = theta_star(
        export_table(env, tmp_path / "reverse", features=2 * np.eye(16)[::-1])
    )
    assert 2 * reverse[::-1] == pytest.approx(tabular, abs=1e-12)


def test_a_time_limit_changes_the_visits_as_it_does_in_the_environment(
    tmp_path: Path,
) -> None:
    env = gymnasium.make("FrozenLake-v1", max_episode_steps=7)
    features = np.stack([np.ones(16), np.arange(16) // 4], axis=1)
    problem = export_table(env, tmp_path / "lake", discount=0.9, features=features)
    transition, reward = np.zeros((16, 16)), np.zeros(16)
    for state, actions in env.unwrapped.P.items():
        for probability, to, gain, terminal in chain(*actions.values()):
            transition[state, to] += probability / 4 * (not terminal)
            reward[state] += probability / 4 * gain
    visits = sum(np.linalg.matrix_power(transition, step)[0] for step in range(7))
    a = features.T * visits @ (features - 0.9 * transition @ features)
    expected = np.linalg.solve(a, features.T * visits @ reward)
    assert theta_star(problem) == pytest.approx(expected, rel=1e-9)


class Windy(FrozenLakeEnv):
    def step(self, a: int) -> tuple[int, float, bool, bool, dict[str, float]]:
        state, reward, terminal, truncated, info = super().step(a)
        return state, reward - 0.1, terminal, truncated, info


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: TransformReward(FrozenLakeEnv(), lambda r: r - 1), "TransformReward"),
        (lambda: StickyAction(gymnasium.make("FrozenLake-v1"), 0.25), "StickyAction"),
        (lambda: gymnasium.make("Taxi-v4", fickle_passenger=True), "fickle"),
        (lambda: gymnasium.make("Taxi-v4"), "time limit of 200"),
        (Windy, "does not follow"),
        (lambda: gymnasium.make("MountainCar-v0"), "no transition table"),
    ],
)
def test_what_the_table_leaves_out_is_refused_with_the_offer_of_a_log(
    tmp_path: Path, make: Callable[[], gymnasium.Env[int, int]], cause: str
) -> None:
    with pytest.raises(ValueError, match=f"{cause}.*export a log"):
        export_table(make(), tmp_path / "problem")
    assert not list(tmp_path.iterdir())


def test_a_log_of_states_has_what_the_wrappers_do(tmp_path: Path) -> None:
    up, right, down = 0, 1, 2
    policy = [up if x >= 36 else down if x % 12 == 11 else right for x in range(48)]
    env = TransformReward(gymnasium.make("CliffWalking-v1"), lambda r: 2 * float(r))
    problem = export_state_log(env, tmp_path / "cliff", policy, 1.0, steps=130)
    assert theta_star(problem) == pytest.approx(np.arange(-26, 0, 2))


@pytest.mark.parametrize(
    ("option", "table"),
    [("--log=500", "log.csv"), ("--no-time-limit", "transitions.csv")],
)
def test_the_options_that_a_refusal_offers_work(
    tmp_path: Path, option: str, table: str
) -> None:
    exported = script("export_gymnasium.py", "Taxi-v4", tmp_path / "taxi", option)
    assert (tmp_path / "taxi" / table).exists()
    assert theta_star(exported.stdout.strip()).min() < 0


def test_a_time_limit_is_logged_as_a_cut_and_not_an_end(tmp_path):
    # The car never reaches the goal in five steps, so a constant feature learns -1/(1 - 0.9).
    env = gymnasium.make("MountainCar-v0", max_episode_steps=5)
    problem = export_log(
        env, tmp_path / "car", lambda _: 1, lambda _: [1.0], 4, discount=0.9
    )
    assert theta_star(problem) == pytest.approx([-10])


def test_a_log_gives_the_least_squares_td_solution(tmp_path):
    def features(observation):
        return np.append(observation, 1.0)

    def policy(observation):
        return int(observation[2] > 0)

    env = gymnasium.make("CartPole-v1")
    problem = export_log(env, tmp_path / "pole", policy, features, 8, discount=0.9)
    a, b = np.zeros((5, 5)), np.zeros(5)
    for seed in range(8):
        observation, terminal = env.reset(seed=seed)[0], False
        while not terminal:
            now = features(observation)
            observation, reward, terminal, _, _ = env.step(policy(observation))
            a += np.outer(now, now - 0.9 * (not terminal) * features(observation))
            b += reward * now
    assert theta_star(problem) == pytest.approx(np.linalg.solve(a, b), rel=1e-7)


@pytest.mark.parametrize("policy", [np.zeros(3), np.full(16, 4), np.full((16, 4), 0.5)])
def test_a_wrong_policy_writes_nothing(tmp_path, policy):
    with pytest.raises(ValueError, match="the policy must"):
        export_table(gymnasium.make("FrozenLake-v1"), tmp_path / "lake", policy)
    assert not list(tmp_path.iterdir())


def test_a_folder_is_never_overwritten(tmp_path):
    (tmp_path / "problem.toml").write_text("mine")
    refused = script("export_gymnasium.py", "FrozenLake-v1", tmp_path)
    assert refused.returncode == 2
    assert "exists already" in refused.stderr
    assert (tmp_path / "problem.toml").read_text() == "mine"


def test_the_reader_prints_the_limit_or_says_that_there_is_no_step():
    assert (
        "Steps below 0.193" in script("read_result.py", "--example", "two-state").stdout
    )
    assert (
        "No step is recommended"
        in script("read_result.py", "--example", "baird").stdout
    )
