"""Timing, and the line that sets each figure beside its target."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Result:
    work: str
    value: float
    target: float
    unit: str = "x"  # a speed-up over the peer, unless it says otherwise
    at_most: bool = False
    detail: str = ""

    @property
    def met(self) -> bool:
        return self.value <= self.target if self.at_most else self.value >= self.target

    def __str__(self) -> str:
        figure = f"{self.value:.{2 if self.unit else 3}f}{self.unit}"
        target = f"{'≤' if self.at_most else '≥'} {self.target:g}{self.unit}"
        mark = "ok" if self.met else "MISS"
        return f"{self.work:<58} {figure:>10}  {target:<9} {mark:<5} {self.detail}"


def best_times(contenders: dict[str, Callable[[], object]], repeats: int = 3) -> dict[str, float]:
    """Each contender's least time. They take turns, so that a noisy spell hits them all."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(repeats):
        for name, work in contenders.items():
            start = time.perf_counter()
            work()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def best_times_and_results(
    contenders: dict[str, Callable[[], T]], repeats: int
) -> tuple[dict[str, float], dict[str, T]]:
    """Also what each contender returned last, so that its quality can be judged."""
    results: dict[str, T] = {}

    def keep(name: str) -> None:
        results[name] = contenders[name]()

    return best_times({name: partial(keep, name) for name in contenders}, repeats), results


def speed_up(work: str, times: dict[str, float], target: float) -> Result:
    """The time of the fastest peer over that of the contender named `gradlab`."""
    peer = min((name for name in times if name != "gradlab"), key=times.__getitem__)
    detail = f"gradlab {times['gradlab']:.3g} s, {peer} {times[peer]:.3g} s"
    return Result(work, times[peer] / times["gradlab"], target, detail=detail)


def public_data() -> Path | None:
    folder = os.environ.get("GRADLAB_DATA")
    return Path(folder).resolve() if folder else None
