"""From the settings under `model` to a checked, unfitted estimator."""

import inspect
import re
from functools import cache
from pkgutil import resolve_name
from typing import Any

from gradlab.config.schema import ModelSpec
from gradlab.errors import UserError, suggestion


@cache
def estimator_class(target: str) -> Any:
    from sklearn.base import RegressorMixin

    try:
        found = resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"model._target_={target} cannot be imported: {error}.") from None
    if not (isinstance(found, type) and issubclass(found, RegressorMixin)):
        raise UserError(f"model._target_={target} is not a scikit-learn regressor.")
    return found


@cache
def parameter_names(target: str) -> tuple[str, ...]:
    return tuple(inspect.signature(estimator_class(target)).parameters)


def build_estimator(model: ModelSpec) -> Any:
    valid = parameter_names(model.target)
    for name in model.params:
        if name not in valid:
            hint = suggestion(name, valid) if valid else "It has none."
            raise UserError(f"Model {model.name} has no setting 'model.{name}'. {hint}")
    estimator = estimator_class(model.target)(**model.params)
    try:
        if hasattr(estimator, "_parameter_constraints"):
            estimator._validate_params()
    except (ValueError, ImportError) as error:
        message = re.sub(r"The '(\w+)' parameter of \w+", r"model.\1", str(error))
        raise UserError(message.replace("None", "null")) from None
    return estimator
