"""Sends jobs through a launcher of Hydra's, and runs them at its other end."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path

from hydra.plugins.launcher import Launcher

from gradlab.config.overrides import quoted
from gradlab.running import cache
from gradlab.running.dispatch import Launch
from gradlab.running.jobs import Job, run_job
from gradlab.running.worker import enter
from gradlab.running.workers import ProcessDied


def through(launcher: Launcher) -> Launch:
    def launch(jobs: Sequence[Job]) -> list[Future[None]]:
        futures: list[Future[None]] = [Future() for _ in jobs]
        threading.Thread(target=wait_for, args=(jobs, futures), daemon=True).start()
        return futures

    def wait_for(jobs: Sequence[Job], futures: list[Future[None]]) -> None:
        try:
            overrides = [[f"+job={quoted(str(_saved(job)))}"] for job in jobs]
            for future, result in zip(futures, launcher.launch(overrides, 0), strict=True):
                future.set_result(result.return_value)  # or raises what stopped the job
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            for future in futures:
                if not future.done():
                    future.set_exception(ProcessDied(f"The launcher gave up: {cause}"))

    return launch


def _saved(job: Job) -> Path:
    file = job.folder / f"job-{job.trials[0].key}"
    cache.save(job, file)
    return file


def run_launched_job(file: Path) -> None:
    job = cache.load(file)
    enter(job.root)
    run_job(job)
