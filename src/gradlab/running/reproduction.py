"""Reruns a trial without the cache, and accounts for any difference."""

import math
from pathlib import Path

from gradlab.config.commands import Reproduce
from gradlab.errors import UserError
from gradlab.provenance import code_version, git_commit, package_versions
from gradlab.running.jobs import rerun
from gradlab.running.workers import Workers
from gradlab.tracking import tags
from gradlab.tracking.lookup import find_trial
from gradlab.tracking.store import open_store
from gradlab.tracking.trials import LoggedTrial

_ROUNDING = 1e-9  # another processor may add in another order


def reproduce(request: Reproduce, root: Path) -> str:
    """A sentence that says the metrics match, or a UserError that says why not."""
    trial = find_trial(open_store(root), request.run)
    if trial.outcome == "failed":
        raise UserError(f"Run {trial.id[:8]} failed, so it has no metrics to reproduce.")
    settings = trial.settings()
    moved = {"path": request.path, "test_path": request.test_path}
    settings["dataset"] |= {key: path for key, path in moved.items() if path}
    with Workers(root.resolve()) as workers:
        metrics, data_version = workers.submit(rerun, [settings])[0].result()

    names = sorted(filter(_is_result, trial.metrics), reverse=True)
    if trial.origin_id:  # a final model has these from its trial's calibration
        names = [name for name in names if "_expected_" not in name and "_interval_" not in name]
    pairs = {name: (trial.metrics[name], metrics.get(name, math.nan)) for name in names}
    different = [
        name
        for name, (then, now) in pairs.items()
        if not math.isclose(then, now, rel_tol=_ROUNDING)
    ]
    changes = _changes(trial, data_version)
    if not different:
        matching = f"all {len(names)} metrics match{f', although {changes}' if changes else ''}"
        return f"Reproduced {trial.name} (run {trial.id[:8]}): {matching}."
    shown = trial.params["objective"] if trial.params["objective"] in different else different[0]
    cause = changes or "data, code and packages are the same, so the model is not repeatable"
    raise UserError(
        f"Not reproduced: {len(different)} of {len(names)} metrics differ ({shown} was"
        f" {pairs[shown][0]:.9g} and is now {pairs[shown][1]:.9g}), and {cause}."
    )


def _is_result(name: str) -> bool:
    is_of_a_split = name.startswith(("train_", "val_", "test_"))
    return name == "steps" or (is_of_a_split and not name.endswith(("_seconds", "_loss")))


def _changes(trial: LoggedTrial, data_version: str) -> str:
    changes = []
    if trial.tags[tags.DATA] != data_version:
        changes.append("the data changed")
    if trial.tags[tags.CODE] != code_version():
        then, now = trial.tags.get(tags.COMMIT), git_commit()
        commits = f" from commit {then[:8]} to {now[:8]}" if then and now and then != now else ""
        changes.append(f"gradlab's code changed{commits}")
    for package, version in trial.packages().items():
        if (current := package_versions().get(package, version)) != version:
            changes.append(f"{package} changed from {version} to {current}")
    return "; ".join(changes)
