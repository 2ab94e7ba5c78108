"""What several files of tests share."""

import json
import subprocess
from typing import Any

import numpy as np
import surestep
from numpy.typing import NDArray

P = np.array([[0.5, 0.25, 0.25], [0.125, 0.125, 0.75], [1.0, 0.0, 0.0]])
REWARD = np.array([1.0, 0.0, 3.0])
FEATURES = np.array([[1.0, 0.0], [1.0, 2.0], [0.0, 1.0]])


def command(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["surestep", *arguments], capture_output=True, encoding="utf-8", check=True)


def command_json(*arguments: str) -> Any:
    return timeless(json.loads(command(*arguments, "--json").stdout))


def timeless(value: Any) -> Any:
    """JSON without its wall times."""
    if isinstance(value, dict):
        return {name: timeless(item) for name, item in value.items() if name != "seconds"}
    return [timeless(item) for item in value] if isinstance(value, list) else value


def small(**changes: Any) -> surestep.Problem:
    keys: dict[str, Any] = {"transitions": P, "reward": REWARD, "features": FEATURES, "discount": 0.9}
    return surestep.td(**(keys | changes))


def theta_star(problem: surestep.Problem) -> NDArray[np.float64]:
    solution = problem.simulate(step=1e-3, steps=1, replicas=2).problem.theta_star
    assert solution is not None
    return solution


def td_solution(transitions: Any, reward: Any, features: Any, discount: float) -> Any:
    """The fixed point of TD(0) under the stationary law, by a dense solve."""
    visits = np.linalg.matrix_power(transitions, 4096)[0]
    weighted = features.T * visits
    return np.linalg.solve(weighted @ (features - discount * transitions @ features), weighted @ reward)
