"""Ingest, clean, split and transform, train, evaluate.

python pipelines/train.py model=sgd
python pipelines/train.py -m model.max_depth=2,4,6
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from gradlab.sweeps.task import run_training

if TYPE_CHECKING:
    from gradlab.config.schema import Config
    from gradlab.stages.cache import Cache, Step
    from gradlab.stages.evaluate import Evaluation
    from gradlab.stages.source import Source


def stages(
    source: "Source", trials: Sequence["Config"], cache: "Cache"
) -> "Step[Iterator[Evaluation]]":
    """The trials differ only in settings that one fit can serve together; often there is one."""
    # Imported here, so that --help and a mistyped setting answer at once.
    from gradlab.stages.clean import clean
    from gradlab.stages.evaluate import evaluate
    from gradlab.stages.ingest import ingest
    from gradlab.stages.split import split
    from gradlab.stages.train import summarise, summary_settings, train
    from gradlab.stages.transform import transform

    config, dataset, step = trials[0], source.spec, cache.step

    raw = step(ingest, dataset, config.split.columns, keep=False)  # `clean` keeps all that is used
    table = step(clean, raw, dataset)
    rows = step(split, table, config.split, dataset.outliers, config.seed)
    features = step(transform, table, rows, config.preprocessing, dataset.log_target)
    summary = step(summarise, features, summary_settings(config.model))
    fits = step(train, features, summary, [trial.model for trial in trials], keep=False)
    return step(evaluate, table, rows, features, fits, config, keep=False)


if __name__ == "__main__":
    run_training(stages)
