"""The parabola study: what the learning rate does to gradient descent."""

import msgspec
import numpy as np

from gradlab.config.commands import Descent
from gradlab.config.typed import flatten
from gradlab.data.formats.spreadsheet import csv_text
from gradlab.models.parabola import descend, parabola
from gradlab.record import Record
from gradlab.reports.parabola import parabola_figure
from gradlab.stages.histories import thinned_steps


def descent_study(settings: Descent) -> Record:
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
