"""gradlab from Python."""

import shutil
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil
import pytest
from jupyter_client.manager import start_new_kernel

import gradlab
from gradlab.errors import UserError
from gradlab.running import workers
from tests.project import HOUSES, artifact, houses, scores

DEPTHS = {"model.max_depth": [1, 2]}
FEW_TREES = {"model.n_trees": 20, "split": "random"}

SCALED = """
from sklearn.dummy import DummyRegressor

class Scaled(DummyRegressor):
    def predict(self, X):
        return {} * super().predict(X)
"""

SCRIPT = """
import gc, multiprocessing, os, signal, sys, time
import pandas as pd
import gradlab

def state():
    handlers = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [])
    return os.getcwd(), [*sys.argv], handlers, mask, gc.get_threshold(), gc.get_freeze_count()

print("start", flush=True)
child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[600], daemon=True)
child.start()
before = state()
result = gradlab.train(
    pd.read_csv("houses.csv"), "price", grid={"model": ["mean", "normal_equation"]}, root="there"
)
print(result.recommendation.label, state() == before, child.is_alive())
"""


def test_it_logs_the_runs_that_the_command_logs(project, new_project):
    settings = FEW_TREES | {"dataset": {"drop": ["estate"]}}
    result = gradlab.train(
        project.folder / "houses.csv", "price", settings=settings, grid=DEPTHS, root=project.folder
    )
    other = new_project()
    other.run(
        "train", "-m", *HOUSES, "model.n_trees=20", "dataset.drop=estate", "model.max_depth=1,2"
    )

    ours, theirs = (
        {run.info.run_name: (run.data.params, scores(run)) for run in each.trials()}
        for each in (project, other)
    )
    assert ours == theirs
    stored = pd.read_csv(artifact(project.runs("sweep")[0], "leaderboard.csv"))
    pd.testing.assert_frame_equal(result.leaderboard, stored)
    pd.testing.assert_frame_equal(gradlab.compare(root=project.folder).leaderboard, stored)
    best = gradlab.load_model(root=project.folder)
    np.testing.assert_array_equal(result.model.predict(houses()), best.predict(houses()))


def test_a_frame_scores_as_its_file_and_its_model_needs_no_store(project, tmp_path):
    result = gradlab.train(houses(), "price", settings=FEW_TREES, root=project.folder)
    (run,) = project.trials()
    assert scores(project.train(*HOUSES, "model.n_trees=20")) == scores(run)

    folder = shutil.copytree(artifact(run, "model"), tmp_path / "sent")
    for path in folder, folder / "model.gradlab":
        assert gradlab.load_model(path).predict(houses()).shape == (400,)
    assert result.model.predict(houses()).shape == (400,)
    colleague = type(project)(tmp_path)
    assert (
        "400 rows" in colleague.run("predict", "run=sent", "input=houses.csv", "output=o.csv").out
    )
    assert not (tmp_path / "mlruns").exists()


def test_a_failed_trial_is_in_the_result_but_a_mistake_raises(project):
    project.own_model("bad", "bad.Bad", "from sklearn.svm import SVR\nclass Bad(SVR): fit = None")
    result = gradlab.train(houses(), "price", grid={"model": ["bad", "mean"]}, root=project.folder)
    assert result.leaderboard.standing.tolist() == ["leader", "failed", "baseline"]

    lone = gradlab.train(houses(), "price", settings={"model": "bad"}, root=project.folder)
    assert (len(lone.failures), lone.recommendation) == (1, None)
    for settings in {"model.max_dept": 2}, {"model": "boostin"}:
        with pytest.raises(UserError, match="Did you mean"):
            gradlab.train(houses(), "price", settings=settings, root=project.folder)


def test_a_store_that_was_deleted_between_calls_is_made_again(project):
    for _ in range(2):
        gradlab.train(houses(), "price", settings={"model": "mean"}, root=project.folder)
        assert len(project.trials()) == 1
        shutil.rmtree(project.folder / "mlruns")


def test_a_later_call_has_the_same_workers_unless_they_have_left(project, new_project, monkeypatch):
    monkeypatch.setattr(workers, "_resting", defaultdict(list))  # other tests' may be near a limit

    def workers_after_a_call(root):
        gradlab.train(houses(), "price", settings=FEW_TREES | {"workers": 1}, root=root)
        return {one for one in psutil.Process().children(recursive=True) if is_in(one, root)}

    def is_in(process, folder):
        with suppress(psutil.NoSuchProcess):
            return process.cwd() == str(folder)

    (worker,) = workers_after_a_call(project.folder)
    assert workers_after_a_call(new_project().folder) == {worker}
    worker.kill()
    (successor,) = workers_after_a_call(project.folder)
    assert successor != worker
    assert scores(project.trials()[0]) == scores(project.trials()[1])


def test_a_later_call_sees_new_data_and_an_edited_estimator(project):
    def total_ratio(model):
        file, settings = project.folder / "houses.csv", {"model": model, "split": "random"}
        result = gradlab.train(file, "price", settings=settings, root=project.folder)
        return result.trials[0].metrics["train_total_ratio"]

    assert total_ratio("mean") == pytest.approx(1)
    for factor in 2, 3:
        project.own_model("scaled", "scaled.Scaled", SCALED.format(factor))
        assert total_ratio("scaled") == pytest.approx(factor)
    houses(100).to_csv(project.folder / "houses.csv", index=False)
    total_ratio("mean")
    assert project.trials()[-1].data.params["source.data.rows"] == "100"


def test_the_roots_module_comes_before_the_callers(project, new_project, monkeypatch):
    caller = new_project()
    for each, factor in (project, 2), (caller, 3):
        each.own_model("scaled", "scaled.Scaled", SCALED.format(factor))
    monkeypatch.syspath_prepend(caller.folder)
    (project.folder / "polars.py").write_text("raise SystemExit")  # but never before a library
    settings = {"model": "scaled", "+dataset.derive.half": "area / 2"}
    result = gradlab.train(houses(), "price", settings=settings, root=project.folder)
    assert result.trials[0].metrics["train_total_ratio"] == pytest.approx(2)

    project.own_model("scaled", "scaled.Scaled", "class Scaled(")
    with pytest.raises(UserError, match=r"cannot be imported: .*scaled.py, line 1"):
        gradlab.train(houses(), "price", settings=settings, root=project.folder)


def test_threads_can_start_new_stores_at_once(tmp_path):
    def train(name):
        return gradlab.train(houses(), "price", settings={"model": "mean"}, root=tmp_path / name)

    with ThreadPoolExecutor() as pool:
        assert [len(result.trials) for result in pool.map(train, "ab")] == [1, 1]


def test_a_script_with_no_main_guard_is_left_alone(project):
    (project.folder / "script.py").write_text(SCRIPT)
    shutil.copytree(project.folder / "mlruns", project.folder / "there/mlruns")
    outcome = project.command("script.py", program=sys.executable)
    assert (outcome.out, outcome.err) == ("start\nnormal_equation True True\n", "")


def test_a_notebook_shows_the_report(project):
    cell = "import gradlab; gradlab.train('houses.csv', 'price', settings={'experiment': 'l2'})"
    manager, client = start_new_kernel(cwd=project.folder, startup_timeout=200)
    messages = []
    try:
        client.execute_interactive(cell, output_hook=messages.append, timeout=600)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    shown = [message["content"] for message in messages if "data" in message["content"]]
    assert shown, messages
    assert "Recommended" in shown[0]["data"]["text/html"]
    assert all(message["content"].get("name") != "stdout" for message in messages)


def test_settings_that_were_scored_on_other_rows_get_no_advice(project):
    settings = {"model": "normal_equation"}
    for shares in [0.1, 0.2, 0.3], [0, 0.1, 0.2]:
        grid = {"split.val": shares}
        result = gradlab.train(houses(), "price", settings=settings, grid=grid, root=project.folder)
        assert "Not paired" in str(result)
        assert "edge of the grid" not in " ".join(result.findings)
