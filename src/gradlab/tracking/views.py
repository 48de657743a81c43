"""Links that open the MLflow UI on something worth seeing.

Left alone it opens on GenAI traces, hides all params and metrics, and charts only ten runs.
"""

import json

from mlflow.entities import Run

from gradlab.tracking.store import Store, plain_errors
from gradlab.tracking.trials import PARENT

DEFAULT_PORT = 5000
_MODE = "workflowType=machine_learning"


def run_link(store: Store, run: Run) -> str:
    return f"{_runs_page(store, run, DEFAULT_PORT)}/{run.info.run_id}?{_MODE}"


def runs_link(store: Store, run: Run, port: int = DEFAULT_PORT) -> str:
    """The view saved for this run if it is a sweep, or else all the runs of its experiment."""
    view = f"&viewStateShareKey={run.info.run_id}" if "gradlab.trials" in run.data.tags else ""
    return f"{_runs_page(store, run, port)}?{_MODE}{view}"


def how_to_open(store: Store, link: str) -> str:
    return f"MLflow: {link}" + ("" if store.server else "\n        (after `make ui` or `gradlab ui`)")


def _runs_page(store: Store, run: Run, port: int) -> str:
    base = store.server or f"http://127.0.0.1:{port}"
    return f"{base}/#/experiments/{run.info.experiment_id}/runs"


@plain_errors()
def save_view(store: Store, sweep: Run, params: list[str], objective: str, lowest: bool) -> None:
    """Store the sweep's view in the UI's own format for shared views."""
    sweep_id = sweep.info.run_id
    view = {
        "searchFilter": f"tags.`{PARENT}` = '{sweep_id}'",
        "runsHiddenMode": "SHOW_ALL",
        "runsExpanded": {sweep_id: True},
        "orderByKey": f"metrics.`{objective}`",
        "orderByAsc": lowest,
        "selectedColumns": [f"metrics.`{objective}`", *(f"params.`{key}`" for key in params)],
    }
    tag = f"mlflow.sharedViewState.{sweep_id}"
    store.client.set_experiment_tag(sweep.info.experiment_id, tag, json.dumps(view))
