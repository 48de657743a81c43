"""Runs a request: a lone trial, a grid, or a search's point. Workers compute; this process logs."""

import math
import shutil
import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from filelock import FileLock

from gradlab.config.objective import Objective
from gradlab.config.trial import Trial
from gradlab.errors import UserError
from gradlab.paths import SCRATCH
from gradlab.progress import progress_bar
from gradlab.provenance import digest
from gradlab.record import Evaluation, Record
from gradlab.running.dispatch import Launch, count_workers, dispatch
from gradlab.running.grid import Request
from gradlab.running.jobs import Job, run_job
from gradlab.running.plan import plan
from gradlab.running.result import Result, result_of
from gradlab.running.workers import Workers
from gradlab.tracking import sweeps
from gradlab.tracking.runs import close_abandoned_runs, ending, write_record
from gradlab.tracking.store import Run, open_store
from gradlab.tracking.trials import LoggedTrial, log_trial, mark_as_best


def run(request: Request, launch: Launch | None = None) -> Result:
    """Without `launch`, the jobs run on this machine's cores."""
    options = request.options
    with Workers(request.root) as workers:
        runner = _Runner(request, workers, launch)
        store, trials = runner.store, runner.trials
        with runner.work_folder() as folder:
            if request.sweep_name is None:
                result = result_of(store, runner.train(trials, folder, None), None)
                mark_as_best(result.trials[0])
                return result
            sweep = runner.open_sweep(runner.key, options.force)
            with ending(store, sweep), sweeps.tidied_on_failure(store, sweep):
                write_record(store, sweep, Record(metrics=runner.preparation))
                versions = {trial.key: trial.source.version for trial in trials}
                kept = [] if options.force else sweeps.adopt_existing(store, sweep, versions)
                known = {trial.key for trial in kept}
                new = runner.train([one for one in trials if one.key not in known], folder, sweep)
                result = result_of(store, kept + new, sweep, margin=options.margin)
                result.keep_with_sweep()
                return replace(result, n_reused=len(kept))


def run_search_point(request: Request, search_id: str) -> float:
    """The point's objective; the worst there is, if it diverged or failed."""
    with Workers(request.root) as workers:
        runner = _Runner(request, workers, None)
        with FileLock(request.root / SCRATCH / "search.lock"):
            sweep = runner.open_sweep(search_id, force=False)
        with runner.work_folder() as folder:
            logged = runner.train(runner.trials, folder, sweep)
    objective = Objective(runner.trials[0].config.objective)
    if not all(trial.is_scored for trial in logged):
        return objective.badness(math.inf)
    if objective.name not in logged[0].metrics:
        raise UserError("A search needs validation rows: set split.val above 0.")
    return statistics.fmean(trial.metrics[objective.name] for trial in logged)


def end_search(root: Path, search_id: str, margin: float, completed: bool) -> Result | None:
    store = open_store(root)
    if (sweep := sweeps.sweep_with_key(store, search_id)) is None:
        return None
    with ending(store, sweep, "FINISHED" if completed else "KILLED"):
        trials = sweeps.tidy(store, sweep)
        if not completed:
            return None
        result = result_of(store, trials, sweep, margin=margin)
        result.keep_with_sweep()
        return result


class _Runner:
    def __init__(self, request: Request, workers: Workers, launch: Launch | None) -> None:
        self.request, self.options, self.workers = request, request.options, workers
        self.launch = launch or partial(workers.submit, run_job)
        (planned,) = workers.submit(plan, [request])
        self.store = open_store(request.root)  # while the worker reads the data
        self.trials, seconds = planned.result()
        self.preparation = {f"{stage}_seconds": seconds[stage] for stage in seconds}
        self.key = digest(sorted(one.key for one in self.trials), self.options.mlflow_experiment)
        self.experiment_id = self.store.experiment_id(self.options.mlflow_experiment)
        close_abandoned_runs(self.store, self.experiment_id)
        workers.resize(self.options.workers or count_workers(self.trials))

    @contextmanager
    def work_folder(self) -> Iterator[Path]:
        """Waits for any other command that runs the same trials. It stays if this one fails."""
        folder = self.request.root / SCRATCH / "work" / self.key
        with FileLock(folder.with_suffix(".lock")):
            folder.mkdir(exist_ok=True)
            yield folder
            shutil.rmtree(folder, ignore_errors=True)

    def open_sweep(self, key: str, force: bool) -> Run:
        name, root = str(self.request.sweep_name), self.request.root
        return sweeps.open_sweep(self.store, self.experiment_id, name, key, root, force)

    def train(self, trials: Sequence[Trial], folder: Path, sweep: Run | None) -> list[LoggedTrial]:
        def show_progress() -> None:
            bar.set_postfix_str(self.workers.progress, refresh=False)
            bar.update(len(logged) - bar.n)

        work = Job(list(trials), self.request.root, folder, self.options.cache_gb)
        logged: dict[str, LoggedTrial] = {}
        with progress_bar("trials", "trial", len(trials)) as bar:
            for trial, result in dispatch(work, self.workers.n_workers, self.launch, show_progress):
                evaluation = result if sweep else self._with_preparation(result)
                logged[trial.key] = log_trial(
                    self.store, self.experiment_id, trial, evaluation, sweep
                )
                show_progress()
        return [logged[trial.key] for trial in trials]

    def _with_preparation(self, evaluation: Evaluation) -> Evaluation:
        """A lone trial has no sweep run to hold the times of checking its data."""
        cached = (
            stage for stage in evaluation.cached if f"{stage}_seconds" not in self.preparation
        )
        record = evaluation.record | Record(metrics=self.preparation)
        return replace(evaluation, record=record, cached=tuple(cached))
