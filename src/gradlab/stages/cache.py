"""Runs a stage at most once for the same data, settings and code."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

import joblib
from filelock import FileLock

from gradlab.paths import SCRATCH
from gradlab.provenance import code_version, digest, package_versions

T = TypeVar("T")

FOLDER = SCRATCH / "cache"
# Each stage's latest (key, value), which the next job of this process is likely to want too.
_latest: dict[str, tuple[str, Any]] = {}


@dataclass
class Step(Generic[T]):
    """A call of a stage, made only when its value is needed and not in the cache."""

    # Not the Cache itself: that cycle would keep gigabytes alive until a collection.
    data_hashes: dict[str, str]
    limit_gb: float
    stage: Callable[..., T]
    inputs: tuple[Any, ...]
    keep: bool
    seconds: float = 0.0
    reused: bool = True  # also where a later step's cached value made this one needless

    @cached_property
    def key(self) -> str:
        inputs = [given.key if isinstance(given, Step) else given for given in self.inputs]
        code = code_version(), package_versions()
        return digest(self.stage.__name__, inputs, self.data_hashes, code)

    @cached_property
    def value(self) -> T:
        if not (self.keep and self.limit_gb):
            return self._compute()
        name = self.stage.__name__
        if _latest.get(name, ("",))[0] != self.key:
            _latest.pop(name, None)  # freed before its successor is made
            _latest[name] = (self.key, self._load_or_compute(FOLDER / f"{name}-{self.key}.joblib"))
        return _latest[name][1]

    def _compute(self) -> T:
        arguments = [given.take() if isinstance(given, Step) else given for given in self.inputs]
        start = time.perf_counter()
        value = self.stage(*arguments)
        self.seconds, self.reused = time.perf_counter() - start, False
        return value

    def take(self) -> T:
        """The value. One that is not kept is handed over, so that its memory can be freed."""
        return self.value if self.keep else self._compute()

    def _load_or_compute(self, file: Path) -> T:
        start = time.perf_counter()
        # Of several processes that want this value, one computes it and the others wait.
        with FileLock(file.with_suffix(".lock")):
            try:
                # Copy-on-write maps: processes share the pages, and the arrays are still writable.
                value = joblib.load(file, mmap_mode="c")
                os.utime(file)
                self.seconds = time.perf_counter() - start
            except Exception:  # missing, or damaged in any of the ways that a pickle can be
                value = self._compute()
                _store(value, file, self.limit_gb)
        return value


@dataclass
class Cache:
    """Makes the steps of one pass through the pipeline, and remembers them by stage."""

    data_hashes: dict[str, str]
    limit_gb: float
    steps: dict[str, Step[Any]] = field(default_factory=dict)

    def step(self, stage: Callable[..., T], *inputs: Any, keep: bool = True) -> Step[T]:
        """Each input is another step, or plain settings."""
        self.steps[stage.__name__] = step = Step(
            self.data_hashes, self.limit_gb, stage, inputs, keep
        )
        return step


def _store(value: Any, file: Path, limit_gb: float) -> None:
    partial = file.with_suffix(".partial")
    try:
        joblib.dump(value, partial)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
    _evict(limit_gb)


def _evict(limit_gb: float) -> None:
    """Delete the least recently used entries beyond the limit."""
    with suppress(FileNotFoundError):  # another process is evicting too
        entries = [(file.stat(), file) for file in FOLDER.glob("*.joblib")]
        total = 0
        for stat, file in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
            total += stat.st_size
            if total > limit_gb * 1e9:
                file.unlink()
