"""From a composed config to a request: the points to run, and how to run them.

Composing a config takes Hydra 35 ms, so it is asked once for each choice of config groups, and
plain values are then set directly.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product
from pathlib import Path
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from gradlab.config.overrides import GROUPS, for_hydra
from gradlab.config.parse import parse_options
from gradlab.config.schema import Options
from gradlab.config.typed import as_typed, plain, without_hydra
from gradlab.errors import UserError
from gradlab.running.request import Point, Request

MAX_TRIALS = 10_000


def point_request(
    config: DictConfig, root: Path, searched: list[str] | None = None, typed: Sequence[str] = ()
) -> Request:
    """A lone trial; or with the overrides of a search's point, and those that were typed, that."""
    parse = OverridesParser.create().parse_overrides
    given = parse([word for word in for_hydra(typed) if "=" in word and word[0] != "-"])
    fixed = {one.key_or_group for one in given if not one.is_sweep_override()}
    chosen = (one for one in parse(searched or []) if one.key_or_group not in fixed)
    point = Point({one.key_or_group: as_typed(one.value()) for one in chosen}, plain(config))
    name = None if searched is None else "search"
    return Request(name, [point], parse_options(point.settings), root)


def grid_request(loader: ConfigLoader, config: DictConfig, root: Path) -> Request:
    """Every combination of the experiment's axes and the overrides' own."""
    hydra = config.hydra
    from_experiment = for_hydra([f"{key}={axis}" for key, axis in hydra.sweeper.params.items()])
    parsed = OverridesParser.create(loader).parse_overrides(
        [*from_experiment, *hydra.overrides.task]
    )
    by_key = {override.key_or_group: override for override in parsed}  # the last one counts
    fixed = [str(one.input_line) for one in by_key.values() if not one.is_sweep_override()]
    axes = {key: _choices(one) for key, one in by_key.items() if one.is_sweep_override()}
    _check_size(math.prod(map(len, axes.values())))

    name = hydra.runtime.choices.get("experiment") or " × ".join(k.split(".")[-1] for k in axes)

    def compose(choices: list[str]) -> DictConfig:
        if not choices and set(fixed) <= set(hydra.overrides.task):  # Hydra has composed it already
            return without_hydra(config)
        return without_hydra(loader.load_configuration("config", [*fixed, *choices], RunMode.RUN))

    points = list(_points(compose, axes))
    return Request(name or "sweep", points, parse_options(points[0].settings), root)


def _choices(override: Override) -> list[Any]:
    key = override.key_or_group
    if key in ("experiment", "objective", *Options.__struct_fields__):
        raise UserError(f"A sweep has one {key}, so it cannot sweep over several.")
    if not override.is_discrete_sweep():
        raise UserError(f"{key} is a continuous range: list values, or use hydra/sweeper=optuna.")
    texts = list(islice(override.sweep_string_iterator(), MAX_TRIALS + 1))
    _check_size(len(texts))
    return OverridesParser.create().parse_override(f"{key}=[{','.join(texts)}]").value()  # type: ignore[return-value]


def _check_size(n_trials: int) -> None:
    if n_trials > MAX_TRIALS:
        raise UserError(f"The grid has more than {MAX_TRIALS:,} trials, which is the limit.")
    if n_trials == 0:
        raise UserError("The grid is empty: one of its ranges holds no value.")


def _points(
    compose: Callable[[list[str]], DictConfig], axes: dict[str, list[Any]]
) -> Iterator[Point]:
    groups = [key for key in axes if key in GROUPS]
    values = [key for key in axes if key not in GROUPS]
    for options in product(*(axes[key] for key in groups)):
        chosen = dict(zip(groups, options, strict=True))
        config = compose([f"{group}={option}" for group, option in chosen.items()])
        for combination in product(*(axes[key] for key in values)):
            chosen |= zip(values, combination, strict=True)
            for key in values:
                OmegaConf.update(config, key, chosen[key], merge=False, force_add=True)
            yield Point({key: as_typed(chosen[key]) for key in axes}, plain(config))
