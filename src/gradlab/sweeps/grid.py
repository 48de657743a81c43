"""Expands Hydra's sweep syntax into checked trials.

Composing a config takes Hydra 35 ms, so it is asked once for each choice of config groups, and
plain values are then set directly.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

from gradlab.config.estimators import parameter_names
from gradlab.config.overrides import GROUPS
from gradlab.config.parse import MODEL_IDENTITY, parse_config
from gradlab.config.schema import Config, Options
from gradlab.config.typed import as_typed, plain
from gradlab.errors import UserError, suggestion
from gradlab.provenance import digest

MAX_TRIALS = 10_000

Point = tuple[dict[str, str], Config]  # the swept settings, and the whole config that they give


def expand(
    overrides: Sequence[Override], compose: Callable[[list[str]], DictConfig]
) -> list[Point]:
    by_key = {override.key_or_group: override for override in overrides}  # the last one counts
    fixed = [str(one.input_line) for one in by_key.values() if not one.is_sweep_override()]
    axes = {key: _choices(one) for key, one in by_key.items() if one.is_sweep_override()}
    _check_size(math.prod(map(len, axes.values())))

    grid = list(_without_inapplicable(list(_compose_all(axes, fixed, compose))))
    _check_size(sum(len(_folds(settings)) for _, settings in grid))
    points: dict[str, Point] = {}
    for swept, settings in grid:
        for label, config in over_folds(swept, settings):
            # A key that a model lacks, or a value given twice, repeats a trial.
            points.setdefault(digest(config), (label, config))
    return list(points.values())


def over_folds(swept: dict[str, str], settings: dict[str, Any]) -> Iterator[Point]:
    for fold in _folds(settings):
        label = swept | {f"split.{key}": str(value) for key, value in fold.items()}
        yield label, parse_config(settings | {"split": settings["split"] | fold})


def _choices(override: Override) -> list[Any]:
    key = override.key_or_group
    if key == "experiment" or key in Options.__struct_fields__ or key == "objective":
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


def _compose_all(
    axes: dict[str, list[Any]], fixed: list[str], compose: Callable[[list[str]], DictConfig]
) -> Iterator[tuple[dict[str, str], dict[str, Any]]]:
    groups = [key for key in axes if key in GROUPS]
    values = [key for key in axes if key not in GROUPS]
    for options in product(*(axes[key] for key in groups)):
        chosen = dict(zip(groups, options, strict=True))
        config = compose([*fixed, *(f"{group}={option}" for group, option in chosen.items())])
        OmegaConf.set_struct(config, False)
        del config["hydra"]
        for combination in product(*(axes[key] for key in values)):
            chosen |= zip(values, combination, strict=True)
            for key in values:
                OmegaConf.update(config, key, chosen[key], merge=False, force_add=True)
            yield {key: as_typed(chosen[key]) for key in axes}, plain(config)


def _without_inapplicable(
    grid: list[tuple[dict[str, str], dict[str, Any]]],
) -> Iterator[tuple[dict[str, str], dict[str, Any]]]:
    """A `model.*` key applies to the models that have it, and one of them must."""
    names = {settings["model"].get("_target_", "") for _, settings in grid}
    taken = {target: {*parameter_names(target), *MODEL_IDENTITY} for target in names}
    known = set().union(*taken.values())
    for swept, settings in grid:
        model = settings["model"]
        for key in set(model) - taken[model["_target_"]]:
            if key not in known:
                hint = suggestion(key, sorted(known - set(MODEL_IDENTITY)))
                raise UserError(f"No model in this sweep has the setting 'model.{key}'. {hint}")
            del model[key]
            swept.pop(f"model.{key}", None)
        yield swept, settings


def _folds(settings: dict[str, Any]) -> list[dict[str, int]]:
    """`split=kfold` runs every fold, unless one is named."""
    split = settings["split"]
    if (
        split.get("fold") is None
        and isinstance(split.get("folds"), int)
        and 0 < split["folds"] <= 100
    ):
        return [{"fold": fold} for fold in range(split["folds"])]
    return [{}]
