"""Cross-validation: the rows that score a fold have no say in how long it trains.

A model that stops early first finds its number of steps on a split of the fold's training rows,
and is then fitted again on all of them.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from gradlab.config.schema import ModelSpec
from gradlab.data.table import Table
from gradlab.histories import record_history
from gradlab.models.contract import History
from gradlab.stages.split import BySplit, Folds, Split
from gradlab.stages.train.fit import Fit, Lesson, stops_early

# Fits models on some rows, and predicts the named splits of those.
FitModels = Callable[[BySplit, Sequence[ModelSpec], Sequence[str]], Iterator[Fit]]


def fit_fold(
    fit_models: FitModels, table: Table, folds: Folds, fold: int, models: Sequence[ModelSpec]
) -> list[Fit]:
    """For each model, its predictions of the fold, with the history that chose its steps."""
    rows = folds.rows(table, fold)
    probes: dict[int, Fit] = {}
    if stopping := [at for at, model in enumerate(models) if stops_early(model)]:
        found = fit_models(folds.stopping_rows(table, fold), [models[at] for at in stopping], [])
        probes = dict(zip(stopping, found, strict=True))

    def settings(at: int) -> ModelSpec:
        return (
            probes[at].lessons[0].applied_to(len(rows["train"])).model
            if at in probes
            else models[at]
        )

    sound = [at for at in range(len(models)) if at not in probes or not probes[at].divergence]
    scored = fit_models(rows, [settings(at) for at in sound], ["val"]) if sound else []
    fits = dict(probes)
    for at, fit in zip(sound, scored, strict=True):
        if at in probes and not fit.divergence:
            probes[at].record.metrics["train_seconds"] += fit.record.metrics["train_seconds"]
            fit = replace(probes[at], predictions=fit.predictions)
        fits[at] = fit
    # No model is kept of a fold.
    return [replace(fits[at], members=[]) for at in range(len(models))]


def fit_all_folds(
    fit_models: FitModels, split: Split, by_fold: Sequence[Sequence[Fit]]
) -> Iterator[Fit]:
    """Each model fitted on all but the test rows, with its folds' predictions and curves."""
    by_model = list(zip(*by_fold, strict=True))
    divergences = [next((fit for fit in fits if fit.divergence), None) for fits in by_model]
    sound = [fits for fits, diverged in zip(by_model, divergences, strict=True) if not diverged]
    rows = {name: at for name, at in split.rows.items() if name != "val"}
    models = [_mean_lesson(fits).applied_to(len(rows["train"])).model for fits in sound]
    wholes = fit_models(rows, models, list(rows))
    for fits, diverged in zip(by_model, divergences, strict=True):
        whole = diverged or next(wholes)
        yield whole if whole.divergence else _joined(whole, fits, split)


def _mean_lesson(fits: Sequence[Fit]) -> Lesson:
    lessons = [fit.lessons[0] for fit in fits]
    best_step = float(np.mean([lesson.best_step or 0 for lesson in lessons]))
    return Lesson(lessons[0].spec, best_step, float(np.mean([one.n_rows for one in lessons])))


def _joined(whole: Fit, fits: Sequence[Fit], split: Split) -> Fit:
    assert split.folds is not None
    numbers, lesson = list(split.folds.labels), _mean_lesson(fits)
    out_of_fold = np.empty(len(split.rows["val"]))
    for number, fit in zip(numbers, fits, strict=True):
        out_of_fold[split.folds.fold_of_row[split.rows["val"]] == number] = fit.predictions["val"]

    histories = [fit.history for fit in fits]
    history = History(
        Counter(one.outcome for one in histories).most_common(1)[0][0],
        {
            name: _mean_curve([one.curves[name] for one in histories])
            for name in histories[0].curves
        },
        round(lesson.best_step or 0),
        whole.history.diagnostics,
    )
    record = whole.record | record_history(history, dict(zip(numbers, histories, strict=True)))
    record.metrics["train_seconds"] += sum(fit.record.metrics["train_seconds"] for fit in fits)
    if "cost" in record.metrics:
        record.metrics["cost"] += sum(fit.record.metrics["cost"] for fit in fits)
    predictions = whole.predictions | {"val": out_of_fold}
    return Fit(whole.members, [lesson], history, whole.step_name, record, "", predictions)


def _mean_curve(curves: Sequence[np.ndarray]) -> np.ndarray:
    """A fold that has stopped counts with its last value."""
    longest = max(map(len, curves))
    return np.mean([np.pad(curve, (0, longest - len(curve)), "edge") for curve in curves], axis=0)
