"""Checks a request's points and data, and names each trial by all that decides its result.

This runs in a worker, as it needs the estimators.
"""

from collections.abc import Collection
from dataclasses import dataclass

from msgspec.structs import replace

from gradlab.config.estimators import estimator_class, parameter_names, targets_within
from gradlab.config.objective import loss_of
from gradlab.config.parse import MODEL_IDENTITY, parse_config
from gradlab.config.schema import Config
from gradlab.config.trial import Trial
from gradlab.data.sources import Source
from gradlab.errors import UserError, suggestion
from gradlab.provenance import code_version, digest, own_code_version, package_versions
from gradlab.running.cache import Cache
from gradlab.running.request import Point, Request
from gradlab.running.source import locate
from gradlab.running.workers import Tell

# Trials that differ only in these are prefixes of one fit, and always stay in one job.
STOPPING = frozenset({"n_trees", "n_iterations", "patience", "tol"})


@dataclass(frozen=True)
class TrialPlan:
    trials: list[Trial]
    folds: list[int]  # those of the first trial that can run, if it is cross-validated
    seconds: dict[str, float]  # of each stage that ran to check the data


def plan(request: Request, _: Tell) -> TrialPlan:
    points = _without_inapplicable(request.points) if request.sweep_name else request.points
    models = (settings["model"] for _, settings in points)
    rivals = list({loss_of(model): model for model in models}.values())
    configs = [(swept, parse_config(settings, rivals)) for swept, settings in points]
    datasets = {digest(config.dataset): config.dataset for _, config in configs}
    sources = {key: locate(dataset) for key, dataset in datasets.items()}
    trials: dict[str, Trial] = {}
    for swept, config in configs:
        trial = _plan_trial(swept, config, sources[digest(config.dataset)])
        trials.setdefault(trial.key, trial)  # a key that a model lacks repeats a trial
    return _with_checked_data(list(trials.values()), request.options.cache_gb)


def _plan_trial(swept: dict[str, str], config: Config, source: Source) -> Trial:
    code = (
        code_version(),
        [*map(own_code_version, targets_within(config.model))],
        package_versions(),
    )
    free: frozenset[str] = getattr(estimator_class(config.model.target), "free_params", frozenset())

    def key_without(ignored: Collection[str]) -> str:
        params = sorted(item for item in config.model.params.items() if item[0] not in ignored)
        model = replace(config.model, params=dict(params))
        return digest(replace(config, model=model), source.version, code)

    keys = key_without(()), key_without(free), key_without(free & STOPPING)
    return Trial(swept, config, source, *keys)


def _without_inapplicable(points: list[Point]) -> list[Point]:
    """A `model.*` key applies to the models that have it, and one of them must."""
    targets = {settings["model"].get("_target_", "") for _, settings in points}
    taken = {target: {*parameter_names(target), *MODEL_IDENTITY} for target in targets}
    known = set().union(*taken.values())
    for swept, settings in points:
        model = settings["model"]
        for key in set(model) - taken[model["_target_"]]:
            if key not in known:
                hint = suggestion(key, sorted(known - set(MODEL_IDENTITY)))
                raise UserError(f"No model in this sweep has the setting 'model.{key}'. {hint}")
            del model[key]
            swept.pop(f"model.{key}", None)
    return points


def _with_checked_data(trials: list[Trial], cache_gb: float) -> TrialPlan:
    """Refuses an unknown column, or data that no trial can use, before anything is logged."""
    from gradlab.data.plan import Plan
    from gradlab.pipeline import Pipeline

    for trial in {
        digest(one.source.spec, one.config.split.columns): one for one in trials
    }.values():
        Plan(trial.source.spec, trial.config.split.columns)
    errors: dict[str, UserError] = {}
    for trial in trials:
        cache = Cache(trial.source, cache_gb)
        pipeline = Pipeline(cache.step, trial.source.spec, trial.config, lambda *_: None)
        if (key := digest(pipeline.split.key, trial.config.model.loss.name)) in errors:
            continue
        try:
            folds = pipeline.split.value.folds
            pipeline.check()
        except UserError as error:
            errors[key] = error
        else:
            seconds = {stage: cache.seconds()[stage] for stage in cache.computed()}
            return TrialPlan(trials, list(folds.labels) if folds else [], seconds)
    raise next(iter(errors.values()))
