"""The only code that imports MLflow."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

# MLflow reads these as it is imported. The first two stop it from calling home.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""
os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"  # it would include any password
# Its own log repeats what its exceptions say, with tracebacks and whole URLs.
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "CRITICAL")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")


@contextmanager
def quietly() -> Iterator[None]:
    """For MLflow's chatty calls: a host that imported it first has kept its usual log level."""
    log = logging.getLogger("mlflow")
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        log.setLevel(level)
