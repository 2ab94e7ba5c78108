"""Each rule as a plain Numba loop with `fastmath`, compiled for the problem's sizes.

A loop takes the number of runs and of steps, and returns `‖θ‖²` of the last iterate and of the
average, by run and step size. The step sizes share a run's path, and its trace where they can.
"""

from collections.abc import Callable

import numpy as np

from ordinary import compiled, draw
from rule_problems import (
    BLOCK,
    DISCOUNT,
    EPSILON,
    NOISE,
    POLE,
    Array,
    Plant,
    Process,
    Recording,
    Workload,
)

Loop = Callable[[int, int], Array]


@compiled
def record(out: Array, theta: Array, total: Array, steps: int) -> None:
    out[:, 0] = (np.abs(theta) ** 2).sum(axis=1)
    out[:, 1] = (np.abs(total / steps) ** 2).sum(axis=1)


def dense(work: Workload, data: Process, alphas: Array, sizes_last: bool) -> Loop:
    """TDRC or ETD. Either the features or the step sizes are the inner loop."""
    d, sizes, end, starts = data.dimension, len(alphas), len(data.to), data.starts
    lam, is_tdrc = work.lam, work.rule == "tdrc"
    shape = (d, sizes) if sizes_last else (sizes, d)

    @compiled
    def loop(
        runs: int, steps: int, alphas: Array,
        cumulative: Array, to: Array, reward: Array, ratio: Array, psi: Array,
    ) -> Array:  # fmt: skip
        out = np.zeros((runs, sizes, 2))
        for run in range(runs):
            theta, h, total, z = np.zeros(shape), np.zeros(shape), np.zeros(shape), np.zeros(d)
            deltas, on_xs, on_zs = np.zeros(sizes), np.zeros(sizes), np.zeros(sizes)
            x, carried, decay = np.random.randint(starts), 0.0, 0.0
            for _ in range(steps):
                column = draw(cumulative, x)
                y, rho = to[x, column], ratio[x, column]
                emphasis = 1.0 if is_tdrc else lam + (1 - lam) * (1 + carried)
                carried = DISCOUNT * rho * (1 + carried)
                for j in range(d):
                    z[j] = rho * (decay * z[j] + emphasis * psi[x, j])
                if sizes_last:
                    for k in range(sizes):
                        deltas[k], on_xs[k], on_zs[k] = reward[x, column], 0.0, 0.0
                    for j in range(d):
                        own, gap, trace = psi[x, j], DISCOUNT * psi[y, j] - psi[x, j], z[j]
                        for k in range(sizes):
                            deltas[k] += gap * theta[j, k]
                            if is_tdrc:
                                on_xs[k] += own * h[j, k]
                                on_zs[k] += trace * h[j, k]
                    for j in range(d):
                        own, ahead, trace = psi[x, j], DISCOUNT * (1 - lam) * psi[y, j], z[j]
                        for k in range(sizes):
                            push = deltas[k] * trace
                            if is_tdrc:
                                h[j, k] += alphas[k] * (push - on_xs[k] * own - h[j, k])
                                push -= on_zs[k] * ahead
                            theta[j, k] += alphas[k] * push
                            total[j, k] += theta[j, k]
                else:
                    for k in range(sizes):
                        alpha, delta, on_x, on_z = alphas[k], reward[x, column], 0.0, 0.0
                        for j in range(d):
                            delta += (DISCOUNT * psi[y, j] - psi[x, j]) * theta[k, j]
                            if is_tdrc:
                                on_x += psi[x, j] * h[k, j]
                                on_z += z[j] * h[k, j]
                        for j in range(d):
                            push = delta * z[j]
                            if is_tdrc:
                                h[k, j] += alpha * (push - on_x * psi[x, j] - h[k, j])
                                push -= DISCOUNT * (1 - lam) * on_z * psi[y, j]
                            theta[k, j] += alpha * push
                            total[k, j] += theta[k, j]
                x, decay = y, DISCOUNT * lam
                if y == end:
                    x, carried, decay = np.random.randint(starts), 0.0, 0.0
            if sizes_last:
                record(out[run], theta.T, total.T, steps)
            else:
                record(out[run], theta, total, steps)
        return out

    arrays = (alphas, data.cumulative, data.to, data.reward, data.ratio, data.features)
    return lambda runs, steps: loop(runs, steps, *arrays)


def sparse(work: Workload, data: Process, alphas: Array) -> Loop:
    """TD(λ) or true online TD(λ), with the indices of the active features and a dense trace."""
    d, sizes, count = data.dimension, len(alphas), data.features.shape[1]
    decay, is_true_online = DISCOUNT * work.lam, work.rule == "true-online"

    @compiled
    def loop(
        runs: int, steps: int, alphas: Array,
        cumulative: Array, to: Array, reward: Array, active: Array,
    ) -> Array:  # fmt: skip
        out = np.zeros((runs, sizes, 2))
        for run in range(runs):
            theta, total, z = np.zeros((sizes, d)), np.zeros((sizes, d)), np.zeros((sizes, d))
            x, old = 0, np.zeros(sizes)
            for n in range(steps):
                column = draw(cumulative, x)
                y = to[x, column]
                for k in range(sizes):
                    # Only true online TD's trace depends on the step size.
                    own = k if is_true_online else 0
                    alpha, value, following, overlap = alphas[k], 0.0, 0.0, 0.0
                    for t in range(count):
                        value += theta[k, active[x, t]]
                        following += theta[k, active[y, t]]
                        if is_true_online:
                            overlap += z[k, active[x, t]]
                    target = reward[x, column] + DISCOUNT * following
                    gain = alpha * (target - (old[k] if is_true_online else value))
                    if k == own:
                        for t in range(count):
                            z[k, active[x, t]] += 1 - alpha * overlap
                            if is_true_online:
                                theta[k, active[x, t]] -= alpha * (value - old[k])
                    old[k] = following
                    if is_true_online or k == sizes - 1:
                        for j in range(d):
                            theta[k, j] += gain * z[own, j]
                            total[k, j] += theta[k, j]
                            z[own, j] *= decay
                    else:
                        for j in range(d):
                            theta[k, j] += gain * z[own, j]
                            total[k, j] += theta[k, j]
                # Subnormal numbers are slow.
                if n % 1024 == 0:
                    z *= np.abs(z) > 1e-100
                x = y
            record(out[run], theta, total, steps)
        return out

    arrays = (alphas, data.cumulative, data.to, data.reward, data.features.astype(np.uint32))
    return lambda runs, steps: loop(runs, steps, *arrays)


def filtered_x(data: Plant, alphas: Array) -> Loop:
    """Each signal is kept newest first in one long array, so that a window is a slice."""
    d, sizes, length = data.dimension, len(alphas), len(data.path)

    @compiled
    def loop(runs: int, steps: int, alphas: Array, response: Array, path: Array) -> Array:
        out = np.zeros((runs, sizes, 2))
        inputs, filtered = np.zeros(steps + d + length), np.zeros(steps + d)
        outputs = np.zeros((sizes, steps + length))
        for run in range(runs):
            theta, total = np.zeros((sizes, d)), np.zeros((sizes, d))
            sample = np.random.normal()
            for at in range(steps + d + length - 1, -1, -1):
                sample = POLE * sample + np.sqrt(1 - POLE**2) * np.random.normal()
                inputs[at] = sample
                if at >= steps + d:
                    continue
                window, entry = inputs[at:], 0.0
                for j in range(length):
                    entry += path[j] * window[j]
                filtered[at] = entry
                if at >= steps:
                    continue
                direction = filtered[at:]
                desired, power = np.sqrt(NOISE) * np.random.normal(), EPSILON
                for j in range(d):
                    desired += response[j] * window[j]
                    power += direction[j] * direction[j]
                for k in range(sizes):
                    output, own = 0.0, outputs[k, at:]
                    for j in range(d):
                        output += theta[k, j] * window[j]
                    own[0], error = output, desired - path[0] * output
                    for j in range(1, length):
                        error -= path[j] * own[j]
                    gain = alphas[k] * error / power
                    for j in range(d):
                        theta[k, j] += gain * direction[j]
                        total[k, j] += theta[k, j]
            record(out[run], theta, total, steps)
        return out

    return lambda runs, steps: loop(runs, steps, alphas, data.response, data.path)


def complex_lms(data: Recording, alphas: Array) -> Loop:
    d, sizes = data.dimension, len(alphas)
    windows = len(data.input) - d + 1

    @compiled
    def loop(runs: int, steps: int, alphas: Array, inputs: Array, desired: Array) -> Array:
        out = np.zeros((runs, sizes, 2))
        for run in range(runs):
            theta, total = np.zeros((sizes, d), np.complex128), np.zeros((sizes, d), np.complex128)
            at, left = 0, 0
            for _ in range(steps):
                if left == 0:
                    at, left = np.random.randint(windows), np.random.geometric(1 / BLOCK)
                window = inputs[at:]
                for k in range(sizes):
                    error = desired[at]
                    for j in range(d):
                        error -= theta[k, j] * window[j]
                    gain = alphas[k] * error
                    for j in range(d):
                        theta[k, j] += gain * window[j].conjugate()
                        total[k, j] += theta[k, j]
                at, left = (at or windows) - 1, left - 1
            record(out[run], theta, total, steps)
        return out

    arrays = (alphas, data.input[::-1].copy(), data.desired[::-1].copy())
    return lambda runs, steps: loop(runs, steps, *arrays)


def loops(work: Workload, alphas: Array) -> list[Loop]:
    data = work.data
    if isinstance(data, Plant):
        return [filtered_x(data, alphas)]
    if isinstance(data, Recording):
        return [complex_lms(data, alphas)]
    if data.features.dtype.kind == "i":
        return [sparse(work, data, alphas)]
    return [dense(work, data, alphas, last) for last in {False, len(alphas) > 1}]
