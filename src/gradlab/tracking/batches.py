"""Writes a run's metrics, params and tags.

MLflow makes an object of each row, which is most of the time that logging a trial takes. Into an
SQLite store the same rows go directly, in one transaction.
"""

from collections.abc import Sequence
from contextlib import suppress

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag
from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from gradlab.tracking.store import Store

_IS_ACTIVE = "SELECT 1 FROM runs WHERE run_uuid = ? AND lifecycle_stage = 'active'"
_POINT = "(run_uuid, key, value, timestamp, step, is_nan) VALUES (?, ?, ?, ?, ?, 0)"
_METRIC = f"INSERT INTO metrics {_POINT}"
_LATEST = f"""INSERT INTO latest_metrics {_POINT} ON CONFLICT (key, run_uuid) DO UPDATE
    SET (value, timestamp, step, is_nan) = (excluded.value, excluded.timestamp, excluded.step, 0)
    WHERE (excluded.step, excluded.timestamp, excluded.value) > (step, timestamp, value)"""
_MODEL_METRIC = """INSERT INTO logged_model_metrics (run_id, metric_name, metric_value,
    metric_timestamp_ms, metric_step, experiment_id, model_id, dataset_name, dataset_digest)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"""
_PARAM = "INSERT INTO params (run_uuid, key, value) VALUES (?, ?, ?)"
_TAG = """INSERT INTO tags (run_uuid, key, value) VALUES (?, ?, ?)
    ON CONFLICT (key, run_uuid) DO UPDATE SET value = excluded.value"""


def log_batch(
    store: Store,
    run: Run,
    metrics: Sequence[Metric],
    params: Sequence[Param],
    tags: Sequence[RunTag],
) -> None:
    """The metrics are finite. A deleted run, or a row that exists, is left to MLflow to judge."""
    if store.database:
        engine = MlflowClient(store.uri, store.uri)._tracking_client.store.engine
        with suppress(IntegrityError), engine.begin() as connection:
            if connection.exec_driver_sql(_IS_ACTIVE, (run.info.run_id,)).first():
                _insert(connection, run, metrics, params, tags)
                return
    store.client.log_batch(run.info.run_id, metrics, params, tags)


def _insert(
    connection: Connection,
    run: Run,
    metrics: Sequence[Metric],
    params: Sequence[Param],
    tags: Sequence[RunTag],
) -> None:
    run_id, experiment_id = run.info.run_id, int(run.info.experiment_id)
    points = [(run_id, m.key, m.value, m.timestamp, m.step) for m in metrics]
    rows_by_statement: dict[str, Sequence[tuple[object, ...]]] = {
        _METRIC: points,
        _LATEST: points,
        _MODEL_METRIC: [
            (*point, experiment_id, m.model_id, m.dataset_name, m.dataset_digest)
            for point, m in zip(points, metrics, strict=True)
            if m.model_id
        ],
        _PARAM: [(run_id, param.key, param.value) for param in params],
        _TAG: [(run_id, tag.key, tag.value) for tag in tags],
    }
    for statement, rows in rows_by_statement.items():
        if rows:
            connection.exec_driver_sql(statement, rows)
