"""The stages, wired in order: ingest, clean, split and transform, train, evaluate."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from gradlab.config.schema import Config, ModelSpec
from gradlab.data.spec import DatasetSpec
from gradlab.models.contract import OnProgress
from gradlab.record import Evaluation
from gradlab.serving.model import Calibration
from gradlab.stages.clean import clean
from gradlab.stages.evaluate import evaluate
from gradlab.stages.evaluate.scoring import Scoring
from gradlab.stages.ingest import ingest
from gradlab.stages.split import BySplit, split
from gradlab.stages.train import summarise, summary_settings, train
from gradlab.stages.train.blend import blend
from gradlab.stages.train.fit import Fit
from gradlab.stages.train.folds import fit_all_folds, fit_fold
from gradlab.stages.transform import transform


class Pipeline:
    """For trials that differ only in settings which one fit can serve together.

    `step(stage, *inputs)` stands for a stage's value, which is computed only when it is needed
    and not in the cache.
    """

    def __init__(
        self, step: Callable[..., Any], dataset: DatasetSpec, config: Config, progress: OnProgress
    ) -> None:
        self.step, self.config, self.progress = step, config, progress
        raw = step(ingest, dataset, config.split.columns, keep=False)  # `clean` keeps what is used
        self.table = step(clean, raw, dataset)
        self.split = step(split, self.table, config.split, dataset.outliers, config.seed)

    def check(self) -> None:
        Scoring(self.table.value, self.config).check_target()

    def fit_fold(self, fold: int, models: Sequence[ModelSpec]) -> list[Fit]:
        return fit_fold(self._fit_part, self.table.value, self.split.value.folds, fold, models)

    def fit(self, models: Sequence[ModelSpec], by_fold: Sequence[list[Fit]]) -> Iterator[Fit]:
        if by_fold:
            return fit_all_folds(self._fit_part, self.split.value, by_fold)
        config, step, rows = self.config, self.step, self.split.part("rows")
        features = step(
            transform, self.table, rows, config.preprocessing, config.dataset.log_target
        )
        summary = step(summarise, features, summary_settings(models[0]))
        return train(features.value, summary.value, models, list(rows.value), False, self.progress)

    def blend(self, fits: Sequence[Fit]) -> Fit:
        return blend(self.table.value, self.split.value, fits, self.config)

    def evaluate(
        self, fits: Iterable[Fit], configs: Sequence[Config], inherited: Calibration | None
    ) -> Iterator[Evaluation]:
        return evaluate(self.table.value, self.split.value, fits, configs, inherited)

    def _fit_part(
        self, rows: BySplit, models: Sequence[ModelSpec], predicted: Sequence[str]
    ) -> Iterator[Fit]:
        """On some rows of a cross-validation, whose many small steps are not worth caching."""
        config = self.config
        features = transform(
            self.table.value, rows, config.preprocessing, config.dataset.log_target
        )
        summary = summarise(features, summary_settings(models[0]))
        yield from train(features, summary, models, predicted, True, self.progress)
