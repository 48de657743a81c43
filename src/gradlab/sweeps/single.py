"""Runs one composed config: a lone trial, or a point that a search sweeper chose."""

import math
import shutil
import statistics
from contextlib import chdir
from pathlib import Path
from typing import Any

from filelock import FileLock
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode

from gradlab.config.objective import Objective
from gradlab.config.overrides import for_hydra
from gradlab.config.parse import parse_options
from gradlab.config.typed import as_typed
from gradlab.errors import UserError
from gradlab.reports.summary import trial_text
from gradlab.stages.source import locate
from gradlab.sweeps.conclusion import announce, conclude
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
    points = list(
        over_folds(_searched(hydra.overrides.task, task.arguments) if is_search else {}, settings)
    )
    objective = points[0][1].objective
    number = hydra.job.num if is_search else 0

    with chdir(task.root):
        data_version = locate(points[0][1].dataset).version
        store = open_store()
        experiment_id = store.experiment_id(options.mlflow_experiment)
        close_abandoned_runs(store)
        done_folder = task.folder / str(number)
        done_folder.mkdir(parents=True, exist_ok=True)
        sweep_id = _search_run(task, store, experiment_id) if is_search else None
        logged = []
        for swept, config in points:
            trial = plan_trial(number, swept, config, data_version)
            job = Job([trial], options, experiment_id, sweep_id, str(task.root), str(done_folder))
            run_job(job, task.pipeline)
            logged.append(find_trial(store, (done_folder / trial.key).read_text()))

    if not is_search:
        _show(logged[0])
        return logged[0].metrics.get(objective)
    if not all(trial.is_scored for trial in logged):
        return Objective(objective).badness(math.inf)
    if objective not in logged[0].metrics:
        raise UserError("A search needs validation rows: set split.val above 0.")
    return statistics.fmean(trial.metrics[objective] for trial in logged)


def _searched(overrides: list[str], arguments: list[str]) -> dict[str, str]:
    """The settings that the sweeper chose: this point's overrides, less those that were typed."""
    parse = OverridesParser.create().parse_overrides
    typed = parse([word for word in for_hydra(arguments) if "=" in word and word[0] != "-"])
    fixed = {one.key_or_group for one in typed if not one.is_sweep_override()}
    chosen = (one for one in parse(list(overrides)) if one.key_or_group not in fixed)
    return {one.key_or_group: as_typed(one.value()) for one in chosen}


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
    if not trial.is_scored:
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
            verdict = conclude(store, sweep, trials) if completed else ""
        if completed:
            announce(verdict, trials)
