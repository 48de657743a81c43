"""The MLflow UI of a team's server, which has logins and serves the artifacts itself."""

import os
from pathlib import Path

import mlflow
import pandas as pd
import pytest

import gradlab
from tests.browsing import RATES, Site, UiChecks
from tests.slow.servers import PASSWORD


@pytest.fixture(scope="module")
def site(server, new_project):
    user, project = server.new_user(), new_project()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", server.address)
        patch.setenv("MLFLOW_TRACKING_USERNAME", user)
        patch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)
        patch.setenv("MLFLOW_EXPERIMENT_NAME", user)
        yield Site(project, server.address, project.run(*RATES).out)


@pytest.fixture
def page(browser, site):
    login = {"username": os.environ["MLFLOW_TRACKING_USERNAME"], "password": PASSWORD}
    size = {"width": 1500, "height": 1000}
    with browser.new_context(viewport=size, http_credentials=login) as context:
        yield context.new_page()


class TestServersUi(UiChecks):
    def test_a_model_is_uploaded_once_and_found_through_its_run(self, site, tmp_path):
        run, rows = site.run("final"), pd.read_csv(site.project.folder / "houses.csv")
        assert run.artifact_uri.startswith("mlflow-artifacts:")
        own_files = mlflow.artifacts.list_artifacts(run.artifact_uri)
        assert "model" not in [Path(file.path).name for file in own_files]

        expected = gradlab.load_model(run.run_id, root=site.project.folder).predict(rows)
        loaded = mlflow.pyfunc.load_model(f"runs:/{run.run_id}/model")
        file = mlflow.artifacts.download_artifacts(
            run_id=run.run_id, artifact_path="model/model.gradlab", dst_path=tmp_path
        )
        for model in loaded, gradlab.load_model(file):
            assert model.predict(rows) == pytest.approx(expected)
