"""A forest as plain arrays. Loading checks every index, since the kernels check none."""

from collections.abc import Mapping

import numpy as np

from gradlab.models.stored import (
    levels_to_arrays,
    read_array,
    read_categories,
    read_finite,
    require,
)
from gradlab.models.trees.binning import Binner
from gradlab.models.trees.categories import CategoryColumn
from gradlab.models.trees.edges import MAX_BINS
from gradlab.models.trees.forest import Forest
from gradlab.models.trees.nodes import NODE

_LEAF = -1


def forest_to_arrays(forest: Forest) -> dict[str, np.ndarray]:
    binner, nodes = forest.binner, forest.nodes
    splits = nodes["left"] != _positions(forest.bounds)
    arrays = {
        "start": np.array(forest.start),
        "learning_rate": np.array(forest.learning_rate),
        "tree_sizes": np.diff(forest.bounds),
        # Breadth-first order implies each node's children.
        "node_column": np.where(splits, nodes["column"].astype(np.int32), _LEAF),
        "node_output": nodes["output"].copy(),
        "node_rows": nodes["rows"].copy(),
        "split_gain": nodes["gain"][splits],
        "split_last_left_bin": nodes["last_left_bin"][splits],
        "split_blanks_right": nodes["blanks_right"][splits].astype(bool),
        "set_right_bins": nodes["right_bins"][nodes["unordered"]],
        "edges": binner.edges,
        "category_features": np.array([c.feature for c in binner.category_columns], np.int64),
        "category_unordered": binner.unordered[len(binner.edges) :],
    }
    if forest.link == "log":
        arrays["log_link"] = np.array(True)
    for index, column in enumerate(binner.category_columns):
        arrays[f"category_bins_{index}"] = column.bins
    return arrays | levels_to_arrays(binner.levels)


def forest_from_arrays(arrays: Mapping[str, np.ndarray]) -> Forest:
    binner = _read_binner(arrays)
    sizes = read_array(arrays, "tree_sizes", "i", None).astype(np.int64)
    columns = read_array(arrays, "node_column", "i", None)
    in_range = ((sizes > 0) & (sizes <= len(columns))).all()
    require(in_range and sizes.sum() == len(columns), "tree_sizes")
    require(((columns >= _LEAF) & (columns < len(binner.features))).all(), "node_column")
    bounds = np.concatenate([[0], np.cumsum(sizes)])
    splits = columns != _LEAF

    nodes = np.zeros(len(columns), NODE)
    _link(nodes, splits, bounds)
    nodes["column"][splits] = columns[splits]
    nodes["output"] = read_finite(arrays, "node_output", len(nodes))
    nodes["rows"] = read_array(arrays, "node_rows", "u", len(nodes))
    nodes["gain"][splits] = read_finite(arrays, "split_gain", splits.sum())
    _read_questions(arrays, nodes, splits, binner)
    start, rate = (float(read_finite(arrays, name)) for name in ("start", "learning_rate"))
    require(nodes["rows"][np.repeat(sizes > 1, sizes)].all(), "node_rows")
    return Forest(binner, start, rate, nodes, bounds, "log" if "log_link" in arrays else "identity")


def _positions(bounds: np.ndarray) -> np.ndarray:
    """Each node's index within its tree."""
    return np.arange(bounds[-1]) - np.repeat(bounds[:-1], np.diff(bounds))


def _read_binner(arrays: Mapping[str, np.ndarray]) -> Binner:
    edges = read_array(arrays, "edges", "f", None, MAX_BINS).astype(np.float64, order="C")
    require((edges[:, 1:] >= edges[:, :-1]).all() and (edges[:, -1] == np.inf).all(), "edges")
    features, levels = read_categories(arrays, len(edges))
    unordered = read_array(arrays, "category_unordered", "b", len(features)).tolist()
    columns = []
    for index, feature in enumerate(features):
        bins = read_array(arrays, f"category_bins_{index}", "u", len(levels[feature]) + 2)
        columns.append(CategoryColumn(feature, bins.astype(np.uint8), unordered[index]))
    return Binner(edges, levels, tuple(columns))


def _link(nodes: np.ndarray, splits: np.ndarray, bounds: np.ndarray) -> None:
    """Set children and depths: a tree's k-th split has the children 2k + 1 and 2k + 2."""
    sizes, positions = np.diff(bounds), _positions(bounds)
    before = np.concatenate([[0], np.cumsum(splits)])
    left = 1 + 2 * (before[:-1] - np.repeat(before[bounds[:-1]], sizes))
    complete = (sizes == 1 + 2 * np.diff(before[bounds])).all()
    require(complete and (left > positions).all(), "node_column")
    nodes["left"] = np.where(splits, left, positions)
    level, depth = bounds[:-1], 0
    while len(level):
        require(depth <= np.iinfo(NODE["depth"]).max, "node_column")
        nodes["depth"][level] = depth
        parents = level[splits[level]]
        children = parents - positions[parents] + left[parents]
        level, depth = np.concatenate([children, children + 1]), depth + 1


def _read_questions(
    arrays: Mapping[str, np.ndarray], nodes: np.ndarray, splits: np.ndarray, binner: Binner
) -> None:
    cuts = read_array(arrays, "split_last_left_bin", "u", splits.sum())
    blanks_right = read_array(arrays, "split_blanks_right", "b", splits.sum())
    require(((cuts >= blanks_right) & (cuts <= MAX_BINS)).all(), "split_last_left_bin")
    nodes["last_left_bin"][splits], nodes["blanks_right"][splits] = cuts, blanks_right
    above = np.arange(256) > np.arange(256)[:, None]
    right_bins = np.packbits(above, axis=1, bitorder="little").view("<u8")[cuts]
    right_bins[:, 0] |= blanks_right
    nodes["right_bins"][splits] = right_bins
    nodes["unordered"] = sets = splits & binner.unordered[nodes["column"]]
    nodes["right_bins"][sets] = read_array(arrays, "set_right_bins", "u", sets.sum(), 4)
