"""A network as plain arrays. Loading checks every size, since the kernels check none."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gradlab.models.losses import Link
from gradlab.models.network.ensemble import Ensemble
from gradlab.models.network.inputs import MAX_KNOTS, Coding
from gradlab.models.network.layout import MAX_DEPTH, MAX_WIDTH, lay_out
from gradlab.models.network.vectors import SLOT
from gradlab.models.stored import (
    levels_to_arrays,
    read_array,
    read_categories,
    read_finite,
    require,
)


class Network(NamedTuple):
    """All that predicting and explaining need."""

    coding: Coding
    ensemble: Ensemble
    link: Link
    references: np.ndarray
    importances: np.ndarray


def network_to_arrays(network: Network) -> dict[str, np.ndarray]:
    coding, ensemble, layers = network.coding, network.ensemble, network.ensemble.layout.layers
    return levels_to_arrays(coding.levels) | {
        "category_features": np.array(list(coding.levels), np.int64),
        "centres": coding.centres,
        "spreads": coding.spreads,
        "knots": coding.knots,
        "width_and_depth": np.array([layers[0]["units"], len(layers) - 1]),
        "members": ensemble.members,
        "output": np.array([ensemble.start, ensemble.scale, ensemble.lowest, ensemble.highest]),
        "log_link": np.array(network.link == "log"),
        "references": network.references,
        "importances": network.importances,
    }


def network_from_arrays(arrays: Mapping[str, np.ndarray]) -> Network:
    coding = _read_coding(arrays)
    width, depth = read_array(arrays, "width_and_depth", "i", 2).tolist()
    require(0 < width <= MAX_WIDTH and 0 < depth <= MAX_DEPTH, "width_and_depth")
    layout = lay_out(coding, width, depth)
    members = read_finite(arrays, "members", None, layout.size, dtype=np.float32)
    require(len(members) > 0, "members")
    return Network(
        coding,
        Ensemble(layout, members, *read_finite(arrays, "output", 4).tolist()),
        "log" if read_array(arrays, "log_link", "b") else "identity",
        read_finite(arrays, "references", len(members), len(layout.slots) * SLOT),
        read_finite(arrays, "importances", coding.n_columns),
    )


def _read_coding(arrays: Mapping[str, np.ndarray]) -> Coding:
    knots = read_array(arrays, "knots", "f", None, MAX_KNOTS).astype(np.float64, order="C")
    ascending = (knots[:, 1:] > knots[:, :-1]) | (knots[:, 1:] == np.inf)
    require(ascending.all() and (knots == 0).any(axis=1).all() and (knots > -4).all(), "knots")
    centres, spreads = (read_finite(arrays, name, len(knots)) for name in ("centres", "spreads"))
    require((spreads > 0).all(), "spreads")
    _, levels = read_categories(arrays, len(knots))
    return Coding(levels, centres, spreads, knots)
