"""Hydra's complaints, each as one line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from gradlab.errors import UserError, suggestion


@contextmanager
def plain_hydra_errors() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise UserError(_explain(error)) from None


def _explain(error: Exception) -> str:
    message = str(error).strip()
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        return f"There is no {group} '{name}'. {suggestion(name, error.options)}"
    if isinstance(error, OverrideParseException):
        return f"Cannot read '{error.override.lstrip('+')}': expected SETTING=VALUE."
    if sweep := re.match(r"(?:Ambiguous value for argument|Sweep parameters) '\+*(.*)'", message):
        return f"'{sweep[1]}' gives several values: add -m to sweep over them."
    return message.splitlines()[0]
