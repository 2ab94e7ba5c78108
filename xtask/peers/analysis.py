"""The peers of exact analysis, in NumPy, SciPy and QuantEcon."""

# mypy: disable-error-code="import-untyped"

import numpy as np
from scipy import linalg, optimize, sparse
from scipy.sparse.linalg import LinearOperator, eigs

from comparison import Array, Task, Ways, main


class Process:
    """TD(0) on a chain whose states all have as many edges in as out, so that nothing is padded."""

    def __init__(self, task: Task) -> None:
        self.features = np.array(task["features"])
        self.reward = np.array(task["rewards"])
        self.probability = np.array(task["probabilities"])
        successors = np.array(task["successors"])
        self.states, degree = successors.shape
        self.regressors = self.features[:, None] - task["discount"] * self.features[successors]
        origins = np.repeat(np.arange(self.states), degree)
        entries = (self.probability.ravel(), (successors.ravel(), origins))
        self.forward = sparse.csr_array(entries, shape=(self.states, self.states))
        self.incoming = np.argsort(successors.ravel(), kind="stable").reshape(self.states, degree)
        self.arriving = self.features[origins[self.incoming]].transpose(0, 2, 1).copy()
        self.theta = self.fixed_point()
        self.residuals = self.regressors @ self.theta - self.reward

    def advance(self, moments: Array, regressors: Array, step: float) -> Array:
        """One step of E[x·yᵀ; state], where x and y both start with the error. An edge costs O(d²)."""
        d, rows = self.regressors.shape[2], moments.shape[1]
        mixed = regressors @ moments
        mixed[:, :, :d] -= self.half_squares(mixed[:, :, :rows], regressors, step)
        mixed *= step * self.probability[:, :, None]
        change = self.arriving @ mixed.reshape(-1, moments.shape[2])[self.incoming]
        after: Array = (self.forward @ moments.reshape(self.states, -1)).reshape(moments.shape)
        after[:, :d] -= change
        after[:, :, :d] -= change[:, :, :rows].transpose(0, 2, 1)
        return after

    def half_squares(self, mixed: Array, regressors: Array, step: float) -> Array:
        """Half of each term's product with itself, which is of second order in the step."""
        squares = np.einsum("xki,xki->xk", mixed, regressors)
        halves: Array = (0.5 * step * squares)[:, :, None] * self.features[:, None]
        return halves

    def fixed_point(self) -> Array:
        system = self.forward.toarray() - np.eye(self.states)
        system[0] = 1.0
        shares = linalg.solve(system, np.eye(self.states)[0])[:, None] * self.probability
        matrix = self.features.T @ np.einsum("xk,xki->xi", shares, self.regressors)
        solution: Array = linalg.solve(matrix, self.features.T @ (shares * self.reward).sum(1))
        return solution


class Stacked(Process):
    """TDC with η = 1. The error is (θ̃, h), and an edge has two terms of rank one where TD's has one."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        degree = self.probability.shape[1]
        own = np.broadcast_to(self.features[:, None], self.regressors.shape)
        zeros = np.zeros_like(own)
        self.directions = np.block([[own, own], [own - self.regressors, own]])
        self.regressors = np.block([[self.regressors, zeros], [zeros, own]])
        self.residuals = np.hstack([self.residuals, np.zeros_like(self.residuals)])
        self.probability = np.tile(self.probability, 2)
        first = self.incoming + degree * (self.incoming // degree)
        self.incoming = np.hstack([first, first + degree])
        flat = self.directions.reshape(-1, self.directions.shape[2])
        self.arriving = flat[self.incoming].transpose(0, 2, 1).copy()
        self.same_edge = np.tile(np.eye(degree), (2, 2))

    def half_squares(self, mixed: Array, regressors: Array, step: float) -> Array:
        products = mixed @ regressors.transpose(0, 2, 1)
        products *= 0.5 * step * self.same_edge
        halves: Array = products @ self.directions
        return halves


def process_of(task: Task) -> Process:
    return Stacked(task) if task["algorithm"] == "tdc" else Process(task)


def mean_square_limit(task: Task) -> Ways:
    """ARPACK for the spectral radius, warm-started, inside Brent's method."""
    process = process_of(task)
    d = process.regressors.shape[2]
    shape, size = (process.states, d, d), process.states * d * d

    def run() -> Array:
        start = np.broadcast_to(np.eye(d), shape).ravel().copy()
        known: dict[float, float] = {}

        def excess(step: float) -> float:
            def apply(flat: Array) -> Array:
                moments = flat.reshape(shape)
                symmetric = 0.5 * (moments + moments.transpose(0, 2, 1))
                return process.advance(symmetric, process.regressors, step).ravel()

            if step not in known:
                operator = LinearOperator((size, size), matvec=apply, dtype=float)
                values, vectors = eigs(operator, k=1, which="LR", v0=start, tol=1e-8)
                start[:] = vectors[:, 0].real
                known[step] = float(values[0].real) - 1.0
            return known[step]

        # The rule for independent data, 2/E|ψ|², is the natural first guess.
        high = 2.0 / float((process.features**2).sum(1).mean())
        while excess(high) < 0.0:
            high *= 1.5
        while excess(high / 1.5) > 0.0:
            high /= 1.5
        return np.array([optimize.brentq(excess, high / 1.5, high, rtol=1e-7)])

    return {"SciPy": run}


def predict(task: Task) -> Ways:
    """The last and the averaged error, by the recursion of E[(θ̃, 1)·(θ̃, 1, sum)ᵀ; state]."""
    process = process_of(task)
    d, size, steps = process.features.shape[1], process.regressors.shape[2], task["steps"]
    start = np.concatenate([-process.theta, np.zeros(size - d), [1.0]])
    regressors = np.concatenate([process.regressors, process.residuals[:, :, None]], axis=2)

    def run() -> Array:
        moments = np.zeros((process.states, size + 1, size + 1 + d))
        moments[0, :, : size + 1] = np.outer(start, start)
        error = total = 0.0
        for _ in range(steps):
            moments = process.advance(moments, regressors, task["step"])
            error = np.einsum("xii->", moments[:, :d, :d])
            total += error + 2.0 * np.einsum("xii->", moments[:, :d, size + 1 :])
            moments[:, :, size + 1 :] += moments[:, :, :d]
        return np.array([error, total / steps**2])

    return {"NumPy": run}


def lyapunov(task: Task) -> Ways:
    matrix = np.array(task["matrix"])
    return {"SciPy": lambda: np.diag(linalg.solve_continuous_lyapunov(matrix.T, np.eye(len(matrix))))}


def stationary(task: Task) -> Ways:
    from quantecon import gth_solve

    matrix = np.array(task["matrix"])
    gth_solve(np.full((2, 2), 0.5))  # Numba compiles here, outside the timing.
    return {"QuantEcon": lambda: gth_solve(matrix)}


if __name__ == "__main__":
    main(mean_square_limit, predict, lyapunov, stationary)
