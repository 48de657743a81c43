"""Runs a request: a lone trial, a grid, or a search's point. Workers compute; this process logs."""

import math
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from filelock import FileLock

from gradlab.config.estimators import targets_within
from gradlab.config.objective import Objective
from gradlab.config.trial import Origin, Trial
from gradlab.errors import UserError
from gradlab.paths import SCRATCH
from gradlab.progress import progress_bar
from gradlab.provenance import digest
from gradlab.record import Evaluation, Record
from gradlab.running.blending import blends, keeps_fits_for_a_blend
from gradlab.running.dispatch import Launch, count_workers, dispatch
from gradlab.running.jobs import Job, run_job
from gradlab.running.plan import plan
from gradlab.running.request import Point, Request
from gradlab.running.result import Result, result_of
from gradlab.running.workers import Workers
from gradlab.tracking import sweeps
from gradlab.tracking.recording import conclude_lone_trial, log_trial
from gradlab.tracking.runs import close_abandoned_runs, ending, write_record
from gradlab.tracking.store import Run, open_store
from gradlab.tracking.trials import LoggedTrial


def run(request: Request, launch: Launch | None = None, search_id: str | None = None) -> Result:
    """Without `launch`, the jobs run on this machine's cores."""
    with _running(request, launch) as runner, runner.work_folder():
        return runner.run_sweep(search_id) if request.sweep_name else runner.run_lone_trial()


def run_search_point(request: Request, search_id: str) -> float:
    """The point's objective; the worst there is, if it diverged or failed."""
    with _running(request, None) as runner:
        with FileLock(request.root / SCRATCH / "search.lock"):
            runner.open_sweep(search_id, force=False)
        with runner.work_folder():
            (trial,) = runner.obtain(runner.trials)
    objective = Objective(trial.params["objective"])
    if not trial.is_scored:
        return objective.badness(math.inf)
    if objective.name not in trial.metrics:
        raise UserError("A search needs validation rows: set split.val above 0.")
    return trial.metrics[objective.name]


def end_search(request: Request, search_id: str, completed: bool) -> Result | None:
    """A search ends as the sweep over the points that it has tried."""
    store = open_store(request.root)
    if (sweep := sweeps.sweep_with_key(store, search_id)) is None:
        return None
    trials = sweeps.tidy(store, sweep)
    if completed:
        points = [Point(trial.swept, trial.settings()) for trial in trials]
        return replace(run(replace(request, points=points), None, search_id), n_reused=0)
    with ending(store, sweep, "KILLED"):
        return None


@contextmanager
def _running(request: Request, launch: Launch | None) -> Iterator["_Runner"]:
    with Workers(request.root) as workers:
        yield (runner := _Runner(request, workers, launch))
        targets = {name for one in runner.trials for name in targets_within(one.config.model)}
        # A worker that has imported anyone else's estimator would miss an edit to it.
        if all(target.startswith("gradlab.") for target in targets):
            workers.let_rest()


class _Runner:
    def __init__(self, request: Request, workers: Workers, launch: Launch | None) -> None:
        self.request, self.options, self.workers = request, request.options, workers
        self.launch = launch or partial(workers.submit, run_job)
        (planned,) = workers.submit(plan, [request])
        self.store = open_store(request.root)  # while the worker reads the data
        self.plan = planned.result()
        self.trials = self.plan.trials
        self.preparation = {f"{stage}_seconds": time for stage, time in self.plan.seconds.items()}
        self.key = digest(sorted(one.key for one in self.trials), self.options.mlflow_experiment)
        self.folder = request.root / SCRATCH / "work" / self.key
        self.experiment_id = self.store.experiment_id(self.options.mlflow_experiment)
        close_abandoned_runs(self.store, self.experiment_id)
        workers.resize(self.options.workers or count_workers(self.trials))
        self.sweep: Run | None = None
        self.members: dict[str, LoggedTrial] = {}  # the trials that the sweep had already, by key
        self.reused: set[str] = set()
        self.planned: dict[str, Trial] = {}  # by run id

    @contextmanager
    def work_folder(self) -> Iterator[None]:
        """Waits for any other command that runs the same trials. It stays if this one fails."""
        with FileLock(self.folder.with_suffix(".lock")):
            self.folder.mkdir(exist_ok=True)
            yield
            shutil.rmtree(self.folder, ignore_errors=True)

    def open_sweep(self, key: str, force: bool) -> Run:
        name, root = str(self.request.sweep_name), self.request.root
        self.sweep = sweeps.open_sweep(self.store, self.experiment_id, name, key, root, force)
        return self.sweep

    def run_lone_trial(self) -> Result:
        (trial,) = self.obtain(self.trials)
        result = self._with_final(result_of(self.store, [trial], None))
        conclude_lone_trial(trial, result.final)
        return result

    def run_sweep(self, search_id: str | None) -> Result:
        store, margin = self.store, self.options.margin
        sweep = self.open_sweep(search_id or self.key, self.options.force and not search_id)
        with ending(store, sweep), sweeps.tidied_on_failure(store, sweep):
            write_record(store, sweep, Record(metrics=self.preparation))
            self.members = sweeps.sound_trials(store, sweep, keep_failed=bool(search_id))
            logged = self.obtain(self.trials)
            result = result_of(store, logged, sweep, margin=margin)
            stored = {one.id: self.planned[one.id] for one in logged if one.has_model}
            if blended := self.obtain(blends(result.verdict, stored)):
                result = result_of(store, logged + blended, sweep, margin=margin)
            n_reused, keys = len(self.reused), {trial.key for trial in result.trials}
            sweeps.release(store, sweep, (self.members[key] for key in self.members.keys() - keys))
            result = self._with_final(result)
            result.keep_with_sweep()
        return replace(result, n_reused=n_reused)

    def obtain(self, trials: Sequence[Trial]) -> list[LoggedTrial]:
        """In a sweep, a trial that exists with the same settings, data and code is reused."""
        found = {one.key: self.members[one.key] for one in trials if one.key in self.members}
        if self.sweep and not self.options.force:
            wanted = {one.key: one.source.version for one in trials if one.key not in found}
            found |= sweeps.adopt(self.store, self.sweep, wanted)
        self.reused.update(found)
        found |= self._train([one for one in trials if one.key not in found])
        self.planned |= {found[one.key].id: one for one in trials}
        return [found[one.key] for one in trials]

    def _with_final(self, result: Result) -> Result:
        chosen = result.chosen
        if not (self.options.refit and chosen and chosen.has_model):
            return result
        scores = {k: v for k, v in chosen.metrics.items() if k.startswith(("val_", "test_"))}
        origin = Origin(chosen.archive(), chosen.id, scores)
        (final,) = self.obtain([self.planned[chosen.id].final(chosen.final_config(), origin)])
        return result.with_final(final)

    def _train(self, trials: list[Trial]) -> dict[str, LoggedTrial]:
        def show_progress() -> None:
            bar.set_postfix_str(self.workers.progress, refresh=False)
            bar.update(len(logged) - bar.n)

        is_first = not any(trial.origin or trial.config.members for trial in trials)
        keeps_fits = is_first and keeps_fits_for_a_blend(self.trials)
        work = Job(trials, self.request.root, self.folder, self.options.cache_gb, keeps_fits)
        work = replace(work, refits=is_first and self.options.refit and not self.sweep)
        folds, n_workers = self.plan.folds if is_first else [], self.workers.n_workers
        logged: dict[str, LoggedTrial] = {}
        label = "trials" if is_first or not trials else trials[0].name
        with progress_bar(label, "trial", len(trials)) as bar:
            for trial, result in dispatch(work, folds, n_workers, self.launch, show_progress):
                evaluation = (
                    self._with_preparation(result) if is_first and not self.sweep else result
                )
                logged[trial.key] = log_trial(
                    self.store, self.experiment_id, trial, evaluation, self.sweep
                )
                show_progress()
        return logged

    def _with_preparation(self, evaluation: Evaluation) -> Evaluation:
        """A lone trial has no sweep run to hold the times of checking its data."""
        cached = (stage for stage in evaluation.cached if stage not in self.plan.seconds)
        record = evaluation.record | Record(metrics=self.preparation)
        return replace(evaluation, record=record, cached=tuple(cached))
