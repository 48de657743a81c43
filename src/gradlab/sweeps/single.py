"""Runs one composed config: a lone trial, or a point that a search sweeper chose."""

import math
import shutil
import statistics
from contextlib import chdir
from pathlib import Path
from typing import Any

from filelock import FileLock
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode

from gradlab.config.parse import parse_options
from gradlab.config.schema import lower_is_better
from gradlab.errors import UserError
from gradlab.reports.summary import trial_text
from gradlab.stages.source import locate
from gradlab.sweeps.conclusion import conclude, raise_if_any_failed
from gradlab.sweeps.grid import over_folds
from gradlab.sweeps.job import Job, run_job
from gradlab.sweeps.plan import plan_trial
from gradlab.sweeps.task import Task
from gradlab.tracking.lookup import find_sweep, find_trial
from gradlab.tracking.runs import close_abandoned_runs, ending
from gradlab.tracking.store import Store, open_store
from gradlab.tracking.sweeps import open_sweep, whole_trials
from gradlab.tracking.trials import LoggedTrial
from gradlab.tracking.views import how_to_open


def run_point(task: Task, settings: dict[str, Any]) -> float | None:
    hydra = HydraConfig.get()
    is_search = hydra.mode == RunMode.MULTIRUN
    options = parse_options(settings)
    points = list(over_folds(_overridden(hydra.overrides.task) if is_search else {}, settings))
    objective = points[0][1].objective
    number = hydra.job.num if is_search else 0

    with chdir(task.root):
        hashes = locate(points[0][1].dataset).hashes
        store = open_store()
        experiment_id = store.experiment_id(options.mlflow_experiment)
        close_abandoned_runs(store)
        done_folder = task.folder / str(number)
        done_folder.mkdir(parents=True, exist_ok=True)
        sweep_id = _search_run(task, store, experiment_id) if is_search else None
        logged = []
        for swept, config in points:
            trial = plan_trial(number, swept, config, hashes)
            job = Job([trial], options, experiment_id, sweep_id, str(task.root), str(done_folder))
            run_job(job, task.pipeline)
            logged.append(find_trial(store, (done_folder / trial.key).read_text()))

    if not is_search:
        _show(logged[0])
        return logged[0].metrics.get(objective)
    if not all(trial.has_model for trial in logged):
        return math.inf if lower_is_better(objective) else -math.inf
    if objective not in logged[0].metrics:
        raise UserError("A search needs validation rows: set split.val above 0.")
    return statistics.fmean(trial.metrics[objective] for trial in logged)


def _overridden(overrides: list[str]) -> dict[str, str]:
    """Which of these were searched over shows later, by which of them varied."""
    pairs = (override.lstrip("+").partition("=") for override in overrides)
    return {
        key: value
        for key, _, value in pairs
        if key.startswith(("model", "seed")) or "/" not in value
    }


def _search_run(task: Task, store: Store, experiment_id: str) -> str:
    """The sweep run of this command, which the first of its points to get here starts."""
    pointer = _sweep_pointer(task)
    with FileLock(pointer.with_suffix(".lock")):
        if not pointer.exists():
            sweep = open_sweep(store, experiment_id, "search", task.command_id, force=True)
            pointer.write_text(sweep.info.run_id)
        return pointer.read_text()


def _sweep_pointer(task: Task) -> Path:
    return task.folder / "sweep"


def _show(trial: LoggedTrial) -> None:
    if not trial.has_model:
        raise UserError(f"{trial.message} (Run {trial.id[:8]} is tagged {trial.outcome}.)")
    print(trial_text(trial.id, trial.name, trial.outcome, trial.metrics, trial.notes()))
    print(how_to_open(trial.store, trial.run))


def finish_command(task: Task, completed: bool) -> None:
    """Clear up, and give a search its verdict."""
    pointer = _sweep_pointer(task)
    sweep_id = pointer.read_text() if pointer.exists() else None
    shutil.rmtree(task.folder)
    if sweep_id:
        store = open_store()
        sweep = find_sweep(store, sweep_id)
        with ending(store, sweep, "FINISHED" if completed else "KILLED"):
            trials = whole_trials(store, sweep_id, keep_failed=True)
            if completed:
                conclude(store, sweep, trials)
        if completed:
            raise_if_any_failed(trials)
