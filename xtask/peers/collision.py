"""The Collision study of Ghiassian and Sutton (2021) as a sweep in plain Numba.

It reads { features, rows, steps, runs } as JSON, where each row is [rule, lambda, eta]. It prints the
processor seconds, without compiling, and each row's mean value error at each step.
"""

import json
import sys
import time
from collections.abc import Callable

import numba
import numpy as np

LENGTH = 20_000
DISCOUNT = 0.9
# The error is taken this rarely, so that it costs next to nothing.
EVERY = 20
VISITS = np.array([2, 4, 6, 8, 8, 4, 2, 1]) / 35
VALUES = DISCOUNT ** np.arange(7, -1, -1)
END = 8
SIZE = 6


@numba.njit
def draw(runs: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The states, the next states and the importance ratios, which every row and step shares."""
    np.random.seed(0)
    states, following = np.empty((2, runs, LENGTH), np.uint8)
    ratios = np.empty((runs, LENGTH))
    for run in range(runs):
        state = np.random.randint(4)
        for n in range(LENGTH):
            turns = state >= 4 and np.random.random() < 0.5
            states[run, n] = state
            following[run, n] = END if turns else state + 1
            ratios[run, n] = 0.0 if turns else 2.0 if state >= 4 else 1.0
            state = np.random.randint(4) if following[run, n] == END else state + 1
    return states, following, ratios


def compiled(rule: str) -> Callable[..., float]:
    """A loop that holds only this rule's lines."""
    is_gtd2, is_htd, is_tdrc, is_etd, is_vtrace = (
        rule == name for name in ("gtd2", "htd", "tdrc", "etd", "vtrace")
    )
    is_gradient = rule in ("gtd2", "tdc", "tdrc")

    @numba.njit(fastmath=True)
    def mean_error(
        features: np.ndarray,
        states: np.ndarray,
        following: np.ndarray,
        ratios: np.ndarray,
        lam: float,
        eta: float,
        step: float,
    ) -> float:
        total = 0.0
        for run in range(len(states)):
            theta, second, trace, plain = (
                np.zeros(SIZE),
                np.zeros(SIZE),
                np.zeros(SIZE),
                np.zeros(SIZE),
            )
            follow_on, before = 0.0, 0.0
            for n in range(LENGTH):
                s, t, rho = states[run, n], following[run, n], ratios[run, n]
                emphasis = 1.0
                if is_etd:
                    follow_on = 1 + DISCOUNT * before * follow_on
                    emphasis = lam + (1 - lam) * follow_on
                decay = DISCOUNT * lam * (min(before, 1.0) if is_vtrace else before)
                delta, on_x, on_trace, on_plain = 1.0 if s == 7 else 0.0, 0.0, 0.0, 0.0
                for k in range(SIZE):
                    delta += (DISCOUNT * features[t, k] - features[s, k]) * theta[k]
                    trace[k] = decay * trace[k] + emphasis * features[s, k]
                    if is_gradient or is_htd:
                        on_trace += rho * trace[k] * second[k]
                    if is_gradient:
                        on_x += features[s, k] * second[k]
                    if is_htd:
                        plain[k] = DISCOUNT * lam * min(before, 1.0) * plain[k] + features[s, k]
                        on_plain += plain[k] * second[k]
                for k in range(SIZE):
                    push = rho * delta * trace[k]
                    if is_gradient:
                        lead = on_x * features[s, k] if is_gtd2 else push
                        theta[k] += step * (lead - DISCOUNT * (1 - lam) * on_trace * features[t, k])
                        second[k] += (
                            eta
                            * step
                            * (push - on_x * features[s, k] - (second[k] if is_tdrc else 0.0))
                        )
                    elif is_htd:
                        change = features[s, k] - DISCOUNT * features[t, k]
                        theta[k] += step * (push + (on_trace - on_plain) * change)
                        second[k] += eta * step * (push - on_plain * change)
                    else:
                        theta[k] += step * push
                before = 0.0 if t == END else rho
                if n % EVERY == EVERY // 2:
                    for state in range(END):
                        error = -VALUES[state]
                        for k in range(SIZE):
                            error += features[state, k] * theta[k]
                        total += VISITS[state] * error * error
                    # A step that diverges is given up at once.
                    if total > 1e12:
                        return 1e12
        return total * EVERY / LENGTH / len(states)

    return mean_error


def main() -> None:
    task = json.load(sys.stdin)
    features = np.array([*task["features"], [0.0] * SIZE])
    loops = {rule: compiled(rule) for rule, _, _ in task["rows"]}
    for loop in loops.values():
        loop(features, *draw(1), 0.0, 1.0, 0.01)
    began = time.process_time()
    paths = draw(task["runs"])
    errors = [
        [loops[rule](features, *paths, lam, eta, step) for step in task["steps"]]
        for rule, lam, eta in task["rows"]
    ]
    seconds = time.process_time() - began
    # JSON has no infinity, so a step that diverges gets the largest number.
    finite = np.nan_to_num(errors, nan=np.finfo(float).max).tolist()
    print(json.dumps({"seconds": seconds, "errors": finite}))


if __name__ == "__main__":
    main()
