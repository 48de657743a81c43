"""Checked reading of a stored model's arrays, and category levels as plain arrays."""

import json
from collections.abc import Mapping

import numpy as np

from gradlab.models.levels import Levels


def read_array(
    arrays: Mapping[str, np.ndarray], name: str, kinds: str, *shape: int | None
) -> np.ndarray:
    """The array, if it has one of these dtype kinds and this shape (None: any length)."""
    require(name in arrays, name)
    array = np.asarray(arrays[name])
    require(array.dtype.kind in kinds and array.ndim == len(shape), name)
    require(all(want in (None, got) for want, got in zip(shape, array.shape, strict=True)), name)
    return array


def read_finite(
    arrays: Mapping[str, np.ndarray], name: str, *shape: int | None, dtype: type = np.float64
) -> np.ndarray:
    array: np.ndarray = read_array(arrays, name, "f", *shape).astype(dtype, order="C")
    require(np.isfinite(array).all(), name)
    return array


def require(sound: bool | np.bool_, name: str) -> None:
    if not sound:
        raise ValueError(f"The stored model is damaged: '{name}' is missing or does not fit.")


def levels_to_arrays(levels: Mapping[int, np.ndarray]) -> dict[str, np.ndarray]:
    return {f"levels_{feature}": _plain(each) for feature, each in levels.items()}


def read_categories(arrays: Mapping[str, np.ndarray], n_numeric: int) -> tuple[list[int], Levels]:
    """The feature behind each category column, and the levels of each such feature."""
    features = read_array(arrays, "category_features", "i", None).tolist()
    n_features = n_numeric + len(set(features))
    require(n_features > 0 and all(0 <= f < n_features for f in features), "category_features")
    return features, {feature: _read_levels(arrays, f"levels_{feature}") for feature in features}


def _plain(levels: np.ndarray) -> np.ndarray:
    """Text goes as JSON, since a NumPy string is as wide as the longest one."""
    if levels.dtype != object:
        return levels
    return np.frombuffer(json.dumps(list(levels)).encode(), np.uint8)


def _read_levels(arrays: Mapping[str, np.ndarray], name: str) -> np.ndarray:
    levels = read_array(arrays, name, "ifu", None)
    if levels.dtype.kind == "u":
        words = json.loads(levels.tobytes())
        require(isinstance(words, list) and all(isinstance(word, str) for word in words), name)
        levels = np.array(words, object)
    require(len(set(levels.tolist())) == len(levels), name)
    return levels
