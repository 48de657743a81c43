"""Columns that give the target away.

A leak is an identity, not a strong relation: it holds up to rounding on nearly every row. That
keeps good predictors from being accused, and lets a sample of rows stand for the table.
"""

import json
import shlex

import numpy as np
import pandas as pd

SAMPLE_ROWS = 1_000
# Of the target's spread: rounding fits within it, and measurement noise does not.
TOLERANCE = 1e-3
STRAY_SHARE = 0.05  # of rows, which may break an identity: typing slips, later corrections

# Fewer rows than these agree by chance too often.
MIN_ROWS = 20
MIN_ROWS_FOR_ORDER = 60
ROWS_PER_TERM = 5

MAX_TERMS = 24
MAX_COLUMNS_SOLVED_AT_ONCE = 250
MAX_ORDER_SUSPECTS = 20
MAX_MIXES = 5
# A column with fewer values that keeps the target's order may be a real cause, such as a dose.
MIN_LEVELS = 32


def find_leaks(features: pd.DataFrame, target: pd.Series) -> list[str]:
    """A sentence for each column, or linear mix of columns, from which the target can be read."""
    X, y, is_category = _sample(features, target)
    if len(y) < MIN_ROWS:
        return []
    names = [str(name) for name in features.columns]
    numbers = np.flatnonzero(~is_category)

    labels = [j for j in np.flatnonzero(is_category) if _names_the_target(X[:, j], y)]
    copies = [j for j in numbers[_order_suspects(X[:, numbers], y)] if _keeps_order(X[:, j], y)]
    findings = [("has a single value for each category of", [j]) for j in labels]
    findings += [("is a copy or a monotone function of", [j]) for j in sorted(copies)]
    numbers = np.setdiff1d(numbers, copies)
    for _ in range(MAX_MIXES):
        mix = numbers[_smallest_mix(X[:, numbers], y)]
        if not mix.size:
            break
        findings.append(("is an exact linear function of", sorted(mix)))
        numbers = np.setdiff1d(numbers, mix)
    return [_sentence(relation, [names[j] for j in columns]) for relation, columns in findings]


def _sentence(relation: str, names: list[str]) -> str:
    *others, last = (f"'{name}'" for name in names)
    listed = f"{', '.join(others)} and {last}" if others else last
    fix = shlex.quote(f"dataset.drop=[{','.join(map(_for_hydra, names))}]")
    return (
        f"Likely leak: the target {relation} {listed}; unless "
        f"{'they are' if others else 'it is'} known before the target is, add {fix}."
    )


def _for_hydra(name: str) -> str:
    is_keyword = name.lower() in ("null", "true", "false", "inf", "nan")
    is_plain = name.isascii() and name.isidentifier() and not is_keyword
    return name if is_plain else json.dumps(name, ensure_ascii=False)


def _sample(features: pd.DataFrame, target: pd.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Distinct rows in order of the target, categories as codes; and which columns are those."""
    rng = np.random.default_rng(0)
    drawn = rng.choice(len(target), min(len(target), 20 * SAMPLE_ROWS), replace=False)
    y = target.iloc[drawn].to_numpy(float)
    # Where the target is mostly one value, a constant would be right on nearly every row. So no
    # value may have more than half of the sample.
    _, value, counts = np.unique(y, return_inverse=True, return_counts=True)
    is_commonest = value == (counts.argmax() if len(counts) else 0)
    surplus = is_commonest & (is_commonest.cumsum() > np.sum(~is_commonest))
    chosen = rng.permutation(np.flatnonzero(~surplus))[:SAMPLE_ROWS]

    rows = features.iloc[drawn[chosen]]
    is_category = np.array([isinstance(kind, pd.CategoricalDtype) for kind in rows.dtypes], bool)
    X = np.empty(rows.shape, order="F")
    X[:, ~is_category] = rows.iloc[:, ~is_category].to_numpy(float, na_value=np.nan)
    for j in np.flatnonzero(is_category):
        codes = rows.iloc[:, j].array.codes
        X[:, j] = np.where(codes < 0, np.nan, codes)
    X[np.isinf(X)] = np.nan

    # A repeated row agrees with itself, which is no evidence.
    y = y[chosen]
    distinct = np.array([*{(y[i], row.tobytes()): i for i, row in enumerate(X)}.values()], int)
    distinct = distinct[np.argsort(y[distinct])]
    return X[distinct], y[distinct], is_category


def _is_exact(errors: np.ndarray, y: np.ndarray) -> bool:
    # From ranks, so that one huge target cannot make every other error look small.
    median = np.sort(y)[len(y) // 2]
    spread = np.sort(np.abs(y - median))[3 * len(y) // 4]
    strays = np.count_nonzero(np.abs(errors) >= TOLERANCE * spread)
    return bool(strays <= STRAY_SHARE * len(errors))


def _names_the_target(codes: np.ndarray, y: np.ndarray) -> bool:
    """Whether rows of one category share their target. Only a repeat can show that."""
    y, codes = y[~np.isnan(codes)], codes[~np.isnan(codes)]
    _, sizes = np.unique(codes, return_counts=True)
    if len(y) - len(sizes) < max(MIN_ROWS, len(y) / 2):
        return False
    y = y[np.argsort(codes, kind="stable")]  # still sorted within each category
    medians = sizes.cumsum() - 1 - sizes // 2
    return _is_exact(np.delete(y - np.repeat(y[medians], sizes), medians), y)


def _order_suspects(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The columns that most steadily rise or fall along the sorted target: a cheap screen."""
    lag = len(y) // 20
    steps = (X[lag:] - X[:-lag])[y[lag:] > y[:-lag]]
    rises, falls = np.sum(steps > 0, axis=0), np.sum(steps < 0, axis=0)
    steadiness = np.abs(rises - falls) / (rises + falls + 1)
    suspects = np.argsort(-steadiness)[:MAX_ORDER_SUSPECTS]
    return suspects[steadiness[suspects] > 0.8]


def _keeps_order(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether the target is a rising or a falling function of x."""
    x, y = x[~np.isnan(x)], y[~np.isnan(x)]
    if len(x) < MIN_ROWS_FOR_ORDER or len(np.unique(x)) < min(MIN_LEVELS, len(np.unique(y))):
        return False
    for signed in (x, -x):
        order = np.lexsort((y, signed))
        steps = np.diff(y[order])[np.diff(signed[order]) > 0]
        # Noise turns about half of the steps between close neighbours; a stray row turns one.
        if np.sum(steps < 0) < 0.02 * np.sum(steps > 0):
            return True
    return False


def _smallest_mix(X: np.ndarray, y: np.ndarray) -> list[int]:
    """Columns that add up to the target and of which none can be spared, or else none."""
    terms = _likeliest_terms(X, y)
    # Blanks in columns that play no part must not use up the rows.
    while terms and _complete(X[:, terms]).sum() < max(MIN_ROWS, ROWS_PER_TERM * len(terms)):
        terms.pop()
    if not terms or not _adds_up(X[:, terms], y):
        return []
    for term in terms[::-1]:
        others = [other for other in terms if other != term]
        if others and _adds_up(X[:, others], y):
            terms = others
    return terms


def _likeliest_terms(X: np.ndarray, y: np.ndarray) -> list[int]:
    """The columns that matter most to a linear fit, strongest first."""
    Z, centred = _unit_columns(X), y - y.mean()
    if X.shape[1] <= min(MAX_COLUMNS_SOLVED_AT_ONCE, len(y) // ROWS_PER_TERM):
        # This also finds terms that say nothing alone, as in duration = end − start.
        return np.argsort(-np.abs(_solve(Z, centred)))[:MAX_TERMS].tolist()

    # Forward selection: add the column whose unexplained part best fits the residual.
    terms: list[int] = []
    basis = np.empty((len(y), 0))
    fit, unexplained = centred @ Z, np.ones(X.shape[1])
    for _ in range(min(MAX_TERMS, len(y) // ROWS_PER_TERM)):
        gain = fit**2 / np.where(unexplained > 1e-9, unexplained, np.inf)
        if not gain.any():
            break
        terms.append(int(gain.argmax()))
        direction = Z[:, terms[-1]] - basis @ (Z[:, terms[-1]] @ basis)
        direction /= np.linalg.norm(direction)
        basis = np.column_stack([basis, direction])
        overlap = direction @ Z
        fit -= overlap * (direction @ centred)
        unexplained -= overlap**2
    return terms


def _adds_up(X: np.ndarray, y: np.ndarray) -> bool:
    rows = _complete(X)
    Z, y = np.column_stack([_unit_columns(X[rows]), np.ones(rows.sum())]), y[rows]
    y = y - np.median(y)
    errors = y - Z @ _solve(Z, y)
    for _ in range(2):  # refit without the worst rows, which may be strays
        best = np.argsort(np.abs(errors))[: int(len(y) * (1 - STRAY_SHARE))]
        errors = y - Z @ _solve(Z[best], y[best])
    return _is_exact(errors, y)


def _complete(X: np.ndarray) -> np.ndarray:
    return ~np.isnan(X).any(axis=1)


def _unit_columns(X: np.ndarray) -> np.ndarray:
    """Centred and of length one, with blanks at the centre. A constant column is all zero."""
    is_blank = np.isnan(X)
    Z = X - np.fmin.reduce(X, axis=0)
    Z[is_blank] = 0
    Z -= Z.sum(axis=0) / np.maximum(len(X) - is_blank.sum(axis=0), 1)
    Z[is_blank] = 0
    length = np.sqrt(np.einsum("ij,ij->j", Z, Z))
    Z /= np.where(length > 0, length, 1)
    return Z


def _solve(Z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Least squares. The slight ridge settles collinear columns."""
    return np.linalg.solve(Z.T @ Z + 1e-12 * np.eye(Z.shape[1]), y @ Z)
