"""Sweeps of the real estimators on drawn tables, through the real stages but with no store."""

import io
import json
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import yaml
from sklearn.datasets import make_friedman1

from gradlab.config.parse import parse_config
from gradlab.data.table import Table
from gradlab.paths import CONF
from gradlab.pipeline import Pipeline
from gradlab.record import Record
from gradlab.stages.clean import clean
from gradlab.stages.evaluate.scoring import Scoring
from gradlab.stages.ingest import ingest
from gradlab.verdict.candidates import TrialResult
from gradlab.verdict.judging import judge
from gradlab.verdict.resampling import ErrorSums

FRESH_ROWS = 20_000
SPLITS = {
    "auto": {"name": "auto"},
    "kfold": {"name": "kfold", "folds": 5},
    "random": {"name": "random", "val": 0.15},
    "group": {"name": "group", "val": 0.15, "column": "site"},
    "time": {"name": "time", "val": 0.15, "column": "day"},
    "backtest": {"name": "time", "folds": 4, "column": "day"},
}


def linear(n_rows, seed):
    """The rows, and their targets without noise."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 8))
    truth = X @ np.linspace(-1, 1, 8)
    return _frame(X, truth + random.normal(0, 2, n_rows)), truth, 2


def friedman(n_rows, seed):
    X, truth = make_friedman1(n_rows, random_state=seed)
    return _frame(X, truth + np.random.default_rng(seed).normal(size=n_rows)), truth, 1


def _frame(X, y):
    rows = np.arange(len(y))
    return pd.DataFrame(X).add_prefix("x").assign(y=y, site=rows // 4, day=rows)


@cache
def _yaml(group, name):
    settings = yaml.safe_load((CONF / group / f"{name}.yaml").read_text(encoding="utf-8"))
    return {key: value for key, value in settings.items() if key != "defaults"}


def _config(model, changes, split, seed):
    is_linear = model in ("normal_equation", "batch_gd", "sgd")
    return parse_config(
        {
            "dataset": {"name": "drawn"},
            "preprocessing": _yaml("preprocessing", "standard" if is_linear else "native"),
            "split": SPLITS[split] | {"test": 0.15},
            "model": _yaml("model", model) | changes,
            "seed": seed,
            "objective": "auto",
            "accuracy_tolerance": 0.15,
        }
    )


def sweep(draw, n_rows, seed, split, models):
    """The verdict on the models, and each one's RMSE on fresh rows."""
    frame, *_ = draw(n_rows, seed)
    fresh, truth, noise = draw(FRESH_ROWS, 10**6)
    features = [name for name in frame if name.startswith("x")]
    table = Table(frame, "y", features, None, None, None, Record())

    def step(stage, *inputs, **_):
        value = (
            table if stage in (ingest, clean) else stage(*(getattr(i, "value", i) for i in inputs))
        )
        return SimpleNamespace(value=value, part=lambda name: step(getattr, value, name))

    trials, fresh_errors = [], {}
    for name, changes in models.items():
        config = _config(name, changes, split, seed)
        pipeline = Pipeline(step, config.dataset, config, lambda *_: None)
        dealt = pipeline.split.value
        folds = dealt.folds.labels if dealt.folds else ()
        (fit,) = pipeline.fit([config.model], [pipeline.fit_fold(k, [config.model]) for k in folds])
        scoring, targets = Scoring(table, config), {"val": table.targets(dealt.rows["val"])}
        record = fit.record | scoring.of_fit(dealt, targets, fit.predictions)
        sums = np.load(io.BytesIO(record.files["validation_errors.npz"]))
        trials.append(
            TrialResult(
                *(name, name, {}, name, fit.history.outcome, "", record.metrics, record.histories),
                errors=ErrorSums.from_arrays(dict(sums)),
                folds=json.loads(record.files.get("folds.json", "{}")),
            )
        )
        misses = fit.members[0].predict(fresh[features]) - truth
        fresh_errors[name] = np.sqrt(np.mean(misses**2) + noise**2)
    return judge(trials, "val_rmse"), fresh_errors


def is_false(verdict, fresh_errors):
    """Whether a model that is at least as good as the leader on fresh rows is called worse."""
    leader = fresh_errors[verdict.leader_run_id]
    return any(e.standing == "worse" and fresh_errors[e.model] <= leader for e in verdict.entries)


def regret(verdict, fresh_errors):
    """How far the recommendation is behind the leader on fresh rows, as a share."""
    return fresh_errors[verdict.recommended_run_id] / fresh_errors[verdict.leader_run_id] - 1
