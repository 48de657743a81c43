"""What `train` and `compare` give back. A verdict is always computed from what was logged."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from gradlab.config.objective import Objective
from gradlab.errors import UserError
from gradlab.record import Record
from gradlab.reports.leaderboard import verdict_csv, verdict_text
from gradlab.reports.page import verdict_html
from gradlab.reports.summary import trial_text
from gradlab.reports.verdict import Entry, Verdict
from gradlab.tracking.store import Run, Store, local_folder
from gradlab.tracking.sweeps import conclude_sweep
from gradlab.tracking.trials import LoggedTrial
from gradlab.tracking.views import how_to_open
from gradlab.verdict.judging import judge
from gradlab.verdict.ranking import MARGIN

if TYPE_CHECKING:
    from gradlab.serving.model import Model


@dataclass(frozen=True, repr=False)
class Result:
    store: Store
    trials: list[LoggedTrial]
    sweep: Run | None
    verdict: Verdict
    notes: list[str]  # what the reader must know about the data
    n_reused: int = 0
    is_lone: bool = False  # one trial, which is shown by its scores

    @property
    def leaderboard(self) -> pd.DataFrame:
        """With the columns of leaderboard.csv."""
        text = io.StringIO(verdict_csv(self.verdict))
        return pd.read_csv(text, keep_default_na=False, na_values=[""], dtype={"run_ids": str})

    @property
    def recommendation(self) -> Entry | None:
        return next((entry for entry in self.verdict.entries if entry.recommended), None)

    @property
    def findings(self) -> list[str]:
        return self.verdict.findings

    @property
    def failures(self) -> list[str]:
        return self.verdict.failures

    @cached_property
    def model(self) -> "Model":
        for trial in self.trials:
            if self.is_lone or trial.id == self.verdict.recommended_run_id:
                return trial.model()
        raise UserError(f"There is no model. {self.verdict.reasons[0]}")

    def save(self, folder: str | Path) -> Path:
        """Write the report's files into the folder. Returns the report's own path."""
        folder = Path(folder).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self._files().items():
            (folder / name).write_bytes(content)
        return folder / "report.html"

    def keep_with_sweep(self) -> None:
        assert self.sweep is not None
        record = Record(files=self._files(), notes=self.notes + self.findings)
        conclude_sweep(self.store, self.sweep, self.verdict, record)

    def where_to_look(self) -> str:
        if self.sweep is None:
            return how_to_open(self.store, self.trials[0].run)
        folder = local_folder(self.sweep)
        report = folder / "report.html" if folder else f"in run {self.sweep.info.run_id}"
        return f"\nReport: {report}\n{how_to_open(self.store, self.sweep)}"

    def __repr__(self) -> str:
        lone = self.trials[0]
        if self.is_lone and lone.is_scored:
            text = trial_text(lone.id, lone.name, lone.outcome, lone.metrics)
        else:
            text = verdict_text(self.verdict)
        notes = "".join(f"Note: {note}\n" for note in self.notes)
        return f"{notes}\n{text}" if notes else text

    def _repr_html_(self) -> str:
        return self._html

    @cached_property
    def _html(self) -> str:
        name = self.sweep.info.run_name if self.sweep else f"{len(self.trials)} runs"
        subjects = {trial.subject for trial in self.trials if trial.is_scored}
        title = f"{name}: {subjects.pop()}" if len(subjects) == 1 else name
        return verdict_html(self.verdict, title, self.notes)

    def _files(self) -> dict[str, bytes]:
        return {
            "report.html": self._html.encode(),
            "leaderboard.csv": verdict_csv(self.verdict).encode(),
        }


def result_of(
    store: Store,
    trials: Sequence[LoggedTrial],
    sweep: Run | None,
    objective: str = "auto",
    level: float = 0.95,
    margin: float = MARGIN,
) -> Result:
    if objective == "auto":
        theirs = {trial.params["objective"] for trial in trials}
        objective = theirs.pop() if len(theirs) == 1 else "val_rmse"  # which every trial has
    Objective(objective, all(trial.params["dataset.log_target"] == "true" for trial in trials))
    verdict = judge([trial.result for trial in trials], objective, level, margin)
    notes = list(dict.fromkeys(note for trial in trials for note in trial.notes))
    is_lone = sweep is None and len(trials) == 1
    return Result(store, list(trials), sweep, verdict, notes, is_lone=is_lone)
