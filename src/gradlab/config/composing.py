"""Composes a trial's config from Python values, and leaves a host's own use of Hydra alone."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import SearchPathQuery
from hydra.types import RunMode
from omegaconf import DictConfig

from gradlab.config.overrides import GROUPS, for_hydra, quoted
from gradlab.errors import UserError
from gradlab.paths import config_folders

_version_base = threading.Lock()  # Hydra has one for the whole process


@contextmanager
def compose(root: Path, overrides: list[str]) -> Iterator[tuple[ConfigLoader, DictConfig]]:
    first, *others = config_folders(root)
    with _version_base:
        former = version.getbase()
        version.setbase("1.3")
        try:
            search_path = create_config_search_path(str(first))
            for folder in others:  # last but for Hydra's schemas, where --config-dir puts it
                search_path.prepend("gradlab", f"file://{folder}", SearchPathQuery("schema"))
            loader = ConfigLoaderImpl(search_path)
            yield loader, loader.load_configuration("config", overrides, RunMode.MULTIRUN)
        finally:
            version.VersionBase.instance().version_base = former


def asks_for_a_sweep(config: DictConfig) -> bool:
    """As an experiment does, with no -m."""
    return config.hydra.mode == RunMode.MULTIRUN


def dotted(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A group's name may also hold a dict of its settings."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        is_nested = key in GROUPS and isinstance(value, Mapping)
        flat |= {f"{key}.{inner}": value[inner] for inner in value} if is_nested else {key: value}
    return flat


def overrides_of(settings: Mapping[str, Any], grid: Mapping[str, Iterable[Any]]) -> list[str]:
    """As they would be typed."""
    axes = {key: [value] for key, value in settings.items()}
    for key, axis in grid.items():
        if isinstance(axis, str) or not isinstance(axis, Iterable) or not (values := list(axis)):
            raise UserError(f"The grid needs a list of values for {key}.")
        axes[key] = values
    return [_override(key.lstrip("+"), values) for key, values in axes.items()]


def _override(key: str, values: list[Any]) -> str:
    if key in GROUPS:
        return for_hydra([f"{key}={','.join(str(value or 'null') for value in values)}"])[0]
    return f"++{key}={','.join(map(_literal, values))}"


def _literal(value: Any) -> str:
    match value:
        case None:
            return "null"
        case str() | PathLike():
            return quoted(str(value))
        case np.generic():
            return _literal(value.item())
        case Mapping():
            return "{" + ",".join(f"{key}:{_literal(value[key])}" for key in value) + "}"
        case Iterable():
            return f"[{','.join(map(_literal, value))}]"
    return str(value)
