"""What one trial logs."""

import io
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn import metrics

from tests.project import HOUSES, MODELS, TABLE, artifact, houses, scores


def test_metrics_are_those_of_the_stored_predictions(project):
    run = project.train(*HOUSES, "dataset.log_target=true", "model.n_trees=30")

    stored = pd.read_parquet(artifact(run, "predictions.parquet"))
    assert sorted(stored.actual) == sorted(houses().price)
    for split, rows in stored.groupby("split"):
        actual, predicted = rows.actual, rows.prediction
        expected = {
            "rmse": metrics.root_mean_squared_error(actual, predicted),
            "mae": metrics.mean_absolute_error(actual, predicted),
            "r2": metrics.r2_score(actual, predicted),
            "accuracy": ((predicted / actual - 1).abs() < 0.15).mean(),
            "mape": metrics.mean_absolute_percentage_error(actual, predicted),
            "median_error": metrics.median_absolute_error(actual, predicted),
            "total_ratio": predicted.sum() / actual.sum(),
            "log_mse": metrics.mean_squared_log_error(actual, predicted),
        }
        assert {name: run.data.metrics[f"{split}_{name}"] for name in expected} == pytest.approx(
            expected
        )

    worst = pd.read_csv(artifact(run, "worst_rows.csv"))
    val = stored[stored.split == "val"].set_index("row")
    assert worst.row[0] == (np.log1p(val.actual) - np.log1p(val.prediction)).abs().idxmax()
    assert len(list(artifact(run, "plots").glob("*.png"))) == 5
    assert yaml.safe_load(artifact(run, "config.yaml").read_text())["model"]["n_trees"] == 30
    assert (run.data.params["model.name"], run.data.params["seed"]) == ("boosting", "0")


def test_a_long_history_is_thinned_but_keeps_its_first_best_and_last_steps(project):
    run = project.train(*HOUSES, "model.n_trees=2000", "model.patience=700")

    whole = np.load(artifact(run, "history.npz"))["val_loss"]
    logged = project.store.client.get_metric_history(run.info.run_id, "val_loss")
    assert len(logged) <= 120 < len(whole)
    assert {0, run.data.metrics["best_step"], len(whole) - 1} <= {point.step for point in logged}
    assert all(point.value == whole[point.step] for point in logged)


def test_cards_and_addresses_never_reach_mlflow(project):
    project.run("generate", "rows=2000", "output=raw")
    project.run(
        "train", "-m", "dataset=transactions,transactions_rich", "dataset.path=raw", "split=random"
    )

    stored = b""
    for file in (project.folder / "mlruns").rglob("*.*"):
        stored += file.read_bytes() if file.is_file() else b""
        if file.suffix == ".gradlab":
            with zipfile.ZipFile(file) as archive:
                for name in filter(lambda name: name.endswith(".parquet"), archive.namelist()):
                    stored += pd.read_parquet(io.BytesIO(archive.read(name))).to_csv().encode()
    cards = pd.read_csv(project.folder / "raw/cards_data.csv", dtype=str)
    users = pd.read_csv(project.folder / "raw/users_data.csv")
    assert users.per_capita_income[0].lstrip("$").encode() in stored  # so lookups were searched
    for secret in (*cards.card_number[:40], *users.address[:40]):
        assert secret.encode() not in stored


def test_awkward_names_need_no_quoting(project):
    names = {"price": "Price ($), net", "area": "2024", "town": "größe [m²]", "estate": "${x}"}
    houses().rename(columns=names).to_csv(project.folder / "größe (1).csv", index=False)

    plain = project.train(*HOUSES, "dataset.features=[area,town,estate]", "model=normal_equation")
    awkward = project.train(
        "dataset=table",
        "split=random",
        "dataset.path=größe (1).csv",
        "dataset.target=Price ($), net",
        "dataset.features=[2024,größe [m²],${x}]",
        "model=normal_equation",
    )
    assert scores(awkward) == scores(plain)
    assert awkward.data.params["dataset.target"] == "Price ($), net"


def test_the_cache_serves_only_the_same_data(project):
    settings = *HOUSES, "model=normal_equation"
    first, again = project.train(*settings), project.train(*settings)
    assert first.data.tags["gradlab.cached"] == "nothing"
    assert again.data.tags["gradlab.cached"] == "ingest, clean, split, transform, summarise"
    assert scores(again) == scores(first)

    houses(seed=1).to_csv(project.folder / "houses.csv", index=False)
    edited = project.train(*settings)
    assert edited.data.tags["gradlab.cached"] == "nothing"
    assert scores(edited) != scores(first)

    for entry in (project.folder / ".gradlab/cache").glob("*.joblib"):
        entry.write_bytes(entry.read_bytes()[:100])
    assert scores(project.train(*settings)) == scores(edited)


def test_the_cache_keeps_to_its_limit_and_may_be_deleted(project):
    for seed in range(3):
        project.train(*HOUSES, "model=normal_equation", f"seed={seed}", "cache_gb=0.0003")
    size = sum(file.stat().st_size for file in (project.folder / ".gradlab/cache").iterdir())
    assert 0 < size <= 300_000

    shutil.rmtree(project.folder / ".gradlab")
    assert project.train(*HOUSES, "model=mean").data.tags["gradlab.cached"] == "nothing"


def test_a_lone_trial_that_diverges_says_so(project):
    assert "stable" in project.refusal("train", *HOUSES, "model=batch_gd", "model.learning_rate=9")
    assert project.trials()[0].data.tags["gradlab.outcome"] == "diverged"


def test_a_leak_is_named(project, public_data):
    hours = public_data / "tables/hour.csv"
    out = project.run(
        "train", "dataset=table", f"dataset.path={hours}", "dataset.target=cnt", "model=mean"
    ).out
    assert "casual" in out
    assert "registered" in project.trials()[0].data.tags["mlflow.note.content"]


@pytest.mark.parametrize(
    "split",
    [
        "split=group split.column=estate",
        "split=time split.column=sold",
        "split=kfold split.folds=2",
        "split=time split.column=sold split.folds=2",
    ],
)
def test_every_split_works_with_every_model(project, split):
    out = project.run(
        "train",
        "-m",
        *TABLE,
        *split.split(),
        f"model={MODELS}",
        "model.n_trees=20",
        "model.n_iterations=20",
        "model.patience=2",
    ).out

    assert "Recommended" in out
    assert len(project.trials()) == 13  # with the blend
    for run in project.trials():
        assert (run.data.metrics["val_r2"] > 0.2) == (run.data.params["model.name"] != "mean")


def test_diabetes_is_not_called_generated(project):
    run = project.train("dataset=diabetes", "model=normal_equation")
    assert run.data.tags["gradlab.generated"] == "false"
    assert 0.45 < run.data.metrics["train_r2"] < 0.6


def test_clock_times_codes_and_words_for_blanks(project):
    rows = houses().assign(hour=np.arange(400) % 48 / 2, zip=np.arange(400) % 7)
    rows.loc[:2, "price"] = np.nan
    rows.to_csv(project.folder / "houses.csv", index=False)
    clock = pd.Timestamp(0) + pd.to_timedelta(rows.hour, "h")
    typed = rows.assign(hour=clock.dt.strftime("%I:%M %p"))
    typed.to_csv(project.folder / "typed.csv", index=False, na_rep="TBD")
    settings = *HOUSES, "model=normal_equation"

    plain = project.train(*settings)
    assert "quantities: zip" in plain.data.tags["mlflow.note.content"]
    assert "dataset.blanks" in project.refusal("train", *settings, "dataset.path=typed.csv")
    run = project.train(*settings, "dataset.path=typed.csv", "dataset.blanks=TBD")
    assert scores(run) == scores(plain)

    typed.assign(price="open").to_csv(project.folder / "new.csv", index=False, na_rep="TBD")
    out = project.run("predict", f"run={run.info.run_id}", "input=new.csv", "output=out.csv").out
    assert "Wrote 400 rows" in out
