"""The exact minimiser of J; among several, the one with the shortest weights."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg

from gradlab.models.linear.moments import SMALL_WIDTH, Moments, shifted, weighted

# A column is collinear if the others leave less than this share of its variance unexplained.
# Rounding in XᵀX is not far below.
_COLLINEAR = 1e-12
_NEARLY_COLLINEAR = 1e-6


class Optimum(NamedTuple):
    weights: np.ndarray
    intercept: float
    # Orthonormal columns: directions in which the weights can move without changing J.
    flat: np.ndarray

    def distance(self, point: np.ndarray, x_mean: np.ndarray) -> float:
        """From `point` to a minimiser, leaving out any part of the way along which J is flat."""
        gap = point[:-1] - self.weights
        idle = self.flat @ (gap @ self.flat)
        return float(np.hypot(linalg.norm(gap - idle), point[-1] - self.intercept + x_mean @ idle))


def minimise(moments: Moments, X: Any, y: np.ndarray, l2_penalty: float) -> Optimum:
    width = X.shape[1]
    flat = np.empty((width, 0))
    if sparse.issparse(X) and width > SMALL_WIDTH:
        weights = _by_conjugate_gradients(moments, X, l2_penalty)
    elif moments.gram is None:
        weights = _by_svd(moments, X, y, l2_penalty)
    else:
        weights, flat = _by_cholesky(moments, X, y, l2_penalty)
    return Optimum(weights, float(moments.y_mean - moments.x_mean @ weights), flat)


def _by_cholesky(
    moments: Moments, X: Any, y: np.ndarray, l2_penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Pivoted Cholesky on unit-variance columns, so that rank does not depend on their units."""
    gram = moments.gram.toarray() if sparse.issparse(moments.gram) else moments.gram
    hessian = gram - np.outer(moments.offset, moments.offset)
    np.fill_diagonal(hessian, moments.x_variance + l2_penalty)
    scale = _inverse_spread(moments, l2_penalty)
    factor, order, rank, _ = linalg.lapack.dpstrf(hessian * scale * scale[:, None], tol=_COLLINEAR)
    kept, dependent = order[:rank] - 1, order[rank:] - 1
    triangle = factor[:rank, :rank]

    def solve(right_side: np.ndarray) -> np.ndarray:
        solution = np.zeros(len(scale))
        solution[kept] = linalg.cho_solve((triangle, False), (scale * right_side)[kept])
        return scale * solution

    weights = solve(moments.xy_covariance)
    if rank and triangle.diagonal().min() ** 2 < _NEARLY_COLLINEAR:
        # Squaring X lost half the digits; residuals from the rows themselves win them back.
        for _ in range(3):
            weights += solve(_downhill(moments, X, y, weights) - l2_penalty * weights)

    # Each dependent column, less the mix of kept columns that equals it, is a flat direction.
    flat = np.zeros((len(scale), len(dependent)))
    mixes = linalg.solve_triangular(triangle, factor[:rank, rank:])
    mixes[np.abs(mixes) < _COLLINEAR] = 0  # a change of units would magnify this noise
    flat[kept] = -scale[kept, None] * mixes
    flat[dependent, np.arange(len(dependent))] = np.where(scale > 0, scale, 1)[dependent]
    flat = linalg.qr(flat, mode="economic")[0]
    return weights - flat @ (weights @ flat), flat


def _inverse_spread(moments: Moments, l2_penalty: float) -> np.ndarray:
    """1 / √(the Hessian's diagonal), and zero for a column that is constant but for rounding."""
    varies = np.sqrt(moments.x_variance) > 2 * np.finfo(float).eps * np.abs(moments.x_mean)
    return 1 / np.sqrt(np.where(varies, moments.x_variance + l2_penalty, np.inf))


def _downhill(moments: Moments, X: Any, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The covariance of each column with the residuals, a block of rows at a time."""
    total = np.zeros(len(weights))
    for start in range(0, len(y), 8192):
        rows = slice(start, start + 8192)
        Z = shifted(X[rows], moments.origin)
        residuals = y[rows] - moments.y_mean - (Z @ weights - moments.offset @ weights)
        if moments.root_weights is not None:
            residuals *= moments.root_weights[rows] ** 2
        total += residuals @ Z - residuals.sum() * moments.offset
    return total / len(y)


def _by_svd(moments: Moments, X: np.ndarray, y: np.ndarray, l2_penalty: float) -> np.ndarray:
    """For more columns than rows, where XᵀX would be larger than X."""
    centred = weighted(shifted(X, moments.origin) - moments.offset, moments.root_weights)
    right, values, left = linalg.svd(centred.T, full_matrices=False, overwrite_a=True)
    real = values > values[0] * np.finfo(float).eps * X.shape[1]
    gains = values / np.where(real, values**2 + len(y) * l2_penalty, np.inf)
    return right @ (gains * (left @ weighted(y - moments.y_mean, moments.root_weights)))


def _by_conjugate_gradients(moments: Moments, X: Any, l2_penalty: float) -> np.ndarray:
    """For wide sparse data, where XᵀX is too large to factorise."""
    Z = moments.rows(X) if moments.gram is None else None

    def hessian_times(vector: np.ndarray) -> np.ndarray:
        product = moments.gram @ vector if Z is None else (Z @ vector) @ Z / moments.n_rows
        return product - moments.offset * (moments.offset @ vector) + l2_penalty * vector

    def operator(scale: np.ndarray | float) -> LinearOperator:
        shape = (X.shape[1], X.shape[1])
        return LinearOperator(shape, lambda v: scale * hessian_times(scale * v), dtype=float)

    # Plain iterations never move in a flat direction, so they lead to the shortest weights.
    # Scaled ones then finish the rare and small columns, which the first run hardly sees.
    weights, _ = cg(operator(1.0), moments.xy_covariance, rtol=1e-11, maxiter=10_000)
    scale = _inverse_spread(moments, l2_penalty)
    remainder = scale * (moments.xy_covariance - hessian_times(weights))
    enough = 1e-10 * np.sqrt(moments.y_variance)
    correction, _ = cg(operator(scale), remainder, rtol=0, atol=enough, maxiter=10_000)
    return weights + scale * correction
