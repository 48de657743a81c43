"""Which of a sweep's trials to blend."""

from collections.abc import Mapping, Sequence

from gradlab.config.objective import Objective
from gradlab.config.schema import Config, MemberSpec
from gradlab.config.trial import Trial
from gradlab.provenance import digest
from gradlab.reports.verdict import Verdict
from gradlab.verdict.candidates import REPLICATE_KEYS

# A kept fit holds a prediction of every row. Past this many bytes of data times trials, that
# would crowd the disk, and the blend fits its few members again.
_MOST_KEPT = 20e9


def keeps_fits_for_a_blend(trials: Sequence[Trial]) -> bool:
    models = {trial.config.model.name for trial in trials if _can_join(trial.config)}
    return len(models) > 1 and sum(trial.source.size for trial in trials) < _MOST_KEPT


def blends(verdict: Verdict, trials: Mapping[str, Trial]) -> list[Trial]:
    """The best setting of each model, on the leader's data; one blend for each of its seeds.

    `trials` has those with a stored model, by run id.
    """
    entries = [entry for entry in verdict.best_first() if entry.row_set == 1]
    ranked = [trials[run] for entry in entries for run in entry.run_ids if run in trials]
    ranked = [trial for trial in ranked if _can_join(trial.config)]
    found = []
    for first in (trial for trial in ranked if _setting(trial) == _setting(ranked[0])):
        best: dict[str, Trial] = {}
        for trial in ranked:
            if trial.config.blending([]) == first.config.blending([]):  # the same but for the model
                best.setdefault(trial.config.model.name, trial)
        if len(best) > 1:
            found.append(_blend(first, [best[name] for name in sorted(best)]))
    return found


def _can_join(config: Config) -> bool:
    """Under a deviance, only models that never predict below zero."""
    measured = Objective(config.objective).metric.loss
    stays_in_range = not measured or measured.link == config.model.loss.link
    return stays_in_range and config.model.name != "mean"


def _setting(trial: Trial) -> dict[str, str]:
    return {key: value for key, value in trial.swept.items() if key not in REPLICATE_KEYS}


def _blend(first: Trial, members: list[Trial]) -> Trial:
    specs = [
        MemberSpec(model=m.config.model, preprocessing=m.config.preprocessing) for m in members
    ]
    shared = {
        key: value
        for key, value in first.swept.items()
        if key.partition(".")[0] not in ("model", "preprocessing")
    }
    key = digest([member.key for member in members])
    config = first.config.blending(specs)
    return Trial({"model": "blend"} | shared, config, first.source, key, key, key)
