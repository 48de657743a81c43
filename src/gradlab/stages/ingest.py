"""Stage 1: from raw files to one table of features and target."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from gradlab.data.checks import doubts
from gradlab.data.checks.duplicates import count_copies, find_duplicates
from gradlab.data.choosing import make_features
from gradlab.data.feature import Feature, read_for
from gradlab.data.loading import Loaded, load_lookup, load_main
from gradlab.data.names import metric_key
from gradlab.data.plan import Plan
from gradlab.data.recipe import Recipe, Steps
from gradlab.data.sources import content_hash, source_files
from gradlab.data.spec import DatasetSpec, FileOptions
from gradlab.data.table import Table
from gradlab.data.values import cells
from gradlab.data.values.columns import Column
from gradlab.data.values.reading import Columns, Values
from gradlab.errors import UserError
from gradlab.record import Record
from gradlab.wording import counted


def ingest(spec: DatasetSpec, keep: tuple[str, ...] = ()) -> Table:
    """Read and join the dataset's files. `keep` names further columns that the split needs."""
    table = _table(Plan(spec, keep), keep)
    pa.default_memory_pool().release_unused()  # or it would hold the keys' memory through training
    return table


def _table(plan: Plan, keep: tuple[str, ...]) -> Table:
    spec = plan.spec
    with ThreadPoolExecutor(2) as pool:  # Arrow, NumPy and hashlib all work without the GIL
        pending = pool.map(partial(load_lookup, plan), plan.joins)
        hashes = pool.map(content_hash, source_files(spec))
        main = load_main(plan)
        sides = dict(zip(plan.joins, pending, strict=True))
        index, duplicates, record = _identify(plan, main)
        joins = list(pool.map(partial(_join, plan, main), sides, sides.values()))
    record = _sources(main, sides, list(hashes)) | record

    columns: Columns = {(None, name): values for name, values in main.values.items()}
    for joined, report in joins:
        columns |= joined
        record |= report
    main.keys.clear()
    pa.default_memory_pool().release_unused()

    features, free_text, notes = make_features(columns, main.rows, plan)
    notes += _doubts(plan, features, free_text, columns, main, sides)
    record |= Record(
        metrics={"ingest/rows": len(index), "ingest/features": len(features)}, notes=notes
    )

    frame = {feature.name: values for feature, values in features.items()}
    for field in plan.roles:
        if isinstance(values := field.of(columns), pd.Categorical):
            raise UserError(f"dataset.derive.{field.name} makes text, where numbers are needed.")
        frame[field.name] = np.asarray(values, float)
    lasting = {*frame, *keep, *spec.outliers.columns}
    for name, field in plan.extras.items():
        frame.setdefault(name, field.of(columns))
    return Table(
        frame=pd.DataFrame(frame, index, copy=False),
        target=plan.target.name,
        features=[feature.name for feature in features],
        held_out=np.arange(len(index)) >= main.rows if main.test else None,
        duplicates=duplicates,
        recipe=_recipe(list(features), plan, main, sides),
        record=record,
        weight=plan.weight.name if plan.weight else None,
        exposure=plan.exposure.name if plan.exposure else None,
        dates=[field.name for field in plan.fields.values() if _is_date(field, columns)],
        for_rules=[name for name in frame if name not in lasting],
    )


def _doubts(
    plan: Plan,
    features: dict[Feature, Values],
    free_text: list[Feature],
    columns: Columns,
    main: Loaded,
    sides: dict[str, Loaded],
) -> list[str]:
    origins = {field.origin for field in read_for([*features, *plan.roles, *free_text])}
    read, notes = {}, []
    for name, field in plan.fields.items():
        if field.origin in origins:
            file, values = sides[field.join] if field.join else main, columns[field.origin]
            read[name] = file.columns[field.column], values
            if name not in plan.categories:
                odd_word = file.odd_words.get(field.column)
                notes += doubts.numbers_as_categories(name, values, odd_word)
    for feature, values in features.items():
        notes += doubts.lookalike_levels(feature.name, values)
        if feature.expression and (blanks := int(pd.isna(values).sum())):
            notes.append(
                f"'{feature.name}' is blank in {counted(blanks, 'row')}, where an input is blank "
                "or the result is no finite number."
            )
        if feature.expression and doubts.is_constant(values):
            notes.append(f"'{feature.name}' is the same in every row. Letter case counts in text.")
    notes += doubts.stand_ins({name: values for name, (_, values) in read.items()})
    notes += doubts.codes_among({feature.name: values for feature, values in features.items()})
    return doubts.spellings(read) + notes


def _is_date(field: Feature, columns: Columns) -> bool:
    return getattr(columns.get(field.origin), "dtype", None) == "datetime64[us]"


def _sources(main: Loaded, sides: dict[str, Loaded], hashes: list[str]) -> Record:
    record = Record()
    files = [("data", main), *([("test", main.test)] if main.test else []), *sides.items()]
    for (role, file), sha256 in zip(files, hashes, strict=True):
        table = file.table
        facts = {
            "file": table.source,
            "sha256": sha256,
            "rows": file.rows,
            "columns": len(table.names),
        }
        params = {f"source.{metric_key(role)}.{key}": str(fact) for key, fact in facts.items()}
        record |= Record(params, notes=table.notes + table.totals)
    return record


def _identify(plan: Plan, main: Loaded) -> tuple[pd.Index, np.ndarray | None, Record]:
    """The row ids, and which rows are the same."""
    index = pd.RangeIndex(1, main.rows + (main.test.rows if main.test else 0) + 1)
    record = Record()
    if not plan.id:
        duplicates = find_duplicates(main.values, main.rows)
    else:
        ids = main.keys[plan.id]
        declared = pd.Index(ids.to_numpy(), copy=False)
        if ids.type == pa.int64() and not ids.null_count and _is_unique(declared):
            return declared, None, record
        record.notes.append(f"Rows go by number: '{plan.id}' does not hold unique whole numbers.")
        # Rows with one id are the same, unless it is blank or the test file's ids start again.
        codes = pd.factorize(declared)[0]
        duplicates = pd.factorize(np.where((codes < 0) | (index > main.rows), -index, codes))[0]
    if copies := count_copies(duplicates):
        record.metrics["ingest/duplicate_rows"] = copies
        record.notes.append(f"Found {counted(copies, 'duplicate row')}.")
    return index, duplicates if copies else None, record


def _is_unique(ids: pd.Index) -> bool:
    # Sorting is quicker than pandas' hash table, which would also stay in memory with the index.
    values = ids.to_numpy()
    return bool((values[1:] > values[:-1]).all() or np.diff(np.sort(values)).all())


def _join(plan: Plan, main: Loaded, name: str, side: Loaded) -> tuple[Columns, Record]:
    join, lookup = plan.joins[name], side.lookup(side.values)
    if (repeated := lookup.repeated_key()) is not None:
        raise UserError(
            f"{join.file} has duplicate keys: '{join.key}' is {repeated} in more than one row, so "
            "joining it would multiply rows."
        )
    columns, unmatched = lookup.joined(name, keys := main.keys[join.column])
    record = Record(metrics={f"ingest/unmatched/{metric_key(name)}": unmatched})
    if unmatched == len(keys) and not join.partial:
        raise UserError(f"No '{join.column}' matches any '{join.key}' in {join.file}.")
    if unmatched and not join.partial:
        record.notes.append(
            f"{join.file} has no match for the '{join.column}' of {counted(unmatched, 'row')}, "
            "where its columns are left blank."
        )
    return columns, record


def _recipe(features: list[Feature], plan: Plan, main: Loaded, sides: dict[str, Loaded]) -> Recipe:
    """Only what the features need, since it is stored with every model."""
    used: dict[str | None, dict[str, None]] = defaultdict(dict)
    for feature in read_for([*features, *filter(None, [plan.exposure])]):
        used[feature.join][feature.column] = None
    keys = {
        name: main.key_columns[join.column] for name, join in plan.joins.items() if name in used
    }
    inputs, table = {*used[None], *(key.name for key in keys.values())}, main.table
    steps = Steps(
        columns=[main.columns[name] for name in used[None]],
        keys=keys,
        features=features,
        target=_own_column(plan.target, main),
        example={name: _example(main.top[name]) for name in table.names if name in inputs},
        unnamed_width=None if table.named else len(table.names),
        encoding=table.encoding,
        sheet=table.sheet,
        blanks=tuple(map(str, plan.spec.blanks)),
        subheaders=table.subheaders,
        settings=FileOptions(
            **{key: getattr(plan.spec, key) for key in FileOptions.__struct_fields__}
        ),
        weight=_own_column(plan.weight, main),
        exposure=plan.exposure,
    )
    return Recipe(steps, {name: sides[name].lookup(used[name]) for name in keys})


def _own_column(field: Feature | None, main: Loaded) -> Column | None:
    return main.columns[field.column] if field and not (field.join or field.expression) else None


def _example(values: pa.Array) -> list[str | float | None]:
    if pa.types.is_duration(values.type):
        values = cells.durations_as_text(values)
    values = cells.plain(values)
    values = values.cast(pa.float64() if pa.types.is_floating(values.type) else pa.string())
    return [None if pd.isna(value) else value for value in values.to_pylist()]
