"""Stage 1: from raw files to one table of features and target."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from gradlab.data.formats.files import open_table
from gradlab.data.formats.raw import RawTable
from gradlab.data.joins import Lookup
from gradlab.data.loading import Loaded, add_test_rows, load_lookup, load_main
from gradlab.data.names import counted, metric_key
from gradlab.data.plan import Field, Plan
from gradlab.data.recipe import Feature, Recipe, Steps
from gradlab.data.selection import reason_to_leave_out
from gradlab.data.sources import content_hash, lookup_files, main_files
from gradlab.data.spec import DatasetSpec, FileOptions
from gradlab.data.table import Table
from gradlab.data.twins import count_copies, find_twins
from gradlab.data.values import cells
from gradlab.data.values.dates import CALENDAR
from gradlab.data.values.reading import Values
from gradlab.errors import UserError
from gradlab.stages.record import Record

Columns = dict[tuple[str | None, str], Values]  # by join (None for the main table) and name


def ingest(spec: DatasetSpec, keep: tuple[str, ...] = ()) -> Table:
    """Read and join the dataset's files. `keep` names further columns that the split needs."""
    path, *test_paths = main_files(spec)
    lookup_paths = lookup_files(spec)
    main = open_table(path, spec)
    tables = {name: _open_lookup(file, name, spec) for name, file in lookup_paths.items()}
    plan = Plan(spec, keep, main, tables)

    files = {"data": path} | dict(zip(["test"], test_paths, strict=False)) | lookup_paths
    with ThreadPoolExecutor(2) as pool:  # Arrow, NumPy and hashlib all work without the GIL
        pending = {
            name: pool.submit(load_lookup, name, tables[name], plan, spec) for name in tables
        }
        hashes = pool.map(content_hash, files.values())
        loaded = load_main(main, plan, spec)
        test_rows = sum(add_test_rows(loaded, file, main, plan, spec) for file in test_paths)
        lookups = {name: future.result()[0] for name, future in pending.items()}
        sides = {name: future.result()[1] for name, future in pending.items()}
        record = Record(notes=[note for table in (main, *tables.values()) for note in table.notes])
        shapes = {"data": (loaded.rows, main), "test": (test_rows, main)}
        shapes |= {name: (sides[name].rows, tables[name]) for name in tables}
        for (role, file), sha256 in zip(files.items(), hashes, strict=True):
            record |= _source(role, file, sha256, *shapes[role])

        joins = [pool.submit(_join, name, lookups[name], loaded, plan, spec) for name in lookups]
        index, twins = _identify(loaded, plan, loaded.rows + test_rows, record)
    columns: Columns = {(None, name): values for name, values in loaded.values.items()}
    for joined, report in (join.result() for join in joins):
        columns |= joined
        record |= report
    loaded.keys.clear()
    pa.default_memory_pool().release_unused()  # or it would hold the keys' memory through training

    features = _features(columns, loaded.rows, plan, spec, record)
    _note_mixed_columns(features, loaded, sides, record)

    frame = {feature.name: values for feature, values in features.items()}
    frame[plan.target.name] = np.asarray(columns[plan.target.origin], dtype=float)
    for name, field in plan.extras.items():
        frame.setdefault(name, _feature(field, plan).of(columns[field.origin]))
    record.metrics |= {"ingest/rows": len(index), "ingest/features": len(features)}
    lasting = {plan.target.name, *keep, *spec.outliers.columns, *(f.name for f in features)}
    return Table(
        frame=pd.DataFrame(frame, index, copy=False),
        target=plan.target.name,
        features=[feature.name for feature in features],
        held_out=np.arange(len(index)) >= loaded.rows if test_paths else None,
        twins=twins,
        recipe=_recipe(list(features), plan, main, loaded, lookups),
        record=record,
        for_rules=[name for name in plan.extras if name not in lasting],
    )


def _open_lookup(path: Path, name: str, spec: DatasetSpec) -> RawTable:
    join = spec.joins[name]
    assert join is not None
    options = FileOptions(encoding=spec.encoding)
    return open_table(path, options, map_names=(join.key, join.values) if join.values else None)


def _source(role: str, path: Path, sha256: str, rows: int, table: RawTable) -> Record:
    facts = {"file": path.name, "sha256": sha256, "rows": rows, "columns": len(table.names)}
    return Record({f"source.{metric_key(role)}.{key}": str(fact) for key, fact in facts.items()})


def _identify(
    loaded: Loaded, plan: Plan, rows: int, record: Record
) -> tuple[pd.Index, np.ndarray | None]:
    """The row ids, and which rows are the same."""
    index: pd.Index = pd.RangeIndex(1, rows + 1)
    if not plan.id:
        twins = find_twins(loaded.values, loaded.rows)
    else:
        ids = loaded.keys[plan.id]
        declared = pd.Index(ids.to_numpy(), copy=False)
        if ids.type == pa.int64() and not ids.null_count and _is_unique(declared):
            return declared, None
        record.notes.append(f"Rows go by number: '{plan.id}' does not hold unique whole numbers.")
        codes = pd.factorize(declared)[0]  # rows with the same id are the same; blanks are not
        twins = pd.factorize(np.where(codes < 0, -index.to_numpy(), codes))[0]
    if copies := count_copies(twins):
        record.metrics["ingest/duplicate_rows"] = copies
        record.notes.append(
            f"Found {counted(copies, 'duplicate row')}, identical to an earlier one."
        )
    return index, twins if copies else None


def _is_unique(ids: pd.Index) -> bool:
    # Sorting is quicker than pandas' hash table, which would also stay in memory with the index.
    values = ids.to_numpy()
    return bool((values[1:] > values[:-1]).all() or np.diff(np.sort(values)).all())


def _join(
    name: str, lookup: Lookup, loaded: Loaded, plan: Plan, spec: DatasetSpec
) -> tuple[Columns, Record]:
    join, column = spec.joins[name], plan.keys[name][0]
    assert join is not None
    positions = lookup.positions(loaded.keys[column])
    unmatched = int(np.count_nonzero(positions < 0))
    record = Record(metrics={f"ingest/unmatched/{metric_key(name)}": unmatched})
    if unmatched == len(positions) and not join.partial:
        raise UserError(f"No '{column}' matches any '{join.key}' in {join.file}.")
    if unmatched and not join.partial:
        record.notes.append(
            f"{join.file} has no match for the '{column}' of {counted(unmatched, 'row')}, "
            "where its columns are left blank."
        )
    return {(name, each): lookup.column(each, positions) for each in lookup.columns}, record


def _feature(field: Field, plan: Plan) -> Feature:
    categorical = bool(field.part) and field in plan.categories
    return Feature(field.name, field.column, field.join, field.part, categorical)


def _features(
    columns: Columns, own_rows: int, plan: Plan, spec: DatasetSpec, record: Record
) -> dict[Feature, Values]:
    reasons = dict.fromkeys(plan.secrets, "private")
    if spec.features is None:
        for field in plan.features:
            reason = reason_to_leave_out(field.column, columns[field.origin][:own_rows])
            if reason and (field not in plan.categories or reason == "private"):
                reasons[field] = reason
        if len(plan.features) == 1 and reasons.get(plan.features[0]) == "row id":
            del reasons[plan.features[0]]  # 1, 2, 3 ... is all there is, so it is meant as x

    features = {}
    taken = {field.name for field in (plan.target, *plan.features)}
    for field in (field for field in plan.features if field not in reasons):
        values = columns[field.origin]
        if field.part or values.dtype.kind != "M":
            features[_feature(field, plan)] = _feature(field, plan).of(values)
            continue
        for part in map(field.calendar, CALENDAR):
            made = _feature(part, plan).of(values)
            if (
                part.name not in taken
                and part not in plan.dropped
                and pd.Series(made).nunique() > 1
            ):
                features[_feature(part, plan)] = made

    by_reason = defaultdict(list)
    for field, reason in reasons.items():
        by_reason[reason].append(field.name)
    left_out = "; ".join(f"{_listed(names)} ({reason})" for reason, names in by_reason.items())
    if not features:
        cause = f" Left out: {left_out}." if left_out else ""
        raise UserError(f"There is no column to predict '{plan.target.name}' from.{cause}")
    if left_out:
        record.notes.append(f"Left out: {left_out}. dataset.features chooses otherwise.")
    return features


def _note_mixed_columns(
    features: dict[Feature, Values], main: Loaded, sides: dict[str, Loaded], record: Record
) -> None:
    for feature, values in features.items():
        if word := (sides[feature.join] if feature.join else main).odd_words.get(feature.column):
            record.notes.append(
                f"'{feature.name}' is read as categories: it has many values such as {word[:40]!r}."
            )
        if isinstance(values, pd.Categorical) and len(labels := values.categories) <= 1000:
            folded = labels.str.casefold().str.rstrip(".")
            if len(alike := labels[folded.isin(folded[folded.duplicated()][:1])]):
                record.notes.append(
                    f"'{feature.name}' has both {alike[0]!r} and {alike[1]!r}, as two categories."
                )


def _listed(names: list[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def _recipe(
    features: list[Feature], plan: Plan, main: RawTable, loaded: Loaded, lookups: dict[str, Lookup]
) -> Recipe:
    """Only what the features need, since it is stored with every model."""
    used: dict[str | None, dict[str, None]] = defaultdict(dict)
    for feature in features:
        used[feature.join][feature.column] = None
    joins = [name for name in lookups if name in used]
    inputs = {*used[None], *(plan.keys[name][0] for name in joins)}
    steps = Steps(
        columns=[loaded.columns[name] for name in used[None]],
        keys={name: loaded.key_columns[plan.keys[name][0]] for name in joins},
        features=features,
        target=None if plan.target.join else loaded.columns[plan.target.column],
        example={name: _example(loaded.top[name]) for name in main.names if name in inputs},
        unnamed_width=None if main.named else len(main.names),
        encoding=main.encoding,
        sheet=main.sheet,
    )
    cut = {
        name: Lookup(lookups[name].keys, {each: lookups[name].columns[each] for each in used[name]})
        for name in joins
    }
    return Recipe(steps, cut)


def _example(values: pa.Array) -> list[str | float | None]:
    values = cells.plain(values)
    values = values.cast(pa.float64() if pa.types.is_floating(values.type) else pa.string())
    return [None if pd.isna(value) else value for value in values.to_pylist()]
