"""Parallel sums whose last digit does not depend on the number of threads."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator
from functools import cache
from threading import Lock
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Part = TypeVar("Part")

_SHARDS = 16


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _SerialBlas(ContextDecorator):
    """Holds BLAS to one thread, and gives the number that it was allowed, for `over_shards`.

    The setting is the whole process's, so of fits in several threads only the last restores it.
    """

    def __init__(self) -> None:
        self._lock, self._n_users, self._allowed = Lock(), 0, 1

    def __enter__(self) -> int:
        with self._lock:
            if self._n_users == 0:
                counts = [library.num_threads for library in _blas().lib_controllers]
                self._allowed = min(counts, default=1)
                self._limit = _blas().limit(limits=1)
            self._n_users += 1
            return self._allowed

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._n_users -= 1
            if self._n_users == 0:
                self._limit.restore_original_limits()


serial_blas = _SerialBlas()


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
