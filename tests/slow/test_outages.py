"""A server that goes away while a command is at work."""

import signal
from collections import Counter

from tests.project import HOUSES, wait_until
from tests.slow.servers import proxy, statuses

TABLE = *HOUSES, "refit=false"
GATED = "train", "-m", *TABLE, "model=gated", "model.gate=a,b", "workers=1"
WAITING = "Waiting for the MLflow server"
ENDLESS = {"MLFLOW_HTTP_REQUEST_TIMEOUT": "3600"}


def test_a_frozen_server_and_a_stopped_database_are_waited_for(server, log_in, project, gates):
    log_in()
    command = gates.start(*GATED, env=ENDLESS)
    gates.reached("a")
    with server.frozen():
        gates.open("a")
        gates.heard(WAITING)
    wait_until(lambda: statuses(project) == ["FINISHED"])
    server.postgres.stop()
    try:
        gates.open("b")
        wait_until(lambda: gates.errors.read_text().count(WAITING) > 1)
    finally:
        server.postgres.start()
    assert "Recommended" in command.communicate()[0]
    assert statuses(project) == ["FINISHED"] * 2


def test_lost_answers_and_failing_gateways_repeat_nothing(server, log_in, project, monkeypatch):
    user, seen = log_in(), Counter()

    def fail_at_first(method, path, _):
        kind = method, "file" if "mlflow-artifacts" in path else path.partition("?")[0]
        seen[kind] += 1
        fates = {1: "drop", 2: 502} if method == "PUT" or "create" in path else {1: "drop"}
        return fates.get(seen[kind]) if method != "HEAD" else None

    with proxy(server, fail_at_first) as address, monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", address)
        assert WAITING in project.run("train", *TABLE, "model=normal_equation").err
        project.run("register", f"name={user}")
    assert statuses(project) == ["FINISHED"]
    assert len(project.store.client.search_model_versions(f"name = '{user}'")) == 1
    experiment = project.store.client.get_experiment_by_name(user).experiment_id
    models = project.store.client.search_logged_models([experiment])
    assert len({model.source_run_id for model in models}) == len(models) > 0


def test_giving_up_loses_no_finished_fit(server, log_in, project, gates, monkeypatch):
    log_in()
    gates.open("a")
    trial = "train", *TABLE, "model=gated", "model.gate=a"
    is_down = False

    def fail_from_the_first_upload(method, *_):
        nonlocal is_down
        is_down |= method == "PUT"
        return 503 if is_down else None

    with proxy(server, fail_from_the_first_upload) as address:
        impatient = {"MLFLOW_TRACKING_URI": address, "MLFLOW_HTTP_REQUEST_TIMEOUT": "15"}
        outcome = project.command(*trial, env=impatient, check=False)
    assert "Gave up on the MLflow server" in outcome.err.splitlines()[-1]
    assert "Traceback" not in outcome.err
    n_fits = len(gates.fits("a"))

    project.run(*trial)
    assert len(gates.fits("a")) == n_fits
    assert statuses(project) == ["FINISHED"]


def test_sigterm_ends_the_wait_for_a_frozen_server(server, log_in, project, gates):
    log_in()
    command = gates.start(*GATED, env=ENDLESS)
    gates.reached("a")
    with server.frozen():
        gates.open("a")
        gates.heard(WAITING)
        command.send_signal(signal.SIGTERM)
        assert command.wait(timeout=120) == 130
    assert "Traceback" not in gates.errors.read_text()

    gates.open("b")
    project.run(*GATED[:-1])
    assert statuses(project) == ["FINISHED"] * 2
    assert statuses(project, "sweep") == ["FINISHED"]
