"""Predict, explain, reproduce, register and serve."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import requests

import gradlab
from tests.project import BIN, HOUSES, MODELS, artifact, free_port, houses, serving

LOAD_EACH = """
import json, sys, mlflow, pandas
rows = pandas.read_csv(sys.argv[1])
for run_id in sys.argv[2:]:
    model = mlflow.pyfunc.load_model(f"runs:/{run_id}/model")
    assert len(model.predict(model.input_example)) == len(model.input_example)
    print(json.dumps(model.predict(rows).tolist()))
asked = model.predict(rows, params={"interval": 0.8, "expected": True})
assert list(asked) == ["prediction", "expected", "lower", "upper"]
"""


@pytest.fixture(scope="module")
def trained(new_project):
    project = new_project()
    (project.folder / "conf/model").mkdir(parents=True)
    (project.folder / "conf/model/forest.yaml").write_text(
        "name: forest\n_target_: sklearn.ensemble.RandomForestRegressor\nn_estimators: 3"
    )
    project.run(
        "train",
        "-m",
        *HOUSES,
        f"model={MODELS},forest",
        "model.n_trees=30",
        "model.n_iterations=30",
        "dataset.log_target=true",
    )
    return project


def run_of(project, model):
    return next(run for run in project.trials() if run.data.params["model.name"] == model)


def stored_predictions(run):
    return (
        pd.read_parquet(artifact(run, "predictions.parquet")).sort_values("row").prediction.tolist()
    )


def test_every_model_loads_elsewhere_and_predicts_as_in_training(trained, new_project):
    runs = trained.trials()
    arguments = "-c", LOAD_EACH, trained.folder / "houses.csv", *(run.info.run_id for run in runs)
    outcome = new_project().command(
        *arguments, program=sys.executable, env={"MLFLOW_TRACKING_URI": trained.store.uri}
    )

    assert len(runs) == 14
    for run, line in zip(runs, outcome.out.splitlines(), strict=True):
        stored = pd.read_parquet(artifact(run, "predictions.parquet")).sort_values("row")
        stored["loaded"] = json.loads(line)
        if run.info.run_name == "blend":  # whose validation rows are scored with other weights
            stored = stored[stored.split != "val"]
        assert stored.loaded.tolist() == stored.prediction.tolist(), run.info.run_name


def test_requirements_name_the_stored_wheel_and_never_an_index_gradlab(trained):
    for model, has_lightgbm in ("boosting", False), ("lightgbm", True):
        folder = artifact(run_of(trained, model), "model")
        *pinned, wheel = (folder / "requirements.txt").read_text().split()
        assert all("==" in line and "gradlab" not in line for line in pinned)
        assert any(line.startswith("lightgbm") for line in pinned) == has_lightgbm
        assert wheel.startswith("./")
        assert (folder / wheel).exists()


def test_mlflow_serves_a_model(trained):
    run, port = run_of(trained, "boosting"), free_port()
    server = trained.start(
        *(
            "models",
            "serve",
            "-m",
            f"runs:/{run.info.run_id}/model",
            "-p",
            port,
            "--env-manager",
            "local",
        ),
        program=BIN / "mlflow",
        env={"MLFLOW_TRACKING_URI": trained.store.uri, "PATH": f"{BIN}:/bin"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    text = (trained.folder / "houses.csv").read_bytes()
    records = json.loads(pd.read_csv(trained.folder / "houses.csv").to_json(orient="records"))
    with serving(server, port) as address:
        for request in (
            {"data": text, "headers": {"Content-Type": "text/csv"}},
            {"json": {"dataframe_records": records}},
        ):
            answer = requests.post(f"{address}/invocations", **request, timeout=120)
            assert answer.json() == {"predictions": stored_predictions(run)}


def test_predict_keeps_every_row_and_counts_what_is_new(trained):
    rows = houses().drop(columns="price").iloc[:, ::-1].assign(remark="=1+1")
    rows.loc[:2, "town"] = "Ulm"
    rows.to_csv(trained.folder / "new.csv", index=False, sep=";", decimal=",")
    run = run_of(trained, "boosting")

    out = trained.run(
        "predict", f"run={run.info.run_id}", "input=new.csv", "output=new.parquet"
    ).out
    written = pd.read_parquet(trained.folder / "new.parquet")
    assert list(written) == [*rows, "prediction", "expected"]
    assert written.prediction[3:].tolist() == stored_predictions(run)[3:]
    assert "24 in rooms" in out
    assert "3 in town" in out


def test_predict_scores_rows_that_have_the_target(trained):
    out = trained.run("predict", "input=houses.csv", "output=scored.csv").out
    scored = pd.read_csv(trained.folder / "scored.csv")
    assert trained.runs("sweep")[0].data.tags["gradlab.final"][:8] in out
    mse = ((scored.prediction - scored.price) ** 2).mean()
    assert f"rmse {mse**0.5:.6g}" in out
    assert f"expected {scored.expected.sum() / scored.price.sum():.3f}" in out
    assert f"r2 {1 - mse / scored.price.var(ddof=0):.4f}" in out


def test_predict_refuses_without_touching_files(trained):
    houses().drop(columns="area").to_csv(trained.folder / "short.csv", index=False)
    assert "'area'" in trained.refusal("predict", "input=short.csv", "output=never.csv")
    assert "input" in trained.refusal("predict", "input=houses.csv", "output=./houses.csv")
    assert not (trained.folder / "never.csv").exists()
    assert "prediction" not in pd.read_csv(trained.folder / "houses.csv")


def test_new_transactions_are_joined_and_none_is_cleaned_away(project):
    project.run("generate", "rows=2000", "output=raw")
    run = project.train("dataset.path=raw", "model=normal_equation", "split=random")
    (project.folder / "raw/transactions_data.csv").rename(project.folder / "new.csv")

    project.run("predict", f"run={run.info.run_id}", "input=new.csv", "output=out.csv")
    written = pd.read_csv(project.folder / "out.csv").set_index("id")
    stored = pd.read_parquet(artifact(run, "predictions.parquet")).set_index("row")
    assert len(stored) < len(written) == written.prediction.count() == 2000
    assert written.prediction[stored.index].tolist() == stored.prediction.tolist()


@pytest.mark.parametrize("model", [*MODELS.split(","), "forest"])
def test_an_explanation_adds_up_to_the_prediction_or_is_refused(trained, model):
    run = run_of(trained, model)
    asked = "predict", f"run={run.info.run_id}", "input=houses.csv", "explain=5"
    if model in ("forest", "sklearn_hist_gb"):
        assert "cannot split a prediction" in trained.refusal(*asked)
        return
    out = trained.run(*asked, "output=parts.csv", "contributions=true").out
    parts = pd.read_csv(trained.folder / "parts.csv").filter(like="contribution.")
    assert list(parts) == [f"contribution.{name}" for name in ("start", *houses().columns[:-1])]
    np.testing.assert_allclose(parts.sum(axis=1), np.log1p(stored_predictions(run)), atol=1e-4)

    explanation = out[out.index("Row 5") :]
    table = explanation.split("\n\n")[1].splitlines()
    assert "log(1 + the prediction)" in table[0]
    assert float(table[-1].split()[-1]) == pytest.approx(parts.sum(axis=1)[4], abs=1e-4)
    assert len(explanation.splitlines()) <= 24


def test_the_whole_trace_has_the_sign_of_the_estimators_own(trained):
    run_id = run_of(trained, "boosting").info.run_id
    out = trained.run("predict", f"run={run_id}", "input=houses.csv", "explain=1", "trace=true").out
    model = gradlab.load_model(run_id, root=trained.folder)
    (member,), features = model.members, model.recipe.apply(houses()[:1]).features
    trace = member.estimator.trace(member.encoder.transform(features))
    printed = [line.split() for line in out.split("running\n")[2].splitlines()[1:-2]]
    assert [float(line[1]) for line in printed] == pytest.approx(trace.output[1:], abs=1e-4)


def test_a_submission_has_only_the_kept_and_the_named_column(trained):
    trained.run("predict", "input=houses.csv", "output=sent.csv", "keep=[Estate]", "column=Price")
    assert list(pd.read_csv(trained.folder / "sent.csv")) == ["estate", "Price"]


def test_a_level_that_the_rows_cannot_support_is_refused(trained):
    message = trained.refusal("predict", "input=houses.csv", "output=no.csv", "interval=0.99")
    assert "60 validation rows" in message
    assert not (trained.folder / "no.csv").exists()


def test_reproduce_names_what_changed(project, monkeypatch):
    run = project.train(*HOUSES, "model=sgd")
    reproduce = "reproduce", f"run={run.info.run_id}"
    assert "metrics match." in project.run(*reproduce).out

    (project.folder / "houses.csv").rename(project.folder / "moved.csv")
    houses(seed=1).to_csv(project.folder / "houses.csv", index=False)
    assert project.refusal(*reproduce).endswith("and the data changed.")

    packages = artifact(run, "packages.json")
    packages.write_text(json.dumps(json.loads(packages.read_text()) | {"numpy": "1.0"}))
    monkeypatch.setattr("gradlab.running.reproduction.code_version", lambda: "edited")
    assert "code changed; numpy changed from 1.0" in project.run(*reproduce, "path=moved.csv").out


def test_register_guards_the_registry(trained):
    mean = f"run={run_of(trained, 'mean').info.run_id}"
    assert "mean baseline" in trained.refusal("register", mean, "name=prices")
    assert "below 0.999" in trained.refusal("register", "name=prices", "at_least.val_r2=0.999")
    assert "above 1" in trained.refusal("register", "name=prices", "at_most.val_rmse=1")
    assert "alias" in trained.refusal("register", "name=prices", "alias=not allowed")
    assert trained.store.client.search_registered_models() == []

    assert (
        "models:/prices/1"
        in trained.run("register", mean, "name=prices", "beat_baseline=false").out
    )
    trained.run("register", "name=prices", "alias=live", "at_least.val_r2=0.5")
    by_alias = trained.run("predict", "run=models:/prices@live", "input=houses.csv", "output=a.csv")
    assert by_alias.out == trained.run("predict", "input=houses.csv", "output=a.csv").out
