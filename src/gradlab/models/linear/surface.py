"""The loss as a function of the weights: its height, slope and curvature at any point."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from gradlab.models.compiling import aligned_zeros, kernel, read_only
from gradlab.models.linear.moments import Moments
from gradlab.models.linear.rows import Rows, SparseRows, as_rows, row_add, row_dot
from gradlab.models.linear.simd import LINE, load, padded, store

_BLOCK_CELLS = 1 << 15  # well within a core's own cache


class Surface(NamedTuple):
    """`Moments` in the form that kernels take. C stands for the covariance matrix of X."""

    rows: Rows  # of the Gram matrix, or `Moments.rows` where there is none
    n_data_rows: int  # zero for a Gram matrix
    block_height: int  # the data rows that fit in the cache
    cost: int  # the multiplications in one product with C
    offset: np.ndarray
    x_mean: np.ndarray
    x_variance: np.ndarray
    xy_covariance: np.ndarray
    y_mean: float
    y_variance: float


class SurfaceValues(NamedTuple):
    """The surface at a series of points."""

    loss: np.ndarray  # without the penalty
    objective: np.ndarray
    grad_norm: np.ndarray
    # The steepest slope along one standardised column or the intercept, in the target's units.
    slope: np.ndarray


def surface_of(moments: Moments, X: Any) -> Surface:
    direct = moments.gram is None
    matrix = moments.rows(X) if direct else moments.gram
    if sparse.issparse(matrix) and not direct and matrix.nnz > len(moments.origin) ** 2 / 4:
        matrix = matrix.toarray()
    return Surface(
        as_rows(matrix),
        moments.n_rows if direct else 0,
        moments.n_rows if sparse.issparse(matrix) else 1 + _BLOCK_CELLS // matrix.shape[1],
        matrix.size * (2 if direct else 1),
        read_only(moments.offset),
        read_only(moments.x_mean),
        read_only(moments.x_variance),
        read_only(moments.xy_covariance),
        moments.y_mean,
        moments.y_variance,
    )


@kernel()
def covariance_times(
    surface: Surface, vectors: np.ndarray, products: np.ndarray, first: int, last: int
) -> None:
    """products[k] = C · vectors[k] for first ≤ k < last. `products` must be `padded`."""
    offset, rows = surface.offset, surface.rows
    width = len(offset)
    for k in range(first, last):
        along_offset = 0.0
        for column in range(width):
            along_offset += offset[column] * vectors[k, column]
        for column in range(width):
            products[k, column] = -offset[column] * along_offset
        if surface.n_data_rows == 0:
            for column in range(width):
                products[k, column] += row_dot(rows, column, vectors, k)
    # A block of rows stays in cache while one vector after another passes over it.
    n_rows, height = surface.n_data_rows, surface.block_height
    for top in range(0, n_rows, height):
        for k in range(first, last):
            for row in range(top, min(top + height, n_rows)):
                share = row_dot(rows, row, vectors, k) * (1 / n_rows)
                row_add(rows, row, share, products, k, row + 1)


def products_at(surface: Surface, points: np.ndarray) -> np.ndarray:
    """C · w for the weights of each point."""
    weights = points[:, :-1]
    if not (isinstance(surface.rows, SparseRows) and surface.n_data_rows):
        products = padded(weights)
        covariance_times(surface, padded(weights), products, 0, len(points))
        return np.ascontiguousarray(products[:, : weights.shape[1]])
    products = np.empty(weights.shape)
    scratch = np.split(aligned_zeros(2 * weights.shape[1], LINE), 2)
    for first in range(0, len(points), LINE):
        some = slice(first, first + LINE)
        _sparse_products(surface.rows, surface.offset, points[some], products[some], *scratch)
    return products


@kernel()
def _sparse_products(
    rows: SparseRows,
    offset: np.ndarray,
    points: np.ndarray,
    products: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """C · w for up to a cache line of points, at the price of one.

    `weights` and `sums` are room for the points and products side by side, a line per column.
    """
    n_rows, zeros = len(rows.starts) - 1, load(weights, 0, 0)
    for column in range(len(offset)):
        for k in range(len(points)):
            weights[column, k] = points[k, column]
    along_offset = zeros
    for column in range(len(offset)):
        along_offset = along_offset + load(weights, column * LINE, LINE) * offset[column]
    for column in range(len(offset)):
        store(sums, column * LINE, along_offset * -offset[column], LINE)

    for row in range(n_rows):
        entries = range(rows.starts[row], rows.starts[row + 1])
        share = zeros
        for entry in entries:
            share = share + load(weights, rows.columns[entry] * LINE, LINE) * rows.values[entry]
        share = share * (1 / n_rows)
        for entry in entries:
            at = rows.columns[entry] * LINE
            store(sums, at, load(sums, at, LINE) + share * rows.values[entry], LINE)

    for column in range(len(offset)):
        for k in range(len(points)):
            products[k, column] = sums[column, k]


@kernel()
def mean_error(surface: Surface, points: np.ndarray, k: int) -> float:
    """The mean of prediction minus target at points[k]."""
    error = points[k, -1] - surface.y_mean
    for column in range(len(surface.x_mean)):
        error += surface.x_mean[column] * points[k, column]
    return error


def evaluate(
    surface: Surface, points: np.ndarray, products: np.ndarray, l2_penalty: float
) -> SurfaceValues:
    spread = np.sqrt(surface.x_variance + l2_penalty)
    result = SurfaceValues(*np.empty((len(SurfaceValues._fields), len(points))))
    _evaluate(surface, points, products, l2_penalty, 1 / np.where(spread, spread, np.inf), result)
    return result


@kernel()
def _evaluate(
    surface: Surface,
    points: np.ndarray,
    products: np.ndarray,
    l2_penalty: float,
    inverse_spread: np.ndarray,
    out: SurfaceValues,
) -> None:
    for k in range(len(points)):
        error = mean_error(surface, points, k)
        error_variance, penalty, squared_norm, slope = surface.y_variance, 0.0, error**2, abs(error)
        for column in range(len(inverse_spread)):
            weight, xy = points[k, column], surface.xy_covariance[column]
            error_variance += weight * (products[k, column] - 2 * xy)
            penalty += l2_penalty * weight * weight
            centred_gradient = products[k, column] - xy + l2_penalty * weight
            squared_norm += (centred_gradient + surface.x_mean[column] * error) ** 2
            slope = max(slope, abs(centred_gradient) * inverse_spread[column])
        if error_variance < 0:  # a perfect fit, less rounding
            error_variance = 0.0
        out.loss[k] = (error_variance + error**2) / 2
        out.objective[k] = out.loss[k] + penalty / 2
        out.grad_norm[k] = np.sqrt(squared_norm)
        out.slope[k] = slope


def largest_curvature(
    surface: Surface, l2_penalty: float, shift: np.ndarray | float, scale: np.ndarray | float
) -> float:
    """The largest eigenvalue of J's Hessian, for a descent on the columns (X − shift) · scale."""
    mean = np.append(surface.x_mean - shift, 1.0)
    size = len(mean)
    scales = np.ones(size)
    scales[:-1] = scale

    def hessian_times(vectors: np.ndarray) -> np.ndarray:
        points = np.atleast_2d(vectors) * scales
        result = np.outer(points @ mean, mean)
        result[:, :-1] += products_at(surface, points) + l2_penalty * points[:, :-1]
        return result * scales

    if size <= 64:
        return float(np.linalg.eigvalsh(hessian_times(np.eye(size)))[-1])
    operator = LinearOperator((size, size), hessian_times, dtype=float)
    start = np.random.default_rng(0).normal(size=size)
    return float(eigsh(operator, 1, which="LA", v0=start, tol=1e-8, rng=0)[0][0])


def standardising(surface: Surface, l2_penalty: float) -> tuple[np.ndarray, np.ndarray]:
    """The shift and scale with which one learning rate suits every column.

    Columns that are near enough to standard are left as they are. So are 0/1 columns, or a rare
    category would take steps hundreds of times longer than the rest.
    """
    mean, variance = surface.x_mean, surface.x_variance
    varies = variance > (2 * np.finfo(float).eps * mean) ** 2
    indicator = varies & (np.abs(variance - mean * (1 - mean)) < 1e-6 * variance)
    shift = np.where(~indicator & (mean**2 > variance), mean, 0.0)
    awkward = varies & ~indicator & ((variance < 1 / 4) | (variance > 4))
    return shift, 1 / np.sqrt(np.where(awkward, variance + l2_penalty, 1.0))
