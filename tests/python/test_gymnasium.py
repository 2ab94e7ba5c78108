"""`from_gymnasium`, against the real Gymnasium."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import gymnasium
import numpy as np
import pytest
import surestep
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.wrappers import StickyAction, TransformReward
from scipy import sparse
from surestep import from_gymnasium

from support import theta_star

RNG = np.random.default_rng(0)
UP, RIGHT, DOWN = 0, 1, 2
BEST_PATH = [UP if x >= 36 else DOWN if x % 12 == 11 else RIGHT for x in range(48)]


def chain_of(env: Any, shares: Any) -> tuple[Any, Any]:
    """The matrix of the steps that go on, and the expected reward, under these shares of the actions."""
    table = env.unwrapped.P
    transition, reward = np.zeros((len(table), len(table))), np.zeros(len(table))
    for state, actions in table.items():
        for action, outcomes in actions.items():
            for probability, to, gain, terminal in outcomes:
                transition[state, to] += shares[action] * probability * (not terminal)
                reward[state] += shares[action] * probability * gain
    return transition, reward


def test_frozen_lake_is_the_embedded_example() -> None:
    ours, example = from_gymnasium("FrozenLake-v1").limits(), surestep.example("frozen-lake").limits()
    assert ours.problem.name == "FrozenLake-v1"
    assert ours.problem.theta_star[0] == pytest.approx(0.01235613733, rel=1e-9)
    assert ours.problem.theta_star == pytest.approx(example.problem.theta_star)
    assert ours.limits.mean_square.value == pytest.approx(example.limits.mean_square.value, rel=1e-6)


@pytest.mark.parametrize(
    "policy", [BEST_PATH, np.eye(4)[BEST_PATH], BEST_PATH.__getitem__, dict(enumerate(BEST_PATH))]
)
def test_the_best_path_of_cliff_walking_returns_minus_13(policy: Any) -> None:
    assert theta_star(from_gymnasium("CliffWalking-v1", policy, discount=1))[36] == pytest.approx(-13)


def test_taxi_keeps_its_start_states() -> None:
    env: Any = gymnasium.make("Taxi-v4").unwrapped
    transition, reward = chain_of(env, [1 / 6] * 6)
    values = np.linalg.solve(np.eye(500) - 0.9 * transition, reward)
    starts = env.initial_state_distrib > 0
    assert theta_star(from_gymnasium(env, discount=0.9))[starts] == pytest.approx(values[starts], rel=1e-9)


REVERSE = 2 * np.eye(16)[::-1]


@pytest.mark.parametrize("features", [REVERSE, REVERSE.__getitem__, lambda x: sparse.csr_matrix(REVERSE[x])])
def test_features_are_by_state(features: Any) -> None:
    reverse = theta_star(from_gymnasium("FrozenLake-v1", features=features))
    assert 2 * reverse[::-1] == pytest.approx(theta_star(from_gymnasium("FrozenLake-v1")), abs=1e-12)


@pytest.mark.parametrize("limit", [7, 100])
def test_a_target_policy_has_its_own_values(limit: int) -> None:
    env = gymnasium.make("FrozenLake-v1", max_episode_steps=limit)
    target = [0.1, 0.4, 0.4, 0.1]
    transition, reward = chain_of(env, target)
    values = np.linalg.solve(np.eye(16) - 0.9 * transition, reward)
    problem = from_gymnasium(env, target_policy=lambda _: target, discount=0.9)
    assert theta_star(problem) == pytest.approx(values, abs=1e-12)
    by_action = from_gymnasium(
        env,
        lambda _: target,
        lambda state, action: np.eye(64)[4 * state + action],
        discount=0.9,
        values="actions",
    )
    assert theta_star(by_action)[:4] @ target == pytest.approx(values[0])


def test_a_time_limit_changes_the_visits_as_it_does_in_the_environment() -> None:
    env = gymnasium.make("FrozenLake-v1", max_episode_steps=7)
    features = np.stack([np.ones(16), np.arange(16) // 4], axis=1)
    transition, reward = chain_of(env, [1 / 4] * 4)
    visits = sum(np.linalg.matrix_power(transition, step)[0] for step in range(7))
    a = features.T * visits @ (features - 0.9 * transition @ features)
    expected = np.linalg.solve(a, features.T * visits @ reward)
    assert theta_star(from_gymnasium(env, features=features, discount=0.9)) == pytest.approx(
        expected, rel=1e-9
    )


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
    ],
)
def test_what_the_table_leaves_out_is_refused_and_can_be_logged(make: Callable[[], Any], cause: str) -> None:
    with pytest.raises(ValueError, match=f"{cause}.*log it instead"):
        from_gymnasium(make())
    answer = from_gymnasium(make(), log_steps=500).simulate(step=0.1, steps=1, replicas=2)
    assert answer.problem.observations == 500


def test_a_log_of_states_has_what_the_wrappers_do() -> None:
    env = TransformReward(gymnasium.make("CliffWalking-v1"), lambda r: 2 * float(r))
    assert theta_star(from_gymnasium(env, BEST_PATH, discount=1, episodes=10)) == pytest.approx(
        np.arange(-26, 0, 2)
    )


def test_a_log_weighs_its_steps_for_the_target_policy() -> None:
    behaviour = 0.9 * np.eye(4)[BEST_PATH] + 0.025
    problem = from_gymnasium("CliffWalking-v1", behaviour, target_policy=BEST_PATH, discount=1, episodes=50)
    assert theta_star(problem)[problem.labels.index("36")] == pytest.approx(-13)


def test_a_time_limit_is_logged_as_a_cut_and_not_an_end() -> None:
    # The car never reaches the goal in five steps, so a constant feature learns -1/(1 - 0.9).
    env = gymnasium.make("MountainCar-v0", max_episode_steps=5)
    assert theta_star(
        from_gymnasium(env, lambda _: 1, lambda _: [1.0], episodes=4, discount=0.9)
    ) == pytest.approx([-10])


def test_a_log_gives_the_least_squares_td_solution() -> None:
    def features(observation: Any) -> Any:
        return np.append(observation, 1.0)

    def policy(observation: Any) -> int:
        return int(observation[2] > 0)

    env = gymnasium.make("CartPole-v1")
    problem = from_gymnasium(env, policy, features, episodes=8, discount=0.9, seed=3)
    a, b = np.zeros((5, 5)), np.zeros(5)
    for seed in chain([3], [None] * 7):
        observation, terminal = env.reset(seed=seed)[0], False
        while not terminal:
            now = features(observation)
            observation, reward, terminal, _, _ = env.step(policy(observation))
            a += np.outer(now, now - 0.9 * (not terminal) * features(observation))
            b += reward * now
    assert theta_star(problem) == pytest.approx(np.linalg.solve(a, b), rel=1e-7)


def test_any_space_is_logged_with_fitting_features() -> None:
    assert "(20, 10, 0)" in from_gymnasium("Blackjack-v1", episodes=500).labels
    assert len(from_gymnasium("Pendulum-v1", log_steps=300).labels) == 3
    fourier = {"family": "fourier", "order": 2}
    assert len(from_gymnasium("MountainCar-v0", features=fourier, episodes=2).labels) == 9


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"policy": np.zeros(3)}, "`policy` must be"),
        ({"policy": np.full(16, 4)}, "`policy` must give an action from 0 to 3"),
        ({"policy": np.full((16, 4), 0.5)}, "`policy` must give"),
        (
            {"policy": lambda _: int(RNG.random() < 0.01)},
            "`policy` draws its actions",
        ),
        ({"features": np.ones}, "`features` must give vectors of one length"),
        ({"episodes": 0}, "`episodes` must be a whole number"),
        ({"episodes": 1, "policy": lambda _: 0, "target_policy": "uniform"}, "must give the probabilities"),
    ],
)
def test_bad_input_names_the_argument(keywords: dict[str, Any], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        from_gymnasium("FrozenLake-v1", **keywords)
