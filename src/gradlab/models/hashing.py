"""Randomness that needs no shared state. Stored runs rest on these values: never change them."""

from typing import Any

import numpy as np


def splitmix64(seed: Any, index: int) -> Any:
    """The index-th number of a seed's SplitMix64 stream (Steele, Lea and Flood 2014).

    `seed` is an array of uint64, or in a kernel a single one.
    """
    bits = seed + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
