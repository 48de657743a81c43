"""From logged trials to a verdict, which is printed and kept with the sweep."""

import json
from collections.abc import Sequence

from gradlab.errors import UserError
from gradlab.record import Record
from gradlab.reports.leaderboard import verdict_csv, verdict_text
from gradlab.reports.page import verdict_html
from gradlab.reports.verdict import Verdict
from gradlab.sweeps.verdict import Trial, judge
from gradlab.tracking.runs import write_record
from gradlab.tracking.store import Run, Store, local_folder
from gradlab.tracking.trials import LoggedTrial
from gradlab.tracking.views import how_to_open, save_view


def conclude(store: Store, sweep: Run, trials: Sequence[LoggedTrial]) -> str:
    """Store the verdict with the sweep, and return it as text."""
    objective = common_objective(trials)
    verdict = verdict_on(trials, swept_settings(trials), objective)
    notes = notes_of(trials)

    tags = {
        "gradlab.trials": str(len(trials)),
        "gradlab.recommended": verdict.recommended_run_id or "",
    }
    record = Record(tags=tags, notes=notes + verdict.findings)
    record.files = report_files(verdict, sweep.info.run_name, trials)
    write_record(store, sweep, record)
    sweep.data.tags.update(tags)
    # On a linear axis, one diverging curve would flatten all the others.
    save_view(store, sweep, verdict, log_scale=any(one.outcome == "diverged" for one in trials))
    return f"{with_notes(verdict_text(verdict), notes)}\n{where_to_look(store, sweep)}"


def common_objective(trials: Sequence[LoggedTrial]) -> str:
    theirs = {trial.params["objective"] for trial in trials}
    return theirs.pop() if len(theirs) == 1 else "val_rmse"  # which every trial has


def verdict_on(
    trials: Sequence[LoggedTrial],
    settings: list[dict[str, str]],
    objective: str,
    level: float = 0.95,
) -> Verdict:
    plain_trials = [
        Trial(
            run_id=trial.id,
            name=trial.name,
            settings=its_settings,
            model=trial.params["model.name"],
            outcome=trial.outcome,
            message=trial.message,
            metrics=trial.metrics,
            curves=trial.curves(),
            errors=trial.errors(),
            data=trial.tags.get("gradlab.data", ""),
        )
        for trial, its_settings in zip(trials, settings, strict=True)
    ]
    return judge(plain_trials, objective, level)


def swept_settings(trials: Sequence[LoggedTrial]) -> list[dict[str, str]]:
    return [json.loads(trial.tags["gradlab.swept"]) for trial in trials]


def notes_of(trials: Sequence[LoggedTrial]) -> list[str]:
    """Each caveat about the data, once."""
    by_text = {trial.tags.get("mlflow.note.content"): trial for trial in trials}
    by_text.pop(None, None)
    return list(dict.fromkeys(note for trial in by_text.values() for note in trial.notes()))


def with_notes(text: str, notes: Sequence[str]) -> str:
    return "".join(f"Note: {note}\n" for note in notes) + ("\n" if notes else "") + text.rstrip()


def report_files(verdict: Verdict, name: str, trials: Sequence[LoggedTrial]) -> dict[str, bytes]:
    subjects = {trial.tags["gradlab.subject"] for trial in trials if trial.is_scored}
    title = f"{name}: {subjects.pop()}" if len(subjects) == 1 else name
    return {
        "report.html": verdict_html(verdict, title, notes_of(trials)).encode(),
        "leaderboard.csv": verdict_csv(verdict).encode(),
    }


def where_to_look(store: Store, sweep: Run) -> str:
    folder = local_folder(sweep)
    report = folder / "report.html" if folder else f"report.html in run {sweep.info.run_id}"
    return f"\nReport: {report}\n{how_to_open(store, sweep)}"


def announce(verdict: str, trials: Sequence[LoggedTrial]) -> None:
    """The last thing a sweep does, so that a closed pipe cannot harm it."""
    print(verdict, flush=True)
    if failed := sum(trial.outcome == "failed" for trial in trials):
        raise UserError(f"{failed} of {len(trials)} trials failed.")
