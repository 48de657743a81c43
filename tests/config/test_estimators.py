"""Models that are made of nested parts."""

import numpy as np
import pytest
import yaml
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from gradlab import load_model
from gradlab.config.estimators import build_estimator, parameter_names, takes_blanks, targets_within
from gradlab.config.schema import ModelSpec
from gradlab.errors import UserError
from gradlab.models.foreign import dump_estimator, kinds_within, load_estimator
from tests.project import HOUSES

X = np.random.default_rng(0).normal(size=(60, 3))
Y = np.exp(X[:, 0])

FOREST = "{_target_: sklearn.ensemble.RandomForestRegressor, n_estimators: 3}"
RIDGE = "{_target_: sklearn.linear_model.Ridge}"
OURS = "{_target_: gradlab.BoostingRegressor, n_trees: 5}"
LINE = "{_target_: gradlab.NormalEquationRegressor}"
PIPELINE = "_target_: sklearn.pipeline.Pipeline\nsteps: "
VOTING = "_target_: sklearn.ensemble.VotingRegressor\nestimators: "


def spec(text, seed=7):
    params = yaml.safe_load(text)
    target = params.pop("_target_")
    if "random_state" in parameter_names(target):
        params.setdefault("random_state", seed)
    return ModelSpec(name="made", target=target, params=params)


def after(step):
    return f"{PIPELINE}[{{_target_: sklearn.{step}}}, {RIDGE}]"


@pytest.mark.parametrize(
    "text",
    [
        after("preprocessing.MinMaxScaler, feature_range: [-1, 1]"),
        after("preprocessing.SplineTransformer"),
        after("preprocessing.QuantileTransformer, n_quantiles: 9"),
        after("preprocessing.PowerTransformer"),
        after("preprocessing.KBinsDiscretizer"),
        after("impute.SimpleImputer"),
        after("decomposition.PCA, n_components: 2"),
        after("kernel_approximation.Nystroem, n_components: 9"),
        after(
            "feature_selection.SelectKBest, k: 2, "
            "score_func: {_target_: sklearn.feature_selection.f_regression}"
        ),
        after(
            "compose.ColumnTransformer, remainder: passthrough, "
            "transformers: [[a, {_target_: sklearn.preprocessing.StandardScaler}, [0, 1]]]"
        ),
        f"{PIPELINE}[[nothing, passthrough], [last, {OURS}]]",
        f"{VOTING}[{FOREST}, {OURS}, [line, {LINE}]]\nweights: [1, 2, 1]",
        f"_target_: sklearn.ensemble.BaggingRegressor\nn_estimators: 3\nestimator: {OURS}",
        f"_target_: sklearn.ensemble.AdaBoostRegressor\nn_estimators: 3\nestimator: {LINE}",
        f"""
        _target_: sklearn.ensemble.StackingRegressor
        estimators: [{FOREST}, {LINE}]
        cv: {{_target_: sklearn.model_selection.KFold, n_splits: 2}}""",
        f"""
        _target_: sklearn.compose.TransformedTargetRegressor
        regressor: {{_target_: sklearn.pipeline.Pipeline, steps: [{FOREST}]}}
        func: {{_target_: numpy.log1p}}
        inverse_func: {{_target_: numpy.expm1, _partial_: true}}""",
        f"""
        _target_: sklearn.model_selection.GridSearchCV
        estimator: {LINE}
        param_grid: {{l2_penalty: [0.1, 1]}}
        cv: {{_target_: sklearn.model_selection.KFold, n_splits: 2, shuffle: true}}""",
        """
        _target_: sklearn.gaussian_process.GaussianProcessRegressor
        kernel: {_target_: sklearn.gaussian_process.kernels.Matern}""",
    ],
)
def test_a_composite_is_repeatable_and_predicts_the_same_once_stored(text):
    model, again = (build_estimator(spec(text)).fit(X, Y) for _ in range(2))
    np.testing.assert_array_equal(again.predict(X), model.predict(X))
    np.testing.assert_array_equal(
        load_estimator(dump_estimator(model)).predict(X), model.predict(X)
    )


def test_a_pipeline_equals_the_one_made_in_python():
    made = build_estimator(
        spec(f"{PIPELINE}[{{_target_: sklearn.preprocessing.PolynomialFeatures}}, {FOREST}]")
    )
    direct = make_pipeline(PolynomialFeatures(), RandomForestRegressor(3, random_state=7))
    np.testing.assert_array_equal(made.fit(X, Y).predict(X), direct.fit(X, Y).predict(X))


def test_each_part_gets_its_own_seed_unless_it_has_one():
    seeded = FOREST.replace("}", ", random_state: 1}")
    model = build_estimator(spec(f"{VOTING}[{FOREST}, {seeded}, {FOREST}]"))
    assert [part.random_state for _, part in model.estimators] == [7, 1, 8]


def test_what_a_composite_depends_on():
    model = spec(f"{VOTING}[{FOREST}, [ours, {OURS}]]")
    assert targets_within(model)[1:] == [
        "sklearn.ensemble.RandomForestRegressor",
        "gradlab.BoostingRegressor",
    ]
    assert kinds_within(build_estimator(model)) == ("boosting", "foreign")
    assert takes_blanks(build_estimator(spec(f"{VOTING}[{OURS}, {OURS}]")))
    assert not takes_blanks(build_estimator(spec(f"{VOTING}[{OURS}, {LINE}]")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (after("decomposition.PCA, n_componets: 2"), "'model.steps.0.n_componets'. Did you mean"),
        (after("decomposition.PCA, n_components: -2"), "model.steps.0.n_components must be"),
        (after("decomposition.PAC"), "model.steps.0._target_=sklearn.decomposition.PAC cannot"),
        (after("linear_model.Lasso"), "model: All intermediate steps should be transformers"),
        (f"{PIPELINE}[{{_target_: sklearn.decomposition.PCA}}]", "its last step must be one"),
        (f"{PIPELINE}[sklearn.linear_model.Ridge]", "model.steps.0 must be a map with a _target_"),
        (f"{PIPELINE}[{{target: Ridge}}]", "model.steps.0 must be a map with a _target_"),
        (f"{PIPELINE}{{a: {RIDGE}}}", "model.steps must be a list"),
        (f"{PIPELINE}[{{_target_: pathlib.Path}}]", "is not a scikit-learn estimator"),
        (f"{PIPELINE}[{{_target_: os.getcwd}}]", "is not a scikit-learn estimator"),
        (f"{VOTING}[{{_target_: sklearn.svm.SVC}}]", "SVC should be a regressor"),
        ("_target_: sklearn.pipeline.Pipeline", "required .* 'steps'"),
        ("_target_: sklearn.svm.SVC", "is not a scikit-learn regressor"),
        ("_target_: sklearn.ensemble.BaggingRegressor\nestimator: ridge", "model.estimator must"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(text, message):
    with pytest.raises(UserError, match=message) as caught:
        build_estimator(spec(text))
    assert "\n" not in str(caught.value)


def test_a_setting_of_a_part_is_swept_and_the_model_stored(new_project):
    project = new_project()
    (project.folder / "conf/model").mkdir(parents=True, exist_ok=True)
    text = f"name: made\n{PIPELINE}[{{_target_: sklearn.preprocessing.PolynomialFeatures}}, {OURS}]"
    (project.folder / "conf/model/made.yaml").write_text(text)
    project.run("train", "-m", *HOUSES, "model=made", "model.steps.1.n_trees=2,50")
    counts = {run.data.params["model.steps.1.n_trees"] for run in project.trials()}
    assert counts == {"2", "50"}
    [member] = load_model("best", root=project.folder).members
    assert member.estimator[-1].n_trees_ == 50
