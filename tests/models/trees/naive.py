"""Trees as slow, plain loops over raw values: the reference for the kernels."""

from functools import cache
from itertools import permutations

import numpy as np


def questions(values, residuals, is_category):
    """Every way to send some of a node's rows left."""
    blank = np.isnan(values)
    if is_category:
        levels = np.unique(values)
        excess = residuals - residuals.mean()
        line = sorted(levels, key=lambda v: excess[values == v].sum() / ((values == v).sum() + 20))
        return [np.isin(values, line[:cut]) for cut in range(1, len(line))]
    below = [values <= threshold for threshold in np.unique(values[~blank])]
    return below + [left | blank for left in below]


def tree_outputs(X, residuals, depth, min_leaf, l2_penalty, categories):
    def fit(rows):
        return residuals[rows].sum() ** 2 / (rows.sum() + l2_penalty)

    everyone = np.ones(len(X), bool)
    best_gain, best = 1e-12, None
    for column in range(X.shape[1] if depth else 0):
        lefts = questions(X[:, column], residuals, column in categories)
        for left in lefts:
            if min(left.sum(), (~left).sum()) >= min_leaf:
                gain = fit(left) + fit(~left) - fit(everyone)
                if column in categories:
                    gain -= 0.7 * (len(lefts) - 1) * residuals.var(ddof=1)
                if gain > best_gain:
                    best_gain, best = gain, left
    outputs = np.full(len(X), residuals.sum() / (len(X) + l2_penalty))
    for side in () if best is None else (best, ~best):
        outputs[side] = tree_outputs(
            X[side], residuals[side], depth - 1, min_leaf, l2_penalty, categories
        )
    return outputs


def boosted_predictions(X, y, n_trees, rate, depth, min_leaf, l2_penalty, categories=()):
    predictions = np.full(len(y), y.mean())
    for _ in range(n_trees):
        residuals = y - predictions
        predictions += rate * tree_outputs(X, residuals, depth, min_leaf, l2_penalty, categories)
    return predictions


def leaves_of(X, rows, gradients, hessians, depth, min_leaf, l2_penalty):
    def fit(rows):
        return gradients[rows].sum() ** 2 / (hessians[rows].sum() + l2_penalty)

    best_gain, best = 1e-9, None
    for column in range(X.shape[1] if depth else 0):
        for left in questions(X[rows, column], None, False):
            if min(left.sum(), (~left).sum()) >= min_leaf:
                gain = fit(rows[left]) + fit(rows[~left]) - fit(rows)
                if gain > best_gain + 1e-12:
                    best_gain, best = gain, left
    if best is None:
        return [rows]
    below = gradients, hessians, depth - 1, min_leaf, l2_penalty
    return leaves_of(X, rows[best], *below) + leaves_of(X, rows[~best], *below)


def boosted_for_loss(X, y, weights, loss, n_trees, rate, depth, min_leaf, l2_penalty):
    weights = np.ones(len(y)) if weights is None else weights / weights.mean()
    loss = loss.for_target(y, weights)
    raw = np.full(len(y), loss.best_constant(y, weights))
    for tree in range(n_trees):
        gradients, hessians = (weights * term for term in loss.derivatives(y, raw, loss.parameter))
        if tree == 0 and loss.link == "log":
            l2_penalty *= (gradients**2).sum() / hessians.sum()
        everyone = np.arange(len(y))
        for rows in leaves_of(X, everyone, gradients, hessians, depth, min_leaf, l2_penalty):
            weight = hessians[rows].sum()
            step = -gradients[rows].sum() / weight
            if loss.refits_leaves:
                step = loss.best_constant(y[rows] - raw[rows], weights[rows])
            step *= rate * weight / (weight + l2_penalty)
            raw[rows] += np.clip(step, -1, 1) if loss.link == "log" else step
    return loss.to_prediction(raw)


def bins_of(values, edges):
    return np.array([0 if np.isnan(value) else 1 + (edges < value).sum() for value in values])


def walk(forest, bins):
    """One row's prediction, a node at a time."""
    prediction = forest.start
    for index in range(len(forest)):
        tree, at = forest.tree(index), 0
        while tree[at]["left"] != at:
            word, bit = divmod(int(bins[tree[at]["column"]]), 64)
            at = int(tree[at]["left"]) + (int(tree[at]["right_bins"][word]) >> bit & 1)
        prediction += forest.learning_rate * tree[at]["output"]
    return prediction


def expected_output(tree, at, bins, features, known):
    """Follow the row where its feature is known, and elsewhere average over the training rows."""
    node, left = tree[at], int(tree[at]["left"])
    if left == at:
        return node["output"]
    if features[node["column"]] in known:
        word, bit = divmod(int(bins[node["column"]]), 64)
        right = int(node["right_bins"][word]) >> bit & 1
        return expected_output(tree, left + right, bins, features, known)
    return sum(
        tree[child]["rows"] / node["rows"] * expected_output(tree, child, bins, features, known)
        for child in (left, left + 1)
    )


def shapley_values(forest, bins):
    """The start, and each feature's mean effect over all orders in which features become known."""
    features = forest.binner.features

    @cache
    def prediction(known):
        trees = map(forest.tree, range(len(forest)))
        outputs = [expected_output(tree, 0, bins, features, known) for tree in trees]
        return forest.start + forest.learning_rate * sum(outputs)

    orders = list(permutations(range(features.max() + 1)))
    values = np.zeros(features.max() + 1)
    for order in orders:
        for rank, feature in enumerate(order):
            before = frozenset(order[:rank])
            values[feature] += prediction(before | {feature}) - prediction(before)
    return prediction(frozenset()), values / len(orders)
