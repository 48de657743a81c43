"""Checks plain settings against a schema, with one clear line for the first mistake."""

import re
from typing import Any, TypeVar

import msgspec
from msgspec import inspect
from omegaconf import DictConfig, OmegaConf

from gradlab.errors import UserError, suggestion

T = TypeVar("T")

_PLAIN_WORDS = {
    "`float`": "a number",
    "`int`": "a whole number",
    "`bool`": "true or false",
    "`str`": "text",
    "`array`": "a list",
    "`object`": "a group of settings",
}


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The base of every schema."""


def without_hydra(config: DictConfig) -> DictConfig:
    """A copy, which may be changed."""
    return OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])


def plain(config: DictConfig) -> dict[str, Any]:
    if "hydra" in config:
        config = without_hydra(config)
    settings: Any = OmegaConf.to_container(config, resolve=True)
    return settings


def typed(settings: dict[str, Any], schema: type[T]) -> T:
    try:
        return msgspec.convert(settings, schema)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$")
        path = re.findall(r"\w+|\[\.\.\.\]", where)
        # A misspelt key is the cause, where the real one is left unset as well.
        known = getattr(schema, "__struct_encode_fields__", ())
        if unknown := [key for key in settings if key not in known]:
            problem, path = f"Object contains unknown field `{unknown[0]}`", []
        raise UserError(_describe(problem, path, settings, schema)) from None


def _describe(problem: str, path: list[str], settings: dict[str, Any], schema: type) -> str:
    key = ".".join(path).replace(".[...]", ".*")
    if field := re.fullmatch(r"Object (contains unknown|missing required) field `(.*)`", problem):
        prefix = f"{key}." if key else ""
        if field[1] == "missing required":
            return f"{prefix}{field[2]} must be set."
        valid = [member.name for member in _type_at(schema, path).fields]
        for group in () if path else ("model", "dataset", "split"):
            inner = settings.get(group, {})
            if field[2] in inner or field[2] in inner.get("params", ()):
                return f"There is no setting '{field[2]}'. Did you mean '{group}.{field[2]}'?"
        return f"There is no setting '{prefix}{field[2]}'. {suggestion(field[2], valid)}"
    if choice := re.fullmatch(r"Invalid enum value '?(.*?)'?", problem):
        valid = _type_at(schema, path).values
        return f"{key} cannot be '{choice[1]}'. {suggestion(choice[1], valid)}"
    if expected := re.fullmatch(r"Expected (.*?)(, got .*)?", problem):
        if expected[2] == ", got `null`":
            return f"{key} must be set."
        wanted = expected[1].replace(" | ", "` or `")
        for jargon, words in _PLAIN_WORDS.items():
            wanted = wanted.replace(jargon, words)
        given = flatten(settings).get(key)
        instead = "" if given is None else f", not {given}"
        return f"{key} must be {wanted.replace('`', '')}{instead}."
    return problem if key in problem else f"{key}: {problem}"


def _type_at(schema: type, path: list[str]) -> Any:
    found: Any = inspect.type_info(schema)
    for name in path:
        if isinstance(found, inspect.DictType):
            found = found.value_type
        else:
            found = next(field.type for field in found.fields if field.name == name)
        if isinstance(found, inspect.UnionType):  # X | None
            found = next(one for one in found.types if not isinstance(one, inspect.NoneType))
    return found


def flatten(settings: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """Dotted keys, with each value as it would be typed."""
    flat: dict[str, str] = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}.")
        elif _holds_parts(value):
            flat |= flatten({str(at): item for at, item in enumerate(value)}, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = as_typed(value)
    return flat


def _holds_parts(value: Any) -> bool:
    """Whether it is a list of a model's parts, such as a pipeline's steps."""
    return isinstance(value, list) and any(
        "_target_" in item if isinstance(item, dict) else _holds_parts(item) for item in value
    )


def as_typed(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(as_typed, value))}]"
    return {"None": "null", "True": "true", "False": "false"}.get(repr(value), str(value))
