"""From composed settings to a checked `Config`, before any work starts."""

from collections.abc import Mapping, Sequence
from typing import Any

from gradlab.config.estimators import build_estimator, parameter_names, takes_blanks
from gradlab.config.objective import automatic_objective
from gradlab.config.schema import Config, Options
from gradlab.config.typed import typed
from gradlab.errors import UserError

MODEL_IDENTITY = ("name", "_target_")


def parse_options(settings: Mapping[Any, Any]) -> Options:
    return typed({key: settings.get(key) for key in Options.__struct_fields__}, Options)


def parse_config(settings: dict[str, Any], rivals: Sequence[Mapping[str, Any]] = ()) -> Config:
    """`rivals` has the settings of all the sweep's models, which share one objective."""
    trial = {key: value for key, value in settings.items() if key not in Options.__struct_fields__}
    model = trial["model"]
    params = {key: value for key, value in model.items() if key not in MODEL_IDENTITY}
    trial["model"] = {key: model[key] for key in MODEL_IDENTITY if key in model}
    if trial.get("objective") == "auto":
        trial["objective"] = automatic_objective(
            rivals or [model], trial["dataset"].get("log_target")
        )
    trial["model"]["params"] = params

    config = typed(trial, Config)
    if config.members:  # a stored blend, whose members were checked as trials
        return config
    if "random_state" in parameter_names(config.model.target):
        config.model.params.setdefault("random_state", config.seed)
    estimator = build_estimator(config.model)
    is_native = config.preprocessing.categories == "native"
    if is_native and not takes_blanks(estimator):
        raise UserError(
            f"Model {config.model.name} takes no blanks or categories, so it cannot have"
            " preprocessing=native. Use standard or ordinal."
        )
    return config
