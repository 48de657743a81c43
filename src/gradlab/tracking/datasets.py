"""A run's data files as MLflow's dataset inputs: their names, hashes and sizes, and no cell."""

import json
from collections.abc import Iterable, Mapping

from mlflow.entities import Dataset, DatasetInput, InputTag, Run
from mlflow.exceptions import MlflowException

from gradlab.tracking import tags
from gradlab.tracking.store import Store

_CONTEXTS = {"data": "training", "test": "testing"}  # any other file is joined to these
_DIGEST_LENGTH = 12


def inputs_of(params: Mapping[str, str]) -> list[DatasetInput]:
    """From the `source.ROLE.*` params of the files that were read, the main one first."""
    files = [key for key in params if key.startswith("source.") and key.endswith(".sha256")]
    files.sort(key=lambda key: key != "source.data.sha256")
    return [_input(params, key.removesuffix(".sha256")) for key in files]


def log_inputs(store: Store, run: Run, inputs: Iterable[DatasetInput]) -> None:
    distinct = list({(one.dataset.name, one.dataset.digest): one for one in inputs}.values())
    if not distinct:
        return
    try:
        store.client.log_inputs(run.info.run_id, distinct)
    except MlflowException:  # of two commands that bring a new dataset at once, one is refused
        store.client.log_inputs(run.info.run_id, distinct)


def _input(params: Mapping[str, str], prefix: str) -> DatasetInput:
    file, rows, columns = (params[f"{prefix}.{fact}"] for fact in ("file", "rows", "columns"))
    dataset = Dataset(
        name=file,
        digest=params[f"{prefix}.sha256"][:_DIGEST_LENGTH],
        source_type="local",
        source=json.dumps({"uri": file}),
        profile=json.dumps({"num_rows": int(rows), "num_elements": int(rows) * int(columns)}),
    )
    context = _CONTEXTS.get(prefix.removeprefix("source."), "lookup")
    return DatasetInput(dataset, [InputTag(tags.DATA_CONTEXT, context)])
