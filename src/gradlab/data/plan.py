"""What to read from which file, worked out from the headers alone."""

import re
from pathlib import Path

from msgspec.structs import replace

from gradlab.data.feature import Feature, read_for
from gradlab.data.formats.files import open_table
from gradlab.data.formats.raw import RawTable
from gradlab.data.names import find
from gradlab.data.selection import is_secret
from gradlab.data.sources import lookup_files, main_files
from gradlab.data.spec import DatasetSpec, FileOptions, Join
from gradlab.data.values.columns import Kind
from gradlab.data.values.dates import CALENDAR
from gradlab.errors import UserError, suggestion


class Plan:
    """Resolves every name in a spec, so that a mistake is refused before the heavy reading."""

    def __init__(self, spec: DatasetSpec, keep: tuple[str, ...]) -> None:
        path, *test_paths = main_files(spec)
        self.spec, self.main = spec, open_table(path, spec)
        self.test_path = test_paths[0] if test_paths else None
        self.id = spec.id and self.main.column(spec.id, "dataset.id")
        self.lookups: dict[str, RawTable] = {}
        self.joins: dict[str, Join] = {}  # with the names as the files spell them
        self.fields = {name: Feature(name, name) for name in self.main.names}
        lookup_paths = lookup_files(spec)
        for name, join in spec.joins.items():
            if join is not None:
                self._add_lookup(name, join, lookup_paths[name])

        self.features_are_named = spec.features is not None
        self.categories = self._category_names(spec)
        self.derived = [self._derive(name, text) for name, text in spec.derive.items() if text]
        self.target = self._target(spec.target)
        self.weight = self._role(spec.weight, "dataset.weight")
        self.exposure = self._role(spec.exposure, "dataset.exposure")
        if self.exposure and spec.log_target:
            raise UserError(
                "dataset.exposure makes the prediction proportional to a column, which "
                "log(1 + target) cannot be. Set dataset.log_target=false."
            )
        self.roles = [field for field in (self.target, self.weight, self.exposure) if field]
        self.dropped = self._all(spec.drop, "dataset.drop")
        self.features, self.secrets = self._features(spec)
        # Further columns of the table, under the names that later stages will use.
        self.extras = {name: self._field(name, "the split") for name in keep}
        self.extras |= {n: self._field(n, "dataset.outliers") for n in spec.outliers.columns}
        self.kinds: dict[tuple[str | None, str], Kind | None]
        self.kinds = {field.origin: None for field in self._used()}
        self._add_rules(spec)
        self._declare_kinds(spec)
        self._refuse_leaks()

    def calendar(self, date: Feature, part: str) -> Feature:
        name = f"{date.name}.{part}"
        return replace(date, name=name, part=part, categorical=name in self.categories)

    def _used(self) -> list[Feature]:
        return read_for([*self.roles, *self.features, *self.extras.values()])

    def _add_lookup(self, name: str, join: Join, path: Path) -> None:
        options = FileOptions(encoding=self.spec.encoding, keep_totals=self.spec.keep_totals)
        setting = f"dataset.joins.{name}"
        map_names = (join.key, join.values) if join.values else None
        self.lookups[name] = lookup = open_table(path, options, map_names=map_names)
        key = lookup.column(join.key, setting)
        self.joins[name] = replace(join, column=self.main.column(join.column, setting), key=key)
        for column in lookup.names:
            if column != key:
                unique = f"{name}.{column}" if column in self.fields else column
                self.fields[unique] = Feature(unique, column, name)

    def _category_names(self, spec: DatasetSpec) -> set[str]:
        self.categories = set()  # calendar() asks
        derived = {name: find(name, list(spec.derive)) for name in spec.categories}
        return {
            own or self._field(name, "dataset.categories").name for name, own in derived.items()
        }

    def _derive(self, name: str, text: str) -> Feature:
        from gradlab.data.expressions import Expression  # it imports polars

        setting = f"dataset.derive.{name}"
        stem, _, part = name.rpartition(".")
        if name in self.fields or (part in CALENDAR and stem in self.fields):
            raise UserError(f"{setting}: there is a column '{name}' already. Choose another name.")
        names = Expression(name, text).names
        try:
            inputs = tuple(self._field(each, setting) for each in names)
        except UserError as error:
            if '"' not in text:
                raise
            raise UserError(
                f"{error} Text goes in 'single quotes', and a name in double."
            ) from None
        self.fields[name] = Feature(
            name, name, categorical=name in self.categories, expression=text, inputs=inputs
        )
        return self.fields[name]

    def _refuse_leaks(self) -> None:
        for field in [*self.features, *filter(None, [self.exposure])]:
            if field.expression and self.target in read_for([field]):
                raise UserError(
                    f"dataset.derive.{field.name} uses the target, which new rows do not have. If "
                    "it is only for a cleaning rule, list it in dataset.drop."
                )

    def _field(self, name: str, setting: str) -> Feature:
        names = list(self.fields)
        if found := find(name, names):
            return self.fields[found]
        stem, _, part = name.rpartition(".")
        if part in CALENDAR and (found := find(stem, names)) and not self.fields[found].expression:
            return self.calendar(self.fields[found], part)
        raise self.main.unknown(name, setting, names)

    def _all(self, names: list[str], setting: str) -> list[Feature]:
        return list(dict.fromkeys(self._field(name, setting) for name in names))

    def _target(self, target: str | int | None) -> Feature:
        names, source = self.main.names, self.main.source
        if target is None:
            raise UserError(f"Set dataset.target to the column to predict. {suggestion('', names)}")
        if find(str(target), names) or not re.fullmatch(r"-?[0-9]+", str(target).strip()):
            if (field := self._field(str(target), "dataset.target")).expression:
                raise UserError(
                    f"dataset.target must be a column of a file, but '{field.name}' is derived. "
                    "For a logarithm set dataset.log_target, and for a rate dataset.exposure."
                )
            return field
        if not -len(names) <= int(target) < len(names):
            raise UserError(
                f"dataset.target: {source} has no column named {target}, and its positions run "
                f"from 0 to {len(names) - 1}."
            )
        return self.fields[names[int(target)]]

    def _role(self, name: str | None, setting: str) -> Feature | None:
        field = None if name is None else self._field(name, setting)
        if field == self.target:
            raise UserError(f"{setting}: '{self.target.name}' is the target.")
        if field and (field.part or field.name in self.categories):
            raise UserError(f"{setting} needs a column of numbers, which '{field.name}' is not.")
        return field

    def _features(self, spec: DatasetSpec) -> tuple[list[Feature], list[Feature]]:
        if spec.features is not None:
            named = self._all(spec.features, "dataset.features")
            if self.target in named:
                raise UserError(f"dataset.features: '{self.target.name}' is the target.")
            named += [field for field in self.derived if field not in (*named, *self.roles)]
            return [field for field in named if field not in self.dropped], []
        joined_on = {join.column for join in self.joins.values()}
        rest = [
            field
            for field in self.fields.values()
            if field not in (*self.roles, *self.dropped)
            and field.origin != (None, self.id)
            and not (field.join and field.column in joined_on)
        ]
        secrets = [field for field in rest if is_secret(field.column) and not field.expression]
        return [field for field in rest if field not in secrets], secrets

    def _add_rules(self, spec: DatasetSpec) -> None:
        for name, rule in spec.cleaning.items():
            if rule is not None:
                field = self._field(rule.column, f"dataset.cleaning.{name}")
                self.extras[rule.column] = field
                if field.expression:
                    self.kinds |= {each.origin: None for each in read_for([field])}
                elif rule.drop_if in ("below", "above"):
                    self.kinds[field.origin] = "number"
                else:
                    self.kinds.setdefault(field.origin, "category")

    def _declare_kinds(self, spec: DatasetSpec) -> None:
        categories = [field for field in self.fields.values() if field.name in self.categories]
        declared: list[tuple[Kind, list[Feature]]] = [
            ("number", self._all(spec.money, "dataset.money")),
            ("category", categories),
            ("date", [field for field in self._used() if field.part]),
            ("number", self.roles),
        ]
        for kind, fields in declared:
            self.kinds |= {field.origin: kind for field in fields if field.origin in self.kinds}
