"""A forest as plain arrays. Loading checks every index, since the kernels check none."""

from collections.abc import Mapping

import numpy as np

from gradlab.models.trees.binning import MAX_BINS, Binner
from gradlab.models.trees.categories import CategoryColumn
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
        "split_right_bins": nodes["right_bins"][splits],
        "edges": binner.edges,
        "category_features": np.array([c.feature for c in binner.category_columns], np.int64),
        "category_unordered": binner.unordered[len(binner.edges) :],
    }
    for index, column in enumerate(binner.category_columns):
        arrays[f"category_bins_{index}"] = column.bins
    for feature, levels in binner.levels.items():
        arrays[f"levels_{feature}"] = levels.astype(str) if levels.dtype == object else levels
    return arrays


def forest_from_arrays(arrays: Mapping[str, np.ndarray]) -> Forest:
    binner = _read_binner(arrays)
    sizes = read_array(arrays, "tree_sizes", "i", None).astype(np.int64)
    columns = read_array(arrays, "node_column", "i", None)
    in_range = ((sizes > 0) & (sizes <= len(columns))).all()
    _require(in_range and sizes.sum() == len(columns), "tree_sizes")
    _require(((columns >= _LEAF) & (columns < len(binner.features))).all(), "node_column")
    bounds = np.concatenate([[0], np.cumsum(sizes)])
    splits = columns != _LEAF
    n_splits = int(splits.sum())

    nodes = np.zeros(len(columns), NODE)
    _link(nodes, splits, bounds)
    nodes["column"][splits] = columns[splits]
    nodes["output"] = read_array(arrays, "node_output", "f", len(nodes))
    nodes["rows"] = read_array(arrays, "node_rows", "u", len(nodes))
    nodes["gain"][splits] = read_array(arrays, "split_gain", "f", n_splits)
    nodes["right_bins"][splits] = read_array(arrays, "split_right_bins", "u", n_splits, 4)
    nodes["unordered"] = splits & binner.unordered[nodes["column"]]
    _restate_ordered_splits(nodes, splits & ~nodes["unordered"])
    start, rate = (float(read_array(arrays, name, "f")) for name in ("start", "learning_rate"))
    _require(np.isfinite([start, rate]).all(), "start")
    _require(np.isfinite(nodes["output"]).all(), "node_output")
    _require(np.isfinite(nodes["gain"]).all(), "split_gain")
    return Forest(binner, start, rate, nodes, bounds)


def read_array(
    arrays: Mapping[str, np.ndarray], name: str, kinds: str, *shape: int | None
) -> np.ndarray:
    """The array, if it has one of these dtype kinds and this shape (None: any length)."""
    _require(name in arrays, name)
    array = np.asarray(arrays[name])
    _require(array.dtype.kind in kinds and array.ndim == len(shape), name)
    _require(all(want in (None, got) for want, got in zip(shape, array.shape, strict=True)), name)
    return array


def _require(sound: bool | np.bool_, name: str) -> None:
    if not sound:
        raise ValueError(f"The stored trees are damaged: '{name}' is missing or does not fit.")


def _positions(bounds: np.ndarray) -> np.ndarray:
    """Each node's index within its tree."""
    return np.arange(bounds[-1]) - np.repeat(bounds[:-1], np.diff(bounds))


def _read_binner(arrays: Mapping[str, np.ndarray]) -> Binner:
    edges = read_array(arrays, "edges", "f", None, MAX_BINS).astype(np.float64, order="C")
    _require((edges[:, 1:] >= edges[:, :-1]).all() and (edges[:, -1] == np.inf).all(), "edges")
    features = read_array(arrays, "category_features", "i", None).tolist()
    unordered = read_array(arrays, "category_unordered", "b", len(features)).tolist()
    n_features = len(edges) + len(set(features))
    _require(n_features > 0 and all(0 <= f < n_features for f in features), "category_features")
    levels, columns = {}, []
    for index, feature in enumerate(features):
        values = read_array(arrays, f"levels_{feature}", "ifU", None)
        _require(len(np.unique(values)) == len(values), f"levels_{feature}")
        levels[feature] = values.astype(object) if values.dtype.kind == "U" else values
        bins = read_array(arrays, f"category_bins_{index}", "u", len(values) + 2)
        columns.append(CategoryColumn(feature, bins.astype(np.uint8), unordered[index]))
    return Binner(edges, levels, tuple(columns))


def _link(nodes: np.ndarray, splits: np.ndarray, bounds: np.ndarray) -> None:
    """Set children and depths: a tree's k-th split has the children 2k + 1 and 2k + 2."""
    sizes, positions = np.diff(bounds), _positions(bounds)
    before = np.concatenate([[0], np.cumsum(splits)])
    left = 1 + 2 * (before[:-1] - np.repeat(before[bounds[:-1]], sizes))
    complete = (sizes == 1 + 2 * np.diff(before[bounds])).all()
    _require(complete and (left > positions).all(), "node_column")
    nodes["left"] = np.where(splits, left, positions)
    level, depth = bounds[:-1], 0
    while len(level):
        _require(depth <= np.iinfo(NODE["depth"]).max, "node_column")
        nodes["depth"][level] = depth
        parents = level[splits[level]]
        children = parents - positions[parents] + left[parents]
        level, depth = np.concatenate([children, children + 1]), depth + 1


def _restate_ordered_splits(nodes: np.ndarray, ordered: np.ndarray) -> None:
    words = nodes["right_bins"][ordered]
    right = np.unpackbits(words.astype("<u8").view(np.uint8), axis=1, bitorder="little")
    cut = MAX_BINS - right[:, 1:].sum(axis=1, dtype=np.int64)
    _require(
        (right[:, 2:] >= right[:, 1:-1]).all() and (cut >= right[:, 0]).all(), "split_right_bins"
    )
    nodes["last_left_bin"][ordered], nodes["blanks_right"][ordered] = cut, right[:, 0]
