"""Links that open the MLflow UI on something worth seeing.

Left alone it opens on GenAI traces, hides all params and metrics, and charts only ten runs.
"""

import json

from mlflow.entities import Run

from gradlab.config.overrides import GROUPS
from gradlab.reports.verdict import Verdict
from gradlab.tracking import tags
from gradlab.tracking.lookup import members_filter
from gradlab.tracking.store import Store, plain_errors

DEFAULT_PORT = 5000


def links(store: Store, run: Run, port: int = DEFAULT_PORT) -> str:
    """Lines that lead to a run, or to the table and the curves of a concluded sweep."""
    base = store.server or f"http://127.0.0.1:{port}"
    runs, run_id = f"{base}/#/experiments/{run.info.experiment_id}/runs", run.info.run_id
    mode = "workflowType=machine_learning"
    if tags.N_TRIALS not in run.data.tags:
        return f"Runs:   {runs}?{mode}\nRun:    {runs}/{run_id}?{mode}"
    # The UI shows either columns or charts, with a button to switch; both links hold both.
    table = f"{runs}?{mode}&viewStateShareKey={run_id}"
    return f"Table:  {table}\nCurves: {table}&compareRunsMode=CHART"


def how_to_open(store: Store, run: Run) -> str:
    start = "" if store.server else ", after `make ui` or `gradlab ui`"
    return f"In MLflow{start}:\n{links(store, run)}"


@plain_errors()
def save_view(store: Store, sweep: Run, verdict: Verdict) -> None:
    """Store the sweep's view, in the UI's own format for shared views."""
    sweep_id, objective = sweep.info.run_id, verdict.objective
    params = [f"{key}.name" if key in GROUPS else key for key in verdict.varied]
    columns = [f"metrics.`{objective}`", *(f"params.`{key}`" for key in params)]
    charts = {"val_loss": "LINE", "train_loss": "LINE", objective: "BAR"}
    # On a linear axis, one diverging curve would flatten all the others.
    log_scale = any(entry.standing == "diverged" for entry in verdict.entries)
    view = {
        "searchFilter": members_filter(sweep),
        "runsHiddenMode": "SHOW_ALL",
        "orderByKey": f"metrics.`{objective}`",
        "orderByAsc": not verdict.higher_is_better,
        "selectedColumns": [*columns, f"tags.`{tags.OUTCOME}`"],
        "compareRunSections": [{"uuid": "sweep", "name": "Sweep", "display": True}],
        "compareRunCharts": [_chart(metric, kind, log_scale) for metric, kind in charts.items()],
        "isAccordionReordered": True,  # or the sections that the UI adds would come first
    }
    tag = f"mlflow.sharedViewState.{sweep_id}"
    store.client.set_experiment_tag(sweep.info.experiment_id, tag, json.dumps(view))


def _chart(metric: str, kind: str, log_scale: bool) -> dict[str, object]:
    return {
        "uuid": metric,
        "type": kind,
        "metricKey": metric,
        "metricSectionId": "sweep",
        "xAxisKey": "step",
        "scaleType": "log" if log_scale else "linear",
        "lineSmoothness": 0,
    }
