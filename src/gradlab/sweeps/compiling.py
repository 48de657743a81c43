"""Explains the pause that the first use of a kernel brings."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from sys import stderr

from numba.core import event
from tqdm import tqdm


class _Announcer(event.Listener):
    def __init__(self, marker: Path) -> None:
        self.marker = marker

    def on_start(self, _: event.Event) -> None:
        with suppress(OSError):  # another process of this command has said it
            self.marker.touch(exist_ok=False)
            tqdm.write(
                "Compiling the models' kernels, which happens once per installation.", stderr
            )

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def announce_compiling(folder: Path) -> Iterator[None]:
    with event.install_listener("numba:compile", _Announcer(folder / "compiling")):
        yield
