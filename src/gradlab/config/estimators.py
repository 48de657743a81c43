"""From the settings under `model` to a checked, unfitted estimator, with any nested parts."""

import inspect
import re
from collections.abc import Iterator
from functools import cache
from itertools import count, repeat
from pkgutil import resolve_name
from typing import Any

import numpy as np

from gradlab.config.schema import ModelSpec
from gradlab.errors import UserError, suggestion

_NAMED_PARTS = {"steps", "estimators", "transformer_list"}  # lists of (name, part)
_HOLDING_PARTS = _NAMED_PARTS | {"estimator", "regressor", "cv"}

Seeds = Iterator[int | None]


@cache
def estimator_class(target: str) -> Any:
    from sklearn.base import BaseEstimator, RegressorMixin

    found = _resolve(target, "model")
    if not (isinstance(found, type) and issubclass(found, BaseEstimator | RegressorMixin)):
        raise UserError(f"model._target_={target} is not a scikit-learn regressor.")
    return found


@cache
def parameter_names(target: str) -> tuple[str, ...]:
    """A model that is made of parts always takes a `random_state`, which seeds them."""
    names = tuple(inspect.signature(estimator_class(target)).parameters)
    if _HOLDING_PARTS.intersection(names) and "random_state" not in names:
        return (*names, "random_state")
    return names


def targets_within(model: ModelSpec) -> list[str]:
    """The model's `_target_`, and those of its parts."""

    def within(value: Any) -> Iterator[str]:
        if isinstance(value, dict) and "_target_" in value:
            yield value["_target_"]
        if isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                yield from within(item)

    return [model.target, *within(model.params)]


def build_estimator(model: ModelSpec) -> Any:
    from sklearn.base import RegressorMixin, is_regressor

    _check_names(model.params, parameter_names(model.target), f"Model {model.name}", "model")
    kind, params = estimator_class(model.target), dict(model.params)
    seed = params.get("random_state")
    if "random_state" not in inspect.signature(kind).parameters:
        params.pop("random_state", None)
    # Each part has a seed of its own, or two of a kind would be the same.
    seeds: Seeds = count(seed) if isinstance(seed, int) else repeat(None)
    estimator = _construct(kind, params, "model", seeds)
    if not (isinstance(estimator, RegressorMixin) or is_regressor(estimator)):
        ending = ": its last step must be one" if "steps" in params else ""
        raise UserError(f"model._target_={model.target} is not a scikit-learn regressor{ending}.")
    return estimator


def takes_blanks(estimator: Any) -> bool:
    """And categories. A composite's own tags do not say; the parts that get the rows decide."""
    params = estimator.get_params(deep=False)
    if "transformers" in params:  # it picks columns for parts of the user's choosing
        return True
    if readers := params.get("steps", [])[:1] or params.get("estimators"):
        return all(isinstance(part, str) or takes_blanks(part) for _, part in readers)
    return bool(estimator.__sklearn_tags__().input_tags.allow_nan)


def _built(value: Any, path: str, seeds: Seeds) -> Any:
    """A setting's value, with each map that has a `_target_` turned into what that names."""
    if isinstance(value, list):
        return [_built(item, f"{path}.{index}", seeds) for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    if "_target_" not in value:
        return {key: _built(item, f"{path}.{key}", seeds) for key, item in value.items()}

    params = dict(value)
    target = params.pop("_target_")
    found = _resolve(target, path)
    if _is_plain_function(found):
        params.pop("_partial_", None)  # Hydra's way to ask for the function itself
        _check_names(params, (), f"The function {target}", path)
        return found
    if not _is_part(found):
        raise UserError(
            f"{path}._target_={target} is not a scikit-learn estimator, kernel or splitter, "
            "nor a function such as numpy.log1p."
        )
    parameters = inspect.signature(found).parameters
    _check_names(params, tuple(parameters), found.__name__, path)
    is_fixed_split = (
        hasattr(found, "split") and "shuffle" in parameters and not params.get("shuffle")
    )
    if "random_state" in parameters and "random_state" not in params and not is_fixed_split:
        params["random_state"] = next(seeds)
    return _construct(found, params, path, seeds)


def _construct(kind: type, settings: dict[str, Any], path: str, seeds: Seeds) -> Any:
    constraints = getattr(kind, "_parameter_constraints", {})
    params = {name: _built(value, f"{path}.{name}", seeds) for name, value in settings.items()}
    for name, value in params.items():
        if name in _NAMED_PARTS:
            params[name] = _named(value, f"{path}.{name}")
        elif isinstance(value, list) and constraints.get(name) == [tuple]:  # YAML has no tuples
            params[name] = tuple(value)
    try:
        part = kind(**params)
        if constraints:
            part._validate_params()
        for check in "_validate_steps", "_validate_estimators", "_validate_transformers":
            if hasattr(part, check):
                getattr(part, check)()
    except (ValueError, TypeError, ImportError) as error:
        message, n_named = re.subn(r"The '(\w+)' parameter of \w+", rf"{path}.\1", str(error))
        message = re.sub(r"\s+", " ", message).replace("None", "null")
        raise UserError(message if n_named else f"{path}: {message}") from None
    return part


def _named(parts: Any, path: str) -> list[tuple[str, Any]]:
    """From a list of parts, or of [name, part] pairs."""
    from sklearn.pipeline import _name_estimators

    if not isinstance(parts, list) or not parts:
        raise UserError(f"{path} must be a list of parts, each with a _target_.")
    bare = [part[1] if isinstance(part, list) and len(part) == 2 else part for part in parts]
    for index, part in enumerate(bare):
        if not hasattr(part, "fit") and part not in ("drop", "passthrough"):
            raise UserError(f"{path}.{index} must be a map with a _target_, or a [name, map] pair.")
    return [
        (str(given[0]), given[1]) if isinstance(given, list) else automatic
        for given, automatic in zip(parts, _name_estimators(bare), strict=True)
    ]


def _check_names(params: dict[str, Any], valid: tuple[str, ...], owner: str, path: str) -> None:
    for name in params:
        if name not in valid:
            hint = suggestion(str(name), valid) if valid else "It has none."
            raise UserError(f"{owner} has no setting '{path}.{name}'. {hint}")


def _resolve(target: Any, path: str) -> Any:
    try:
        return resolve_name(str(target))
    except Exception as error:  # a user's module can fail in any way
        raise UserError(f"{path}._target_={target} cannot be imported: {error}.") from error


def _is_part(found: Any) -> bool:
    """Settings may come from someone else's run, so they cannot call just anything."""
    from sklearn.base import BaseEstimator

    homes = ("sklearn.gaussian_process.kernels", "sklearn.model_selection._split")
    return isinstance(found, type) and (
        issubclass(found, BaseEstimator) or found.__module__ in homes
    )


def _is_plain_function(found: Any) -> bool:
    """One of arrays, or a score for choosing features."""
    if inspect.isfunction(found):
        return found.__module__.startswith("sklearn.feature_selection")
    return isinstance(found, np.ufunc)
