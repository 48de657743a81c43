"""Rewrites arguments as people type them into ones that Hydra's grammar accepts."""

import csv
import re
from collections.abc import Sequence

from hydra.core.override_parser.types import Quote, QuotedString

from gradlab.errors import UserError

GROUPS = {"dataset", "preprocessing", "split", "model", "experiment"}
# Paths, names and run ids are taken as they stand: `größe (1).csv`, `Price ($), net`, `2024`.
_TEXTS = {
    *("dataset.path", "dataset.test_path", "dataset.target", "dataset.id", "dataset.sheet"),
    *("dataset.weight", "dataset.exposure", "mlflow_experiment"),
    *("run", "sweep", "input", "output", "name", "alias", "column", "path", "test_path"),
}
_LISTS_OF_TEXTS = {
    *("dataset.features", "dataset.drop", "dataset.categories", "dataset.money"),
    *("dataset.outliers.columns", "dataset.blanks", "runs", "keep"),
}


def for_hydra(arguments: Sequence[str]) -> list[str]:
    """Flags first, since Hydra takes no override that a flag cuts off from the others."""
    multirun = [argument for argument in arguments if argument in ("-m", "--multirun")]
    return multirun + [_rewrite(argument) for argument in arguments if argument not in multirun]


def _rewrite(argument: str) -> str:
    override = re.fullmatch(r"\+{0,2}(\w[\w.]*)=(.*)", argument, re.DOTALL)
    if not override or override[1].startswith("hydra."):
        return argument
    key, value = override.groups()
    if key in GROUPS:
        if value == "null" and key != "experiment":
            raise UserError(f"{key} cannot be null.")
        return f"{key}={value}"
    # `++` makes Hydra accept any key. The typed config then judges it, as it knows which models
    # of a sweep take it and what the nearest valid name is.
    return f"++{key}={_value(key, value)}"


def _value(key: str, value: str) -> str:
    if re.fullmatch(r"null|choice\(.*\)", value):
        return value
    is_text = key.endswith((".column", ".file", ".key")) or key.startswith("dataset.derive.")
    if key in _TEXTS or is_text:
        return value if re.fullmatch(r"""(["']).*\1""", value) else quoted(value)
    if key in _LISTS_OF_TEXTS:
        if re.fullmatch(r"\[.*\]", value):
            lists = [_items(items) for items in value[1:-1].split("],[")]
        else:  # a comma before a space belongs to a name
            lists = [re.split(r",(?! )", value) if value else []]
        return ",".join(f"[{','.join(map(quoted, items))}]" for items in lists)
    return value


def _items(text: str) -> list[str]:
    quote = "'" if re.search(r"(^|,)\s*'", text) else '"'
    return next(csv.reader([text], quotechar=quote, skipinitialspace=True))


def quoted(text: str) -> str:
    literal = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)  # or it would start an interpolation
    return QuotedString(literal, Quote.single).with_quotes()
