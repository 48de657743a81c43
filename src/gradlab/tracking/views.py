"""Links and saved views that open the MLflow UI on something worth seeing.

Left alone it opens on GenAI traces, hides all params and metrics, and charts only ten runs.
"""

import base64
import json
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from mlflow.entities import Run

from gradlab.config.overrides import GROUPS
from gradlab.reports.style import shortened
from gradlab.reports.verdict import Verdict
from gradlab.tracking import tags
from gradlab.tracking.lookup import members_filter
from gradlab.tracking.store import Store, plain_errors
from gradlab.wording import counted

DEFAULT_PORT = 5000
_MODE = "workflowType=machine_learning"
_DEFLATED = "deflate;"


@dataclass(frozen=True)
class Pages:
    """The addresses of an experiment's pages. Within the UI, they need no host."""

    root: str

    @classmethod
    def of(cls, run: Run, host: str = "") -> Self:
        return cls(f"{host}#/experiments/{run.info.experiment_id}/runs")

    @property
    def runs(self) -> str:
        return f"{self.root}?{_MODE}"

    def run(self, run_id: str) -> str:
        return f"{self.root}/{run_id}?{_MODE}"

    def artifact(self, run_id: str, name: str) -> str:
        return f"{self.root}/{run_id}/artifacts/{name}?{_MODE}"

    def table(self, sweep_id: str) -> str:
        return f"{self.runs}&viewStateShareKey={sweep_id}"

    def curves(self, sweep_id: str) -> str:
        """The UI shows either columns or charts, with a button to switch; a view holds both."""
        return f"{self.table(sweep_id)}&compareRunsMode=CHART"


def links(store: Store, run: Run, port: int = DEFAULT_PORT) -> str:
    """Lines that lead to a run, or to the table and the curves of a concluded sweep."""
    host = store.server or f"http://127.0.0.1:{port}"
    pages, run_id = Pages.of(run, f"{host}/"), run.info.run_id
    if tags.N_TRIALS not in run.data.tags:
        return f"Runs:   {pages.runs}\nRun:    {pages.run(run_id)}"
    return f"Table:  {pages.table(run_id)}\nCurves: {pages.curves(run_id)}"


def how_to_open(store: Store, run: Run) -> str:
    start = "" if store.server else ", after `make ui` or `gradlab ui`"
    return f"In MLflow{start}:\n{links(store, run)}"


@plain_errors()
def save_view(store: Store, sweep: Run, verdict: Verdict) -> None:
    """Store the sweep's view, in the UI's own format for saved views."""
    objective = verdict.objective
    params = [f"{key}.name" if key in GROUPS else key for key in verdict.varied]
    widths = {
        _tag_column(tags.STANDING): 150,
        f"metrics.`{objective}`": 160,
        **{f"params.`{key}`": 50 + 7 * len(key) for key in params},
        _tag_column(tags.OUTCOME): 150,
    }
    charts = {"val_loss": "LINE", "train_loss": "LINE", objective: "BAR"}
    # On a linear axis, one diverging curve would flatten all the others.
    log_scale = any(entry.standing == "diverged" for entry in verdict.entries)
    section = {"uuid": "sweep", "name": "Sweep", "display": True, "columns": 1, "cardHeight": 450}
    state = {
        "searchFilter": members_filter(sweep),
        "runsHiddenMode": "SHOW_ALL",
        "orderByKey": f"metrics.`{objective}`",
        "orderByAsc": not verdict.higher_is_better,
        "selectedColumns": list(widths),
        "columnOrder": list(widths),
        "columnWidths": widths,
        "compareRunSections": [section],
        "compareRunCharts": [_chart(metric, kind, log_scale) for metric, kind in charts.items()],
        "isAccordionReordered": True,  # or the sections that the UI adds would come first
    }
    view = {
        "name": f"{shortened(sweep.info.run_name, 80)}, {counted(verdict.n_trials, 'trial')}",
        "createdAt": sweep.info.start_time,
        "updatedAt": int(time.time() * 1000),
        "state": _deflated(json.dumps(state)),
    }
    tag = tags.view_of(sweep.info.run_id)
    store.client.set_experiment_tag(sweep.info.experiment_id, tag, json.dumps(view))


@plain_errors()
def show_own_standings(store: Store, experiment_id: str, sweep_ids: Iterable[str]) -> None:
    """Turn these sweeps' views from the standing tag, which has moved on, to their own tags."""
    views = store.client.get_experiment(experiment_id).tags
    for sweep_id in sweep_ids:
        with suppress(KeyError):  # the sweep has no view, or no longer
            view = json.loads(views[tags.view_of(sweep_id)])
            state, shared = _inflated(view["state"]), _tag_column(tags.STANDING)
            if shared in state:
                own = _tag_column(tags.member_of(sweep_id))
                view["state"] = _deflated(state.replace(shared, own))
                store.client.set_experiment_tag(
                    experiment_id, tags.view_of(sweep_id), json.dumps(view)
                )


def _tag_column(tag: str) -> str:
    return f"tags.`{tag}`"


def _deflated(text: str) -> str:
    return _DEFLATED + base64.b64encode(zlib.compress(text.encode())).decode()


def _inflated(state: str) -> str:
    if not state.startswith(_DEFLATED):
        return state
    return zlib.decompress(base64.b64decode(state.removeprefix(_DEFLATED))).decode()


def _chart(metric: str, kind: str, log_scale: bool) -> dict[str, Any]:
    return {
        "uuid": metric,
        "type": kind,
        "metricKey": metric,
        "metricSectionId": "sweep",
        "xAxisKey": "step",
        "scaleType": "log" if log_scale else "linear",
        "lineSmoothness": 0,
    }
