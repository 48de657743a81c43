"""Parallel sums whose last digit does not depend on the number of threads."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Part = TypeVar("Part")

_SHARDS = 16


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and yield the number that it was allowed, for `over_shards`."""
    allowed = min((library.num_threads for library in _blas().lib_controllers), default=1)
    with _blas().limit(limits=1):
        yield allowed


def over_shards(
    work: Callable[[int, int], Part], n_rows: int, least_rows: int, n_threads: int
) -> Iterator[Part]:
    """`work(start, stop)` for ranges of rows, in order. The ranges depend on the data alone."""
    n_shards = max(1, min(_SHARDS, n_rows // least_rows))
    edges = [n_rows * shard // n_shards for shard in range(n_shards + 1)]
    if min(n_shards, n_threads) == 1:
        yield from map(work, edges, edges[1:])
    else:
        with ThreadPoolExecutor(n_threads) as pool:
            yield from pool.map(work, edges, edges[1:])
