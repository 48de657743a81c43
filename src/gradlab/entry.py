"""Starts a pipeline under Hydra, and turns what a user can mend into one line."""

import atexit
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import hydra
from hydra.errors import HydraException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from gradlab.config.hydra_errors import explain
from gradlab.config.overrides import for_hydra
from gradlab.config.typed import plain, typed
from gradlab.errors import UserError, without_passwords
from gradlab.paths import CONF, USER_CONF

T = TypeVar("T")

_interrupted = threading.Event()


def run_command(config_name: str, schema: type[T], command: Callable[[T], None]) -> None:
    """Call `command` with the checked settings of conf/<config_name>.yaml."""
    if {"-h", "--help"} & set(sys.argv):  # the file explains each key, where Hydra lists values
        lines = (CONF / f"{config_name}.yaml").read_text(encoding="utf-8").splitlines()
        print(f"usage: {lines[0].removeprefix('# ')}", *lines[2:], sep="\n")
        return
    root = Path.cwd()

    def task(config: DictConfig) -> None:
        with calm_exit(), chdir(root):  # the latter undoes hydra.job.chdir
            command(typed(plain(config), schema))

    with calm_exit():
        run_hydra(config_name, task)


def run_hydra(config_name: str, task: Callable[[DictConfig], Any]) -> None:
    # Importing the scientific stack makes millions of objects and no garbage, which the collector
    # would search again and again at its default threshold.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)  # and the interpreter looks once more on its way out
    for stop in signal.SIGINT, signal.SIGTERM:
        signal.signal(stop, _interrupt)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, rather than printing its own way
    sys.argv[:] = [f"gradlab {Path(sys.argv[0]).stem}", *for_hydra(sys.argv[1:])]
    first = USER_CONF.resolve() if USER_CONF.is_dir() else CONF  # the user's own files win
    if not first.samefile(CONF):
        sys.argv.insert(1, f"--config-dir={CONF}")
    hydra.main(str(first), config_name, version_base="1.3")(task)()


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
            sys.exit(f"error: {without_passwords(message)}")
        raise


def _describe(error: BaseException) -> str | None:
    """None for a fault in gradlab itself, whose traceback is wanted."""
    match error:
        case UserError():
            return str(error)
        case HydraException() | OmegaConfBaseException():
            return explain(error)
        case OSError():
            return f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}."
        case MemoryError():
            return "Out of memory. Use fewer rows (dataset.max_rows) or fewer columns."
    return None


def _interrupt(*_: object) -> NoReturn:
    _interrupted.set()
    logging.disable()  # libraries log the tracebacks of their own clean-up
    raise KeyboardInterrupt
