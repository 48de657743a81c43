"""Tables, and the descents as plain loops."""

import numpy as np
from scipy import sparse

from gradlab.models.contract import TrainingData
from gradlab.models.linear.epochs import shuffle


def table(n_rows=300, width=4, seed=0, noise=0.5):
    """Correlated columns that are not quite centred, and a third as many validation rows."""
    rng = np.random.default_rng(seed)
    total = n_rows + n_rows // 3
    X = rng.normal(size=(total, width)) + 0.5 * rng.normal(size=(total, 1)) + 0.2
    y = X @ rng.normal(size=width) / np.sqrt(width) + 3 + noise * rng.normal(size=total)
    return TrainingData(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])


def one_hot_table(n_rows, n_levels):
    """Two numbers and a full one-hot block, as CSR."""
    X, y, *_ = table(n_rows, 2)
    levels = np.random.default_rng(1).integers(n_levels, size=n_rows)
    block = sparse.eye_array(n_levels, format="csr")[levels]
    return sparse.hstack([X, block], format="csr"), y + np.sin(levels)


def as_sparse(data):
    return data._replace(X=sparse.csr_array(data.X), X_val=sparse.csc_matrix(data.X_val))


def gradient(X, y, point, l2_penalty, weights=1):
    errors = (X @ point[:-1] + point[-1] - y) * weights
    return np.append(errors @ X / len(y) + l2_penalty * point[:-1], errors.mean())


def loss(X, y, point, weights=1):
    return np.mean(weights * (X @ point[:-1] + point[-1] - y) ** 2) / 2


def naive_batch(X, y, rate, l2_penalty, n_steps):
    points = [np.zeros(X.shape[1] + 1)]
    for _ in range(n_steps):
        points.append(points[-1] - rate * gradient(X, y, points[-1], l2_penalty))
    return np.array(points)


def naive_stochastic(X, y, rates, l2_penalty, batch_size, seed, weights=None):
    """The point after each epoch, and each batch's loss before its update."""
    order = np.arange(len(y), dtype=np.uint32)
    weights = np.ones(len(y)) if weights is None else weights
    points, losses = [np.zeros(X.shape[1] + 1)], []
    for epoch, rate in enumerate(rates):
        shuffle(order, seed, epoch)
        point = points[-1]
        for rows in np.split(order, range(batch_size, len(y), batch_size)):
            losses.append(loss(X[rows], y[rows], point, weights[rows]))
            share = len(rows) / batch_size
            slope = gradient(X[rows], y[rows], point, l2_penalty, weights[rows])
            point = point - rate * share * slope
        points.append(point)
    return np.array(points), np.array(losses)


def assert_history_follows(model, points, data):
    curves, l2_penalty = model.history_.curves, model.l2_penalty
    slopes = [np.linalg.norm(gradient(data.X, data.y, point, l2_penalty)) for point in points]
    close = {"rtol": 1e-8, "atol": 1e-11}
    np.testing.assert_allclose(model.history_.traces["weights"], points[:, :-1], **close)
    np.testing.assert_allclose(curves["bias"], points[:, -1], **close)
    np.testing.assert_allclose(curves["train_loss"], [loss(*data[:2], p) for p in points], **close)
    np.testing.assert_allclose(curves["val_loss"], [loss(*data[2:4], p) for p in points], **close)
    np.testing.assert_allclose(curves["grad_norm"], slopes, **close)
    np.testing.assert_allclose([*model.coef_, model.intercept_], points[-1], **close)
