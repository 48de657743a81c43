"""Runs a stage at most once for the same data, settings and code."""

import os
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

import joblib
import xxhash
from filelock import FileLock

from gradlab.config.schema import ModelSpec
from gradlab.data.sources import Source
from gradlab.paths import SCRATCH
from gradlab.provenance import code_version, digest, own_code_version, package_versions

T = TypeVar("T")

FOLDER = SCRATCH / "cache"
_CHECKSUM_BYTES = 16
# Each stage's latest (key, value), which the next job of this process is likely to want too.
_latest: dict[str, tuple[str, Any]] = {}


@dataclass
class Step(Generic[T]):
    """A call of a stage, made only when its value is needed and not in the cache."""

    # Not the Cache itself: that cycle would keep gigabytes alive until a collection.
    source: Source
    limit_gb: float
    stage: Callable[..., T]
    inputs: tuple[Any, ...]
    keep: bool
    seconds: float = 0.0
    reused: bool = True  # also where a later step's cached value made this one needless

    @cached_property
    def key(self) -> str:
        inputs = [given.key if isinstance(given, Step) else given for given in self.inputs]
        own = [own_code_version(given.target) for given in inputs if isinstance(given, ModelSpec)]
        code = code_version(), own, package_versions()
        return digest(self.stage.__name__, inputs, self.source.version, code)

    @property
    def value(self) -> T:
        name = self.stage.__name__
        if not self.keep:  # it is handed over, so that its memory can be freed
            return self._compute()
        if _latest.get(name, ("",))[0] != self.key:
            _latest.pop(name, None)  # freed before its successor is made
            _latest[name] = (self.key, self._load_or_compute(FOLDER / f"{name}-{self.key}.joblib"))
        return _latest[name][1]

    def part(self, name: str) -> "Step[Any]":
        """One attribute of the value."""
        return Step(self.source, self.limit_gb, getattr, (self, name), keep=False)

    def _compute(self) -> T:
        arguments = [given.value if isinstance(given, Step) else given for given in self.inputs]
        start = time.perf_counter()
        try:
            value = self.stage(*arguments)
        finally:  # or what it read could be kept under the name of other content
            self.source.check_unchanged()
        self.seconds, self.reused = time.perf_counter() - start, False
        return value

    def _load_or_compute(self, file: Path) -> T:
        if not self.limit_gb:
            return self._compute()
        start = time.perf_counter()
        value = once(file, self._compute, mapped=True)
        if self.reused:
            self.seconds = time.perf_counter() - start
        else:
            _evict(self.limit_gb)
        return value


@dataclass
class Cache:
    """Makes the steps of a job, and remembers how each went."""

    source: Source
    limit_gb: float
    _steps: list[Step[Any]] = field(default_factory=list)

    def step(self, stage: Callable[..., T], *inputs: Any, keep: bool = True) -> Step[T]:
        """Each input is another step, or plain settings."""
        self._steps.append(Step(self.source, self.limit_gb, stage, inputs, keep))
        return self._steps[-1]

    def seconds(self) -> dict[str, float]:
        """By stage."""
        totals: dict[str, float] = defaultdict(float)
        for step in self._steps:
            totals[step.stage.__name__] += step.seconds
        return totals

    def computed(self) -> set[str]:
        """The stages that had to run."""
        return {step.stage.__name__ for step in self._steps if not step.reused}


def forget_latest() -> None:
    _latest.clear()


def once(file: Path, compute: Callable[[], T], mapped: bool = False) -> T:
    """Of several processes that want this value, one computes it and the others wait."""
    with FileLock(file.with_suffix(".lock")):
        if (entry := load(file, mapped)) is None:
            save(entry := [compute()], file)
    return entry[0]


def save(value: object, file: Path) -> None:
    """The file appears whole or not at all, and ends in a checksum of the rest."""
    unfinished = file.with_suffix(f".{uuid.uuid4().hex}.partial")  # machines share pids
    try:
        joblib.dump(value, unfinished)
        checksum = _checksum(unfinished, unfinished.stat().st_size)
        with unfinished.open("ab") as stream:
            stream.write(checksum)
        unfinished.replace(file)
    finally:
        unfinished.unlink(missing_ok=True)


def load(file: Path, mapped: bool = False) -> Any:
    """None if the file is missing or damaged."""
    with suppress(FileNotFoundError), file.open("rb") as stream:
        size = stream.seek(max(0, file.stat().st_size - _CHECKSUM_BYTES))
        if stream.read() == _checksum(file, size):
            os.utime(file)
            # Copy-on-write maps: processes share the pages, and the arrays are still writable.
            return joblib.load(file, mmap_mode="c" if mapped else None)
    return None


def _checksum(file: Path, size: int) -> bytes:
    checksum = xxhash.xxh3_128()
    with file.open("rb") as stream:
        while block := stream.read(min(size - stream.tell(), 1 << 20)):
            checksum.update(block)
    return checksum.digest()


def _evict(limit_gb: float) -> None:
    """Delete the least recently used entries beyond the limit."""
    with suppress(FileNotFoundError):  # another process is evicting too
        entries = [(file.stat(), file) for file in FOLDER.glob("*.joblib")]
        total = 0
        for stat, file in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
            total += stat.st_size
            if total > limit_gb * 1e9:
                file.unlink()
