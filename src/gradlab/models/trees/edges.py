"""Where one bin of a numeric column ends and the next begins."""

import numpy as np

MAX_BINS = 255  # for values; blanks take the byte's remaining one

_SAMPLE_ROWS = 100_000


def sample_rows(n_rows: int) -> np.ndarray:
    """The rows from which edges are found: the same in every fit, whatever its seed."""
    if n_rows <= _SAMPLE_ROWS:
        return np.arange(n_rows)
    # One from each stretch of the table, at a random place so that no period in it is matched.
    bounds = np.arange(_SAMPLE_ROWS + 1) * n_rows // _SAMPLE_ROWS
    return np.random.default_rng(0).integers(bounds[:-1], bounds[1:])


def find_edges(values: np.ndarray, max_bins: int) -> np.ndarray:
    """Edges midway between neighbours: all of them if bins allow, else those at quantiles."""
    values = np.sort(values)
    values = values[: np.searchsorted(values, np.nan)]
    steps = np.flatnonzero(values[1:] != values[:-1])
    if len(steps) >= max_bins:
        # Repeats count only up to a bin's worth, so that a common value wastes no bins.
        repeats = np.diff(steps, prepend=-1, append=len(values) - 1)
        weight = np.cumsum(np.minimum(repeats, len(values) // max_bins))
        quantiles = np.arange(1, max_bins) * (weight[-1] / max_bins)
        steps = steps[np.unique(np.searchsorted(weight[:-2], quantiles.astype(np.int64)))]
    below, above = values[steps], values[steps + 1]
    with np.errstate(invalid="ignore"):  # from -inf to inf
        middle = below / 2 + above / 2
    # Adjacent floats have nothing between them.
    return np.where((below <= middle) & (middle < above), middle, below)
