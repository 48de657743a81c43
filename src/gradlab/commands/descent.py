"""`gradlab descent`: what the learning rate does to gradient descent."""

from pathlib import Path

import msgspec
import numpy as np

from gradlab.commands.entry import run_command
from gradlab.commands.terminal import show
from gradlab.config.commands import Descent
from gradlab.config.typed import flatten
from gradlab.data.formats.spreadsheet import csv_text
from gradlab.histories import thinned_steps
from gradlab.models.parabola import descend, parabola
from gradlab.record import Record
from gradlab.reports.parabola import parabola_figure
from gradlab.tracking import tags
from gradlab.tracking.runs import ending, start_run, write_record
from gradlab.tracking.store import open_store
from gradlab.tracking.views import how_to_open


def main() -> None:
    run_command("descent", Descent, _log_study)


def _log_study(settings: Descent) -> None:
    record, store = _study(settings), open_store(Path())
    experiment_id = store.experiment_id(settings.mlflow_experiment)
    run = start_run(store, experiment_id, "descent on a parabola", {tags.ROLE: "study"})
    with ending(store, run):
        write_record(store, run, record)
    show(*record.notes, "", how_to_open(store, run))


def _study(settings: Descent) -> Record:
    paths = {
        rate: descend(rate, settings.start, settings.max_steps, settings.min_step)
        for rate in settings.learning_rates
    }
    record = Record(params=flatten(msgspec.to_builtins(settings)))
    for rate, path in paths.items():
        n_steps, last = len(path) - 1, path[-1]
        steps = thinned_steps(n_steps, int(np.argmin(parabola(path))))
        record.metrics[f"steps/rate {rate:g}"] = n_steps
        record.histories[f"x/rate {rate:g}"] = steps, path[steps]
        settled = n_steps < settings.max_steps and parabola(last) <= parabola(path[0])
        ending = "settled" if settled else "not settled"
        record.notes.append(f"Rate {rate:g}: {ending} after {n_steps} steps, at x = {last:.5g}")
    rows = ((rate, step, x, parabola(x)) for rate in paths for step, x in enumerate(paths[rate]))
    record.files["paths.csv"] = csv_text([("learning_rate", "step", "x", "J"), *rows]).encode()
    record.files["descent.png"] = parabola_figure(paths, parabola)
    return record
