"""The stages, wired in order: ingest, clean, split and transform, train, evaluate."""

from collections.abc import Callable, Sequence
from typing import Any

from gradlab.config.schema import Config
from gradlab.data.spec import DatasetSpec
from gradlab.models.contract import OnProgress
from gradlab.stages.clean import clean
from gradlab.stages.evaluate import evaluate
from gradlab.stages.ingest import ingest
from gradlab.stages.split import split
from gradlab.stages.train import summarise, summary_settings, train
from gradlab.stages.transform import transform

# `step(stage, *inputs)` stands for the stage's value, which is computed only when it is needed
# and not in the cache.
MakeStep = Callable[..., Any]


def prepare(step: MakeStep, dataset: DatasetSpec, config: Config) -> tuple[Any, Any]:
    raw = step(ingest, dataset, config.split.columns, keep=False)  # `clean` keeps all that is used
    table = step(clean, raw, dataset)
    return table, step(split, table, config.split, dataset.outliers, config.seed)


def stages(
    step: MakeStep, dataset: DatasetSpec, trials: Sequence[Config], on_progress: OnProgress
) -> Any:
    """The trials differ only in settings that one fit can serve together; often there is one."""
    config, models = trials[0], [trial.model for trial in trials]
    table, rows = prepare(step, dataset, config)
    features = step(transform, table, rows, config.preprocessing, dataset.log_target)
    summary = step(summarise, features, summary_settings(config.model))
    fits = step(train, features, summary, models, on_progress, keep=False)
    return step(evaluate, table, rows, features, fits, config, keep=False)
