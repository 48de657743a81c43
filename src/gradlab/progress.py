"""Progress bars, which appear only on a terminal and only once work has taken a while."""

import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm


@contextmanager
def step_progress(label: str, unit: str = "step") -> Iterator[Callable[[int, int], None]]:
    """Yields a function to call with the work done so far and the total."""
    in_worker = multiprocessing.parent_process() is not None  # its parent draws the bar
    with tqdm(desc=label, unit=unit, delay=1, leave=False, disable=in_worker or None) as bar:

        def advance(done: int, total: int) -> None:
            if not bar.disable:
                bar.total = total
                bar.update(done - bar.n)

        yield advance
