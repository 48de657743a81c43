"""Marks each trial of a sweep with its standing, and with a colour for its curves."""

from collections.abc import Iterable

import numpy as np
from mlflow.entities import Run

from gradlab.record import UNSCORED, Record
from gradlab.reports.style import RED, colour_along, ordered_colours
from gradlab.reports.verdict import Entry, Verdict
from gradlab.tracking import tags
from gradlab.tracking.runs import write_record
from gradlab.tracking.store import Store
from gradlab.tracking.trials import LoggedTrial
from gradlab.tracking.views import show_own_standings

_REDS = RED, "#f5a3a3"
# Too few rows to test a gap leave it a tie. A trial that was compared with nothing has no standing.
_RENAMED = {"untested": "tied", "unpaired": "", "unranked": ""}


def mark_trials(store: Store, sweep: Run, verdict: Verdict, trials: Iterable[LoggedTrial]) -> None:
    """The standing tag follows a trial's latest sweep. Each sweep's own tag keeps its verdict."""
    standings = {run: _standing(entry) for entry in verdict.entries for run in entry.run_ids}
    colours, own_tag = _colours(standings), tags.member_of(sweep.info.run_id)
    outdated = set()
    for trial in trials:
        standing = standings[trial.id]
        marks = {tags.STANDING: standing, own_tag: standing, tags.COLOUR: colours[trial.id]}
        if changed := {key: mark for key, mark in marks.items() if trial.tags.get(key, "") != mark}:
            write_record(store, trial.run, Record(), changed)
        outdated |= {other for other, then in trial.sweeps.items() if then != standing}
    if outdated:
        show_own_standings(store, sweep.info.experiment_id, outdated)


def _standing(entry: Entry) -> str:
    return "recommended" if entry.recommended else _RENAMED.get(entry.standing, entry.standing)


def _colours(standings: dict[str, str]) -> dict[str, str]:
    """In the leaderboard's order, which for one numeric setting is that of its values."""
    broken = [run for run, standing in standings.items() if standing in UNSCORED]
    shades = [colour_along(_REDS, share) for share in np.linspace(0, 1, len(broken))]
    reds = dict(zip(broken, shades, strict=True))
    sound = [run for run in standings if run not in reds]
    return dict(zip(sound, ordered_colours(len(sound)), strict=True)) | reds
