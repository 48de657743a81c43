"""Checks a request's points and data, and names each trial by all that decides its result.

This runs in a worker, as it needs the estimators.
"""

from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from gradlab.config.estimators import estimator_class, parameter_names, targets_within
from gradlab.config.parse import MODEL_IDENTITY, parse_config
from gradlab.config.schema import Config
from gradlab.config.trial import Trial
from gradlab.data.sources import Source
from gradlab.errors import UserError, suggestion
from gradlab.provenance import code_version, digest, own_code_version, package_versions
from gradlab.running.cache import Cache
from gradlab.running.grid import Point, Request
from gradlab.running.source import locate
from gradlab.running.workers import Tell

# Trials that differ only in these are prefixes of one fit, and always stay in one job.
STOPPING = frozenset({"n_trees", "n_iterations", "patience", "tol"})


def plan(request: Request, _: Tell) -> tuple[list[Trial], dict[str, float]]:
    """The trials, and the seconds of each stage that ran to check their data."""
    points = _without_inapplicable(request.points) if request.sweep_name else request.points
    configs = [(swept, parse_config(each)) for point in points for swept, each in _folds(point)]
    datasets = {digest(config.dataset): config.dataset for _, config in configs}
    sources = {key: locate(dataset) for key, dataset in datasets.items()}
    trials: dict[str, Trial] = {}
    for swept, config in configs:
        trial = plan_trial(swept, config, sources[digest(config.dataset)])
        trials.setdefault(trial.key, trial)  # a key that a model lacks repeats a trial
    return list(trials.values()), _check_data(list(trials.values()), request.options.cache_gb)


def plan_trial(swept: dict[str, str], config: Config, source: Source) -> Trial:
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


def _folds(point: Point) -> Iterator[Point]:
    """`split=kfold` runs every fold, unless one is named."""
    split = point.settings["split"]
    n_folds = split.get("folds")
    if split.get("fold") is not None or n_folds not in range(2, 101):
        yield point
        return
    for fold in range(n_folds):
        settings = point.settings | {"split": split | {"fold": fold}}
        yield Point(point.swept | {"split.fold": str(fold)}, settings)


def _check_data(trials: Sequence[Trial], cache_gb: float) -> dict[str, float]:
    """Refuses an unknown column, or data that no trial can use, before anything is logged."""
    from gradlab.data.plan import Plan
    from gradlab.pipeline import prepare

    for trial in {
        digest(one.source.spec, one.config.split.columns): one for one in trials
    }.values():
        Plan(trial.source.spec, trial.config.split.columns)
    errors: dict[str, UserError] = {}
    for trial in trials:
        cache = Cache(trial.source, cache_gb)
        _, rows = prepare(cache.step, trial.source.spec, trial.config)
        if rows.key not in errors:
            try:
                rows.take()
                return {name: step.seconds for name, step in cache.steps.items() if not step.reused}
            except UserError as error:
                errors[rows.key] = error
    raise next(iter(errors.values()))
