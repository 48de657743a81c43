"""`gradlab compare`: the verdict on trials that are already logged."""

from collections.abc import Sequence
from pathlib import Path

from gradlab.config.commands import Compare
from gradlab.config.objective import Objective
from gradlab.errors import UserError
from gradlab.reports.leaderboard import verdict_text
from gradlab.sweeps.conclusion import (
    common_objective,
    notes_of,
    report_files,
    swept_settings,
    verdict_on,
    where_to_look,
    with_notes,
)
from gradlab.tracking.lookup import find_sweep, find_trial, latest_sweep, trials_of
from gradlab.tracking.store import Store, open_store
from gradlab.tracking.trials import LoggedTrial


def compare(request: Compare) -> None:
    store = open_store()
    if request.runs:
        sweep = None
        found = (find_trial(store, reference) for reference in request.runs)
        trials = list({trial.id: trial for trial in found}.values())
        settings = _differences(trials)
    else:
        sweep = find_sweep(store, request.sweep)
        trials = [trial for trial in trials_of(store, sweep.info.run_id) if trial.is_whole]
        settings = swept_settings(trials)
    if not trials:
        raise UserError("That sweep has no trials. Run its command again to resume it.")

    verdict = verdict_on(trials, settings, _objective(request, trials), request.level)
    notes = notes_of(trials)
    is_concluded = sweep is not None and "gradlab.trials" in sweep.data.tags
    if sweep and not is_concluded:
        notes.append("This sweep has not finished, so some of its trials are missing.")
    print(with_notes(verdict_text(verdict), notes))

    if verdict.recommended_run_id and verdict.recommended_run_id != _best(store):
        print(f"\nTo use this recommendation, set run={verdict.recommended_run_id[:8]}.")
    if request.output:
        folder = Path(request.output).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        title = sweep.info.run_name if sweep else f"{len(trials)} runs"
        for name, content in report_files(verdict, title, trials).items():
            (folder / name).write_bytes(content)
        print(f"\nReport: {folder / 'report.html'}")
    elif sweep and is_concluded:
        print(where_to_look(store, sweep))


def _best(store: Store) -> str | None:
    """What `run=best` stands for, which comparing never changes."""
    sweep = latest_sweep(store)
    return sweep.data.tags.get("gradlab.recommended") if sweep else None


def _objective(request: Compare, trials: Sequence[LoggedTrial]) -> str:
    name = common_objective(trials) if request.objective == "auto" else request.objective
    return Objective(name, all(one.params["dataset.log_target"] == "true" for one in trials)).name


def _differences(trials: Sequence[LoggedTrial]) -> list[dict[str, str]]:
    """The settings that tell runs apart, less those that follow from a group's choice."""
    settings = [trial.settings_as_typed() for trial in trials]
    ignored = {"objective", "model._target_", "model.random_state"}

    def varies(key: str) -> bool:
        group = f"{key.partition('.')[0]}.name"
        by_choice: dict[str | None, set[str]] = {}
        for one in settings:
            choice = None if key == group else one.get(group)
            by_choice.setdefault(choice, set()).add(one.get(key, ""))
        return any(len(values) > 1 for values in by_choice.values())

    keys = dict.fromkeys(key for one in settings for key in one if key not in ignored)
    varied = list(filter(varies, keys))
    return [
        {key.removesuffix(".name"): one[key] for key in varied if key in one} for one in settings
    ]
