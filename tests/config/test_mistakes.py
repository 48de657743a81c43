"""Each mistake gets one line that names its cause, and nothing is logged."""

import pytest

from tests.project import HOUSES

TABLE = " ".join(HOUSES)


@pytest.fixture(scope="module")
def project(new_project):
    return new_project()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("trian", "Did you mean 'train'?"),
        ("train modle=sgd", "no setting 'modle'. Did you mean 'model'?"),
        ("train model=boostin", "no model 'boostin'. Did you mean 'boosting'?"),
        ("train experiment=l3", "no experiment 'l3'."),
        ("train model.lerning_rate=0.1", "Did you mean 'learning_rate'?"),
        ("train model.learning_rate=-0.1", "model.learning_rate must be"),
        ("train model.max_depth=1000", "model.max_depth must be"),
        ("train model=mean model.n_trees=5", "Model mean has no setting 'model.n_trees'"),
        ("train model._target_=os.system", "not a scikit-learn regressor"),
        ("train dataset.pth=x", "no setting 'dataset.pth'. Did you mean 'path'?"),
        ("train dataset.cleaning.errors.drop_if=fill", "Did you mean 'filled'?"),
        ("train split.val=0.6 split.test=0.5", "must sum to less than 1"),
        ("train split.val=-1", "split.val must be a number >= 0.0, not -1."),
        ("train seed=abc", "seed must be a whole number, not abc."),
        ("train objective=test_rmse", "validation score, and 'test_rmse' is not"),
        (f"train {TABLE} objective=val_log_rmse", "needs dataset.log_target=true"),
        ("train max_depth=2", "Did you mean 'model.max_depth'?"),
        ("train dataset.path=houses.csv", "add dataset=table"),
        ("train model=null", "model cannot be null"),
        ("train model=sgd preprocessing=native", "cannot have preprocessing=native"),
        (f"train -m {TABLE} dataset.drop=[area],[twon]", "Did you mean 'town'?"),
        ("train model.n_trees=5,10", "add -m"),
        ("train boosting", "expected SETTING=VALUE"),
        ("train dataset=table dataset.path=house.csv", "Did you mean 'houses.csv'?"),
        (f"train {TABLE} dataset.drop=[aera]", "Did you mean 'area'?"),
        (f"train experiment=models {TABLE} dataset.target=prize", "Did you mean 'price'?"),
        (f"train {TABLE} split.gap=3", "needs split=time"),
        (f"train {TABLE} split=auto split.folds=3 split.val=0.1", "not both"),
        (f"train {TABLE} split=time split.column=sold split.gap=5000", "before a split.gap"),
        (f"train {TABLE} dataset.target=area objective=val_pinball", "'val_pinball_0.9'?"),
        (
            "train model.loss=poisson dataset.log_target=false dataset.cleaning.refunds=null",
            "in row",
        ),
        (f"train {TABLE} split=group", "set split.column"),
        (f"train {TABLE} split=time split.column=town", "needs dates or numbers"),
        (f"train {TABLE} split=kfold split.column=town", "are too few"),
        ("train -m model=sgd,mean model.n_trees=5,10", "No model in this sweep has"),
        ("train -m model.learning_rate=0.1,-1", "model.learning_rate must be"),
        ("train -m model=sgd,boostin", "Did you mean 'boosting'?"),
        ("train -m seed=range(1000000000)", "more than 10,000 trials"),
        ("train -m seed=range(200) model.n_trees=range(1,200)", "more than 10,000 trials"),
        ("train -m model.learning_rate=interval(0,1)", "continuous range"),
        ("compare", "no sweep here yet"),
        ("compare runs=abcdef12", "no run 'abcdef12'"),
        ("predict output=x.csv", "input must be set"),
        ("predict input=houses.csv", "output=FILE"),
        ("predict input=houses.csv output=x.csv run=models:/none@none", "none"),
        ("register nam=x", "Did you mean 'name'?"),
        ("generate rows=99999999", "13,305,915"),
        ("descent learning_rates=[-1]", "must be a number > 0"),
    ],
)
def test_refusal(project, command, message):
    assert message in project.refusal(*command.split())
    assert project.store.search("") == []


def test_the_real_command_shows_no_traceback(project):
    outcome = project.command("train", "sed=1", check=False)
    assert (outcome.code, outcome.err) == (
        1,
        "error: There is no setting 'sed'. Did you mean 'seed'?\n",
    )
