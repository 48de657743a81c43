import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

for name in "MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "MLFLOW_EXPERIMENT_NAME":
    os.environ.pop(name, None)  # tests must never write to a real store
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

pytest.register_assert_rewrite("tests.browsing")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder that holds transactions/, boosting-demo/ and tables/."""
    if not os.environ.get("GRADLAB_DATA"):
        pytest.skip("needs the public data: set GRADLAB_DATA to its folder")
    return Path(os.environ["GRADLAB_DATA"]).resolve()


@pytest.fixture(scope="session")
def new_project(tmp_path_factory):
    """Makes folders with an empty store, copied because creating its tables takes a second."""
    from tests.project import Project

    database = Project(tmp_path_factory.mktemp("empty")).store.database

    def make(name="project"):
        folder = tmp_path_factory.mktemp("user") / name
        shutil.copytree(database.parent, folder / "mlruns")
        return Project(folder)

    return make


@pytest.fixture
def project(new_project):
    return new_project()


@pytest.fixture(scope="session")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    executable = next(filter(None, map(shutil.which, names)), None)
    if executable is None:
        pytest.skip("needs Chromium or Chrome on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1500, "height": 1000}) as context:
        yield context.new_page()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI: {report.longrepr}"
    return report
