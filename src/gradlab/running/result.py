"""What `train` and `compare` give back. A verdict is always computed from what was logged."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from gradlab.config.objective import Objective, automatic_objective
from gradlab.errors import UserError
from gradlab.record import Record
from gradlab.reports.leaderboard import verdict_csv, verdict_text
from gradlab.reports.page import notebook_html, verdict_html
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
    final: LoggedTrial | None = None  # the recommendation, trained once more on all rows

    @property
    def leaderboard(self) -> pd.DataFrame:
        """With the columns of leaderboard.csv."""
        text = io.StringIO(verdict_csv(self.verdict))
        return pd.read_csv(text, keep_default_na=False, na_values=[""], dtype={"run_ids": str})

    @property
    def recommendation(self) -> Entry | None:
        return self.verdict.recommendation

    @property
    def findings(self) -> list[str]:
        return self.verdict.findings

    @property
    def failures(self) -> list[str]:
        return self.verdict.failures

    @property
    def chosen(self) -> LoggedTrial | None:
        """The recommended trial. A lone one needs no validation score to be that."""
        run_id = self.trials[0].id if self.is_lone else self.verdict.recommended_run_id
        return next((trial for trial in self.trials if trial.id == run_id), None)

    @cached_property
    def model(self) -> "Model":
        if self.chosen is None:
            raise UserError(f"There is no model. {self.verdict.reasons[0]}")
        return (self.final if self.final and self.final.has_model else self.chosen).model()

    def with_final(self, final: LoggedTrial) -> "Result":
        if not final.has_model:
            sentence = (
                f"Training on all rows failed, so `best` is the trial itself. {final.message}"
            )
            return replace(self, final=final, verdict=replace(self.verdict, final=sentence))
        sentence = (
            f"Final model: trained once more on {int(final.metrics['train_rows']):,} rows, as run "
            f"{final.id[:8]}. The scores above are its trial's."
        )
        verdict = replace(self.verdict, final=sentence, drivers=final.drivers())
        return replace(self, final=final, verdict=verdict)

    def save(self, folder: str | Path) -> Path:
        """Write the report, the leaderboard and each chart. Returns the report's own path."""
        from gradlab.reports.paper import paper_files  # only this needs matplotlib

        folder = Path(folder).expanduser()
        for name, content in (self._files() | paper_files(self.verdict)).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return folder / "report.html"

    def keep_with_sweep(self) -> None:
        assert self.sweep is not None
        record = Record(files=self._files(), notes=self.notes)
        conclude_sweep(self.store, self.sweep, self.verdict, self.trials, self.final, record)

    def where_to_look(self) -> str:
        if self.sweep is None:
            return how_to_open(self.store, self.trials[0].run)
        folder = local_folder(self.sweep)
        report = folder / "report.html" if folder else f"in run {self.sweep.info.run_id}"
        return f"\nReport: {report}\n{how_to_open(self.store, self.sweep)}"

    def __repr__(self) -> str:
        lone = self.trials[0]
        if self.is_lone and lone.is_scored:
            text = trial_text(
                lone.id, lone.name, lone.outcome, self.verdict.objective, lone.metrics
            )
            text += f"\n{self.verdict.final}\n" if self.verdict.final else ""
        else:
            text = verdict_text(self.verdict)
        notes = "".join(f"Note: {note}\n" for note in self.notes)
        return f"{notes}\n{text}" if notes else text

    def _repr_html_(self) -> str:
        return notebook_html(self._html)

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
    in_logs = all(trial.params["dataset.log_target"] == "true" for trial in trials)
    if objective == "auto":
        theirs = {trial.params["objective"] for trial in trials}
        objective = theirs.pop() if len(theirs) == 1 else automatic_objective([], in_logs)
    Objective(objective, in_logs)
    verdict = judge([trial.result for trial in trials], objective, level, margin)
    notes = list(dict.fromkeys(note for trial in trials for note in trial.notes))
    is_lone = sweep is None and len(trials) == 1
    return Result(store, list(trials), sweep, verdict, notes, is_lone=is_lone)
