"""What the MLflow UI says of a trial, a sweep, a registered version and an experiment."""

from collections.abc import Mapping, Sequence

from mlflow.entities import Run

from gradlab.config.objective import Objective
from gradlab.config.trial import Trial
from gradlab.provenance import digest
from gradlab.record import UNSCORED, Evaluation
from gradlab.reports.style import brief
from gradlab.reports.verdict import Score, Verdict, score_text
from gradlab.tracking import tags
from gradlab.tracking.markdown import link, literal, paragraphs
from gradlab.tracking.store import Store, plain_errors
from gradlab.tracking.trials import QUOTED, LoggedTrial
from gradlab.tracking.views import Pages


def trial_description(
    run: Run, trial: Trial, evaluation: Evaluation, metrics: Mapping[str, float]
) -> str:
    """It opens with the scores, since PostgreSQL lists a run's metrics in no fixed order."""
    parts = [_held_out_scores(metrics, trial.config.objective)]
    if evaluation.outcome in UNSCORED:
        parts.append(f"**{evaluation.outcome.capitalize()}.** {_text(evaluation.message)}")
    if trial.origin:
        origin = link("the recommended trial", Pages.of(run).run(trial.origin.run_id))
        n_rows = evaluation.record.metrics.get("train_rows")
        rows = f"{n_rows:,.0f} rows" if n_rows else "all rows"
        parts.append(
            f"**The final model:** {origin}, trained once more on {rows}. It has no validation"
            f" rows, so it quotes that trial's scores, as `{QUOTED}*`."
        )
    return paragraphs([*parts, *map(literal, evaluation.record.notes)])


def sweep_description(
    sweep: Run, verdict: Verdict, final: LoggedTrial | None, notes: Sequence[str]
) -> str:
    """The verdict and the links come first: the UI folds away all but the first two lines."""
    pages, headline = Pages.of(sweep), f"**{_text(verdict.headline)}**"
    links = _sweep_links(sweep)
    if chosen := verdict.recommendation:
        score = verdict.cell(verdict.objective, chosen.scores)
        headline += f", with {literal(verdict.objective)} {score}"
        links.append(link("Recommended trial", pages.run(chosen.run_ids[0])))
    if final:
        links.append(link("Final model", pages.run(final.id)))
    reasons = _text(" ".join([*verdict.reasons, verdict.final]))
    remarks = [*map(_text, verdict.findings), *map(literal, notes), *map(_text, verdict.failures)]
    listed = "\n".join(f"- {remark}" for remark in remarks)
    return paragraphs([f"{headline}. {' · '.join(links)}", reasons, listed])


def version_description(trial: LoggedTrial) -> str:
    scores = _held_out_scores(trial.metrics, trial.params["objective"])
    return paragraphs([literal(trial.description), scores])


@plain_errors()
def describe_experiment(store: Store, latest: Run) -> None:
    """A description that someone has written or edited is left alone."""
    experiment = store.client.get_experiment(latest.info.experiment_id)
    present = experiment.tags.get(tags.DESCRIPTION)
    if present and digest(present) != experiment.tags.get(tags.DESCRIBED):
        return
    pages = Pages.of(latest)
    links = [link(latest.info.run_name, pages.run(latest.info.run_id))]
    links += _sweep_links(latest) if tags.N_TRIALS in latest.data.tags else []
    text = (
        f"gradlab's {link('training runs', pages.runs)}. Latest: {' · '.join(links)}. A sweep's"
        " own run has its verdict, and the Views menu has each sweep's trials."
    )
    store.client.set_experiment_tag(experiment.experiment_id, tags.DESCRIBED, digest(text))
    store.client.set_experiment_tag(experiment.experiment_id, tags.DESCRIPTION, text)


def _held_out_scores(metrics: Mapping[str, float], objective: str) -> str:
    names = objective, Objective(objective).like("test")
    for whose, prefix in ("Scores of the trial that it comes from", QUOTED), ("Scores", ""):
        scores = {name: Score(metrics[prefix + name]) for name in names if prefix + name in metrics}
        if scores:
            shown = (f"{literal(name)} {score_text(name, score)}" for name, score in scores.items())
            return f"{whose}: {', '.join(shown)}."
    return ""


def _sweep_links(sweep: Run) -> list[str]:
    pages, sweep_id = Pages.of(sweep), sweep.info.run_id
    return [
        link("Table", pages.table(sweep_id)),
        link("Curves", pages.curves(sweep_id)),
        link("Report", pages.artifact(sweep_id, "report.html")),
    ]


def _text(sentence: str) -> str:
    return literal(brief(sentence))
