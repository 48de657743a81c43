import csv
import io
import subprocess
import sys

import pytest

from gradlab.reports.leaderboard import verdict_csv, verdict_text
from gradlab.verdict.judging import judge
from tests.verdict.made_up import failed, grid_sweep, rate_sweep, trial


def csv_rows(trials):
    return list(csv.DictReader(io.StringIO(verdict_csv(judge(trials, "val_rmse")))))


def test_scores_line_up_on_the_decimal_point_beside_the_baseline():
    lines = verdict_text(judge(rate_sweep(), "val_rmse")).split("\n\n")[1].splitlines()
    point = lines[0].index("val_rmse") + len("val_rmse") - 5
    assert [line[point] for line in lines[1:] if "diverged" not in line] == ["."] * 7
    assert "mean baseline" in lines[-1]


def test_a_big_sweep_is_shortened_but_keeps_the_recommendation_and_every_failure():
    trials = grid_sweep() + [failed({"model.max_depth": 100 + n}, f"Cause {n}.") for n in range(20)]
    trials[-22].metrics["cost"] = 1
    verdict = judge(trials, "val_rmse")
    text = verdict_text(verdict)
    assert "and 56 more" in text
    assert ", recommended" in text
    assert all(f"Cause {n}." in text for n in range(20))


def test_the_csv_holds_exact_numbers():
    trials = rate_sweep()
    by_run = {row["run_ids"]: row for row in csv_rows(trials)}
    best = min(each.metrics["val_rmse"] for each in trials[2:])
    for each in trials[2:]:
        row = by_run[each.run_id]
        assert float(row["val_rmse"]) == each.metrics["val_rmse"]
        assert float(row["gap"]) == pytest.approx(each.metrics["val_rmse"] - best)
    assert by_run[trials[0].run_id]["val_rmse"] == ""
    assert float(by_run[""]["val_rmse"]) == trials[2].metrics["baseline_val_rmse"]


def test_a_searched_value_is_brief_in_the_terminal_and_exact_in_the_csv():
    rates = ["0.03566929395492823", "1.2345678901234e-05", "0.00012345"]
    trials = [trial({"model.learning_rate": rate}, 1 + n) for n, rate in enumerate(rates)]
    text = verdict_text(judge(trials, "val_rmse"))
    assert {"0.03567", "1.235e-05", "0.00012345", "learning_rate=0.03567"} <= set(text.split())
    assert rates[0] not in text.replace(f"Run {trials[0].run_id}", "")
    assert {row["model.learning_rate"] for row in csv_rows(trials)[:-1]} == set(rates)


def test_formulas_stay_text_in_the_csv_and_negative_numbers_stay_numbers():
    values = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1+1"]
    rows = csv_rows([trial({"=key": value}) for value in [*values, "-1", 'Price ($), "net"']])
    expected = {*(f"'{value}" for value in values), "-1", 'Price ($), "net"'}
    assert {row["'=key"] for row in rows[:-1]} == expected


def test_the_verdict_needs_no_matplotlib():
    modules = "gradlab.verdict.judging, gradlab.reports.leaderboard, gradlab.reports.page"
    code = f"import sys, {modules}; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
