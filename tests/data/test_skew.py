import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from gradlab.config.composing import compose
from gradlab.data.encoding import Encoder


def error(train, test, tame):
    fitted = Encoder.fit(train.drop(columns="y"), "one_hot", "mean", True, tame)
    encoder = Encoder(**json.loads(json.dumps(asdict(fitted))))
    model = LinearRegression().fit(encoder.transform(train), train["y"])
    return np.sqrt(np.mean((model.predict(encoder.transform(test)) - test["y"]) ** 2))


def rents(relation, seed):
    rng = np.random.default_rng(seed)
    area = rng.lognormal(4, 0.7, 2000)
    return pd.DataFrame({"area": area, "y": relation(area) + rng.normal(0, 100, 2000)})


@pytest.mark.parametrize(
    ("relation", "most"), [(lambda x: 900 * np.log(x), 0.5), (lambda x: 10 * x, 1.02)]
)
def test_a_curve_is_followed_and_a_straight_line_is_not_spoilt(relation, most):
    train, test = rents(relation, 0), rents(relation, 1)
    assert error(train, test, tame=True) < most * error(train, test, tame=False)


def test_a_far_out_value_moves_the_prediction_only_so_far():
    train, test = (rents(lambda x: 10 * x, seed) for seed in (0, 1))
    test.loc[0, "area"] = 1e6
    assert error(train, test, tame=True) < 300 < 1e5 < error(train, test, tame=False)


def test_only_a_skewed_column_gets_a_bend_and_it_is_uncorrelated():
    train = rents(np.sqrt, 0).assign(rare=[1, *[0] * 1999], blank=np.nan, same=3)
    train["falling"] = -train["area"]
    encoder = Encoder.fit(train, "one_hot", "mean", True, tame=True)
    assert encoder.output_names[6:] == ["area (bend)", "falling (bend)"]
    assert encoder.sources == [*train, "area", "falling"]
    X = encoder.transform(train)
    np.testing.assert_allclose(X[:, [0, 6]].T @ X[:, [0, 6]] / len(X), np.eye(2), atol=1e-9)


@pytest.mark.parametrize(
    ("overrides", "name"),
    [
        ("dataset=table model=sgd", "robust"),
        ("dataset=mine model=paper_sgd", "robust"),
        ("dataset=table experiment=l2", "robust"),
        ("dataset=table model=sgd preprocessing=standard", "standard"),
        ("dataset=table", "native"),
        ("dataset=mine model=tree", "native"),
        ("dataset=diabetes", "native"),
        ("experiment=paper_descent model=paper_sgd", "standard"),
        *(
            (f"dataset={n} model=sgd", "standard")
            for n in ("transactions_rich", "synthetic", "diabetes")
        ),
    ],
)
def test_it_is_the_default_for_a_user_s_own_table(tmp_path, overrides, name):
    (tmp_path / "conf/dataset").mkdir(parents=True)
    (tmp_path / "conf/dataset/mine.yaml").write_text("defaults: [table, _self_]\nname: mine\n")
    with compose(tmp_path, overrides.split()) as (_, config):
        assert config.preprocessing.name == name
