import io
import re

import numpy as np
import pytest
from PIL import Image

from gradlab.reports.page import verdict_html
from gradlab.reports.paper import paper_files
from gradlab.verdict.judging import judge
from tests.reports.examples import awkward
from tests.verdict.made_up import rate_sweep, trial

pytestmark = pytest.mark.filterwarnings("error")


def tables(*values):
    trials = [trial({"model.a_b": value}, 1 + n, draw=n) for n, value in enumerate(values)]
    verdict = judge(trials, "val_rmse")
    for entry in verdict.entries:
        entry.curves = {}
    files = paper_files(verdict)
    return verdict, files["leaderboard.md"].decode(), files["leaderboard.tex"].decode()


def test_each_chart_of_the_report_is_a_vector_file_and_a_sharp_image():
    verdict = judge(rate_sweep(), "val_rmse")
    files = paper_files(verdict)
    pdfs = [name for name in files if name.endswith(".pdf")]
    assert pdfs[0] == "charts/01-val_rmse-by-learning_rate.pdf"
    assert len(pdfs) == verdict_html(verdict, "", []).count("<figure")
    for name in pdfs:
        assert files[name].startswith(b"%PDF") and b"/Subtype /Image" not in files[name]
        image = Image.open(io.BytesIO(files[name.replace(".pdf", ".png")])).convert("L")
        assert image.width > 1500
        assert 0.01 < (np.asarray(image) < 200).mean() < 0.2
    assert paper_files(verdict) == files


def test_users_text_never_shapes_a_path():
    names = paper_files(awkward())
    assert all(re.fullmatch(r"(charts/)?[a-z0-9_-]{1,80}\.[a-z]+", name) for name in names)


def test_both_tables_hold_the_scores_and_the_baseline():
    verdict, markdown, latex = tables(0.03566929395492823, 2)
    score, baseline = (
        verdict.cell("val_rmse", scores) for scores in (verdict.entries[0].scores, verdict.baseline)
    )
    assert f"| 1 | recommended | 0.03567 | {score} |" in markdown
    assert f"|  |  | mean baseline | {baseline} |" in markdown
    assert f"\n1 & recommended & 0.03567 & {score} &" in latex
    assert f"\n &  & mean baseline & {baseline} & $-$0.0" in latex


def test_users_text_stays_text_in_both_tables():
    _, markdown, latex = tables("a|b\n*c* <i> _d_ [e](f)", r"\input{x} 5% & $y^2$ #~")
    assert "| a_b |" in markdown
    assert r"| a\|b \*c\* \<i> \_d\_ [e]\(f) |" in markdown
    assert r"& a\_b &" in latex
    assert (
        r"& \textbackslash{}input\{x\} 5\% \& \$y\textasciicircum{}2\$ \#\textasciitilde{} &"
        in latex
    )
