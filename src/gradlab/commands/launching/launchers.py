"""Makes a way to launch a grid's jobs from each of Hydra's launchers."""

import logging
import threading
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import joblib
import msgspec
from hydra.plugins.launcher import Launcher

from gradlab.config.overrides import quoted
from gradlab.running import cache
from gradlab.running.dispatch import Launch
from gradlab.running.jobs import Job, run_job
from gradlab.running.request import Request
from gradlab.running.worker import enter
from gradlab.running.workers import ProcessDied

if TYPE_CHECKING:  # submitit is optional
    from gradlab.commands.launching.queueing import Queue


@contextmanager
def launching(request: Request, launcher: Any) -> Iterator[tuple[Request, Launch | None]]:
    """The request, shared out among as many workers as the launcher has, and its launch."""
    match type(launcher).__name__:
        case "NoneType":
            yield request, None
        case "JoblibLauncher":
            # It means this machine's cores. gradlab's own workers share those out between them,
            # and outlive each other, where one crash ends all of joblib's.
            n_jobs = launcher.joblib["n_jobs"]
            n_workers = None if n_jobs == -1 else joblib.effective_n_jobs(n_jobs)
            yield _with_workers(request, n_workers), None
        case "SlurmLauncher" | "LocalLauncher" as name:
            from gradlab.commands.launching.queueing import Queue
            from gradlab.commands.launching.schedulers import Local, Slurm

            scheduler = (Slurm if name == "SlurmLauncher" else Local)(launcher.params)
            logs = str(scheduler.folder).partition("%")[0]
            logging.getLogger(__name__).info(f"Jobs write their logs under {logs}")
            with Queue(scheduler) as queue:
                yield _with_workers(request, scheduler.n_slots), partial(_queued, queue, request)
        case _:
            yield request, partial(_through, launcher)


def _with_workers(request: Request, n_workers: int | None) -> Request:
    options = msgspec.structs.replace(request.options, workers=request.options.workers or n_workers)
    return replace(request, options=options)


def _label(request: Request, job: Job) -> str:
    words = f"{request.sweep_name} {job.trials[0].config.model.name}".replace("×", " ").split()
    return "-".join(words)


def _queued(queue: "Queue", request: Request, jobs: Sequence[Job]) -> list[Future[None]]:
    futures: list[Future[None]] = [Future() for _ in jobs]
    for job, future in zip(jobs, futures, strict=True):
        if job.only_fold is None:
            queue.add(_saved(job), _label(request, job), future)
        else:  # the trials' own job makes the fold, rather than hold its cores and wait for it
            future.set_result(None)
    return futures


def _through(launcher: Launcher, jobs: Sequence[Job]) -> list[Future[None]]:
    """Any other launcher runs the command's task, with `job` naming a saved job."""

    def wait_for_all() -> None:
        try:
            overrides = [[f"+job={quoted(str(_saved(job)))}"] for job in jobs]
            for future, result in zip(futures, launcher.launch(overrides, 0), strict=True):
                future.set_result(result.return_value)  # or raises what stopped the job
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            for future in futures:
                if not future.done():
                    future.set_exception(ProcessDied(f"The launcher gave up: {cause}"))

    futures: list[Future[None]] = [Future() for _ in jobs]
    threading.Thread(target=wait_for_all, daemon=True).start()
    return futures


def _saved(job: Job) -> Path:
    file = job.folder / f"job-{uuid.uuid4().hex}"
    cache.save(partial(_run_in_root, job), file)
    return file


def _run_in_root(job: Job) -> None:
    enter(job.root)
    run_job(job)
