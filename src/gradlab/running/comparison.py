"""The verdict on trials that are already logged."""

from contextlib import suppress
from pathlib import Path

from gradlab.config.commands import Compare
from gradlab.errors import UserError
from gradlab.running.result import Result, result_of
from gradlab.tracking import tags
from gradlab.tracking.lookup import best_run_id, find_sweep, find_trial, origin_of, trials_of
from gradlab.tracking.store import open_store
from gradlab.verdict.ranking import MARGIN


def compare(request: Compare, root: Path) -> Result:
    store = open_store(root)
    if request.runs:
        sweeps = []
        named = (origin_of(find_trial(store, run)) for run in request.runs)
        found = {trial.id: trial for trial in named}
    else:
        sweeps = [find_sweep(store, each.strip()) for each in request.sweep.split(",")]
        # A trial that two sweeps have in common counts once.
        found = {one.key: one for each in sweeps for one in trials_of(store, each) if one.is_whole}
    if not found:
        raise UserError("That sweep has no trials. Run its command again to resume it.")

    margin = request.margin
    if margin is None:
        margin = float(sweeps[0].data.tags.get(tags.MARGIN, MARGIN)) if sweeps else MARGIN
    finished = [sweep for sweep in sweeps if tags.N_TRIALS in sweep.data.tags]
    sweep = finished[0] if finished and len(sweeps) == 1 else None
    result = result_of(store, [*found.values()], sweep, request.objective, request.level, margin)
    if len(finished) < len(sweeps):
        result.notes.append("This sweep has not finished, so some of its trials are missing.")

    recommended = result.verdict.recommended_run_id
    with suppress(UserError):  # the final model may have been deleted
        if sweep and sweep.data.tags[tags.RECOMMENDED] == recommended:
            result = result.with_final(find_trial(store, sweep.data.tags.get(tags.FINAL, "")))
    usable, best = result.final.id if result.final else recommended, None
    with suppress(UserError):
        best = best_run_id(store)  # which comparing never changes
    if usable not in (None, best):
        result.verdict.reasons.append(f"To use this recommendation, set run={usable:.8}.")
    return result
