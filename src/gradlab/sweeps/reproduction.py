"""`gradlab reproduce`: reruns a trial without the cache, and accounts for any difference."""

import math
import re

from gradlab.config.commands import Reproduce
from gradlab.config.parse import parse_config
from gradlab.errors import UserError
from gradlab.provenance import code_version, git_commit, package_versions
from gradlab.record import Record
from gradlab.sweeps.job import Pipeline, results_of
from gradlab.tracking.lookup import find_trial
from gradlab.tracking.store import open_store
from gradlab.tracking.trials import LoggedTrial

_RESULT = re.compile(r"(train|val|test)_(rows|(log_)?(mse|rmse|mae|r2|accuracy))|steps")
_ROUNDING = 1e-9  # another processor may add in another order


def reproduce(request: Reproduce, pipeline: Pipeline) -> str:
    """A sentence that says the metrics match, or a UserError that says why not."""
    trial = find_trial(open_store(), request.run)
    if trial.outcome == "failed":
        raise UserError(f"Run {trial.id[:8]} failed, so it has no metrics to reproduce.")
    settings = trial.settings()
    moved = {"path": request.path, "test_path": request.test_path}
    settings["dataset"] |= {key: path for key, path in moved.items() if path}
    rerun = next(results_of([parse_config(settings)], pipeline, cache_gb=0))

    names = sorted(filter(_RESULT.fullmatch, trial.metrics), reverse=True)
    pairs = {name: (trial.metrics[name], rerun.metrics.get(name, math.nan)) for name in names}
    different = [
        name
        for name, (then, now) in pairs.items()
        if not math.isclose(then, now, rel_tol=_ROUNDING)
    ]
    changes = _changes(trial, rerun)
    if not different:
        matching = f"all {len(names)} metrics match{f', although {changes}' if changes else ''}"
        return f"Reproduced {trial.name} (run {trial.id[:8]}): {matching}."
    shown = trial.params["objective"] if trial.params["objective"] in different else different[0]
    cause = changes or "data, code and packages are the same, so the model is not repeatable"
    raise UserError(
        f"Not reproduced: {len(different)} of {len(names)} metrics differ ({shown} was"
        f" {pairs[shown][0]:.9g} and is now {pairs[shown][1]:.9g}), and {cause}."
    )


def _changes(trial: LoggedTrial, rerun: Record) -> str:
    changes = []
    if trial.tags["gradlab.data"] != rerun.tags["gradlab.data"]:
        changes.append("the data changed")
    if trial.tags["gradlab.code"] != code_version():
        then, now = trial.tags.get("mlflow.source.git.commit"), git_commit()
        commits = f" from commit {then[:8]} to {now[:8]}" if then and now and then != now else ""
        changes.append(f"gradlab's code changed{commits}")
    for package, version in trial.packages().items():
        if (current := package_versions().get(package, "nothing")) != version:
            changes.append(f"{package} changed from {version} to {current}")
    return "; ".join(changes)
