"""What a sweep leaves in the store, read with MLflow's own client."""

import json
import os

import mlflow
import pandas as pd
import pytest
from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException

import gradlab
from gradlab.tracking.batches import log_batch
from tests.project import HOUSES, artifact

RATES = "train", "-m", *HOUSES, "model=batch_gd", "model.n_iterations=30"


@pytest.fixture(scope="module")
def swept(new_project):
    project = new_project()
    project.run(*RATES, "model.learning_rate=0.0123456789012,0.3,3")
    return project


def model_of(project, run):
    (output,) = run.outputs.model_outputs
    return project.store.client.get_logged_model(output.model_id)


def standings(project, tag="gradlab.standing"):
    return {
        float(run.data.params["model.learning_rate"]): run.data.tags.get(tag)
        for run in project.trials()
    }


def test_rows_written_directly_are_those_that_mlflow_writes(project):
    store, client = project.store, project.store.client
    experiment = store.experiment_id(None)

    def written_by(write):
        run = client.create_run(experiment, run_name="run")
        model = client.create_logged_model(experiment).model_id
        about = {"model_id": model, "dataset_name": "houses", "dataset_digest": "abc"}
        points = [Metric("z", 1.0, 5, 0, **about), Metric("a", 2.0, 5, 7), Metric("a", 3.0, 5, 1)]
        write(run, points, [Param("p", "it's")], [RunTag("t", "old")])
        write(run, [Metric("a", 4.0, 9, 2), Metric("z", 0.5, 6, 0)], [], [RunTag("t", "new")])
        write(run, [Metric("b", 1.0, 5, 0), points[1]], [Param("p", "it's")], [])  # partly repeated
        with pytest.raises(MlflowException, match="Changing param values"):
            write(run, [], [Param("p", "other")], [])
        client.delete_run(run.info.run_id)
        with pytest.raises(MlflowException, match="active"):
            write(run, [], [], [RunTag("t", "late")])
        data = client.get_run(run.info.run_id).data
        histories = [client.get_metric_history(run.info.run_id, key) for key in data.metrics]
        of_model = client.get_logged_model(model).metrics
        rows = [
            (m.key, m.value, m.timestamp, m.step, m.dataset_name, m.dataset_digest)
            for metrics in (*histories, of_model)
            for m in metrics
        ]
        return list(data.metrics.items()), data.params, data.tags, rows

    ours = written_by(lambda run, *batch: log_batch(store, run, *batch))
    assert ours == written_by(lambda run, *batch: client.log_batch(run.info.run_id, *batch))


def test_a_model_is_stored_once_with_its_scores_and_its_data(swept):
    (final,) = swept.runs("final")
    trial = swept.store.client.get_run(final.data.tags["gradlab.trial"])
    for run, score in (trial, "val_rmse"), (final, "trial/val_rmse"):
        model = model_of(swept, run)
        assert (model.status, model.source_run_id) == ("READY", run.info.run_id)
        assert model.params["model.learning_rate"] == "0.3"
        metrics = {metric.key: metric.value for metric in model.metrics}
        assert metrics[score] == trial.data.metrics["val_rmse"]
        assert next(iter(run.data.metrics)) == score
        assert {metric.dataset_name for metric in model.metrics} == {"houses.csv"}
        own = swept.folder / f"mlruns/artifacts/models/{model.model_id}/artifacts/model.gradlab"
        assert own.samefile(artifact(run, "model/model.gradlab"))
    assert "val_rmse" not in metrics
    for run in *swept.trials(), final, *swept.runs("sweep"):
        (used,) = run.inputs.dataset_inputs
        assert trial.data.params["source.data.sha256"].startswith(used.dataset.digest)
        assert json.loads(used.dataset.profile)["num_rows"] == 400


def test_a_registered_version_has_its_lineage(swept, monkeypatch):
    swept.run("register", "name=prices")
    assert "MLFLOW_TRACKING_URI" not in os.environ
    assert not (swept.folder / "mlflow.db").exists()
    (final,) = swept.runs("final")
    version, model = swept.store.client.get_model_version("prices", "1"), model_of(swept, final)
    assert (version.source, version.run_id) == (model.model_uri, final.info.run_id)
    assert json.loads(model.tags["mlflow.modelVersions"]) == [{"name": "prices", "version": 1}]
    score = final.data.metrics["trial/val_rmse"]
    assert float(version.tags["trial/val_rmse"]) == pytest.approx(score, rel=1e-5)

    monkeypatch.setenv("MLFLOW_TRACKING_URI", swept.store.uri)
    rows = pd.read_csv(swept.folder / "houses.csv")
    expected = gradlab.load_model("best", root=swept.folder).predict(rows)
    for uri in "models:/prices/1", model.model_uri, f"runs:/{final.info.run_id}/model":
        loaded = mlflow.pyfunc.load_model(uri)
        assert (loaded.model_id, loaded.metadata.run_id) == (model.model_id, final.info.run_id)
        assert loaded.predict(rows) == pytest.approx(expected)


def test_a_run_whose_logged_model_was_deleted_still_registers(project):
    run = project.train(*HOUSES, "model=normal_equation", "refit=false")
    project.store.client.delete_logged_model(model_of(project, run).model_id)
    project.run("register", "name=prices")
    assert project.store.client.get_model_version("prices", "1").source.endswith("/model")


def test_long_numbers_are_brief_in_names(swept):
    assert "learning_rate=0.01235 batch_gd" in [run.info.run_name for run in swept.trials()]


def test_each_sweep_keeps_its_standings_and_the_latest_sets_the_tag(project):
    first = *RATES, "model.learning_rate=0.001,0.01", "refit=false"
    project.run(*first)
    own_tag = f"gradlab.sweep.{project.runs('sweep')[0].info.run_id}"
    project.run(*RATES, "model.learning_rate=0.01,0.3,3", "refit=false")
    assert standings(project) == {0.001: "worse", 0.01: "worse", 0.3: "recommended", 3: "diverged"}
    assert standings(project, own_tag) == {0.001: "worse", 0.01: "recommended", 0.3: None, 3: None}
    project.run(*first)
    assert standings(project)[0.01] == "recommended"


def test_a_trial_that_is_trained_again_leaves_no_model_behind(project):
    sweep = *RATES, "model.learning_rate=0.1,0.3", "refit=false"
    project.run(*sweep)
    artifact(project.trials()[0], "notes.json").unlink()
    project.run(*sweep)
    models = project.store.client.search_logged_models([project.trials()[0].info.experiment_id])
    assert sorted(model.source_run_id for model in models) == sorted(
        run.info.run_id for run in project.trials()
    )


def test_an_experiments_description_follows_the_latest_run_until_someone_edits_it(project):
    def description_after(model):
        run = project.train(*HOUSES, f"model={model}", "refit=false")
        experiment = project.store.client.get_experiment(run.info.experiment_id)
        return run.info, experiment.tags["mlflow.note.content"]

    for model in "mean", "normal_equation":
        run, description = description_after(model)
        assert run.run_id in description
    edited = f"{description} Ask before deleting."
    project.store.client.set_experiment_tag(run.experiment_id, "mlflow.note.content", edited)
    assert description_after("mean")[1] == edited
