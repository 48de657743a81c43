"""What makes this process a command: safe printing, Ctrl-C, and one line for a user's mistake."""

import atexit
import gc
import io
import logging
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from gradlab.errors import UserError, without_passwords

_interrupted = threading.Event()


def show(*lines: str) -> None:
    print(_printable("\n".join(lines)), flush=True)


def _printable(text: str) -> str:
    """A name from a user's file must not steer the terminal."""
    controls = r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
    return re.sub(controls, lambda found: ascii(found[0])[1:-1], text)


class _Notices(logging.Handler):
    """Shows what the layers below have to say while they work, above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(_printable(without_passwords(record.getMessage())), sys.stderr)


@contextmanager
def as_a_command() -> Iterator[None]:
    # Importing the scientific stack makes millions of objects and no garbage, which the collector
    # would search again and again at its default threshold.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)  # and the interpreter looks once more on its way out
    for stop in signal.SIGINT, signal.SIGTERM:
        signal.signal(stop, _interrupt)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the locale may be plain ASCII
    notices = logging.getLogger("gradlab")
    notices.handlers, notices.propagate = [_Notices()], False
    notices.setLevel(logging.INFO)
    with calm_exit():
        yield


@contextmanager
def calm_exit() -> Iterator[None]:
    """Needed inside a task too, since Hydra adds a line of its own to any exception from one."""
    try:
        yield
    except BrokenPipeError:  # the output went to `head`, say
        os._exit(141)
    except BaseException as error:
        # An interrupt that lands inside an import or a library may surface as any other error.
        if _interrupted.is_set() and not isinstance(error, SystemExit):
            print("\nInterrupted.", file=sys.stderr)
            sys.exit(130)
        if message := _describe(error):
            sys.exit(f"error: {_printable(without_passwords(message))}")
        raise


def _describe(error: BaseException) -> str | None:
    """None for a fault in gradlab itself, whose traceback is wanted."""
    match error:
        case UserError():
            return str(error)
        case OSError():
            return f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}."
        case MemoryError():
            return "Out of memory. Use fewer rows (dataset.max_rows) or fewer columns."
    return None


def _interrupt(*_: object) -> NoReturn:
    _interrupted.set()
    logging.disable()  # libraries log the tracebacks of their own clean-up
    raise KeyboardInterrupt
