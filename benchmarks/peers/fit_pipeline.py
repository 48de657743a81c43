"""Register the pipeline that predict.py loads: `fit_pipeline.py CSV TREES DEPTH RATE`."""

import sys

import mlflow
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

path, trees, depth, rate = sys.argv[1:]
X = pd.read_csv(path).sample(frac=0.7, random_state=0)
y = X.pop("y")
text = list(X.select_dtypes(exclude="number"))
encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
pipeline = make_pipeline(
    make_column_transformer((encoder, text), remainder="passthrough"),
    LGBMRegressor(
        n_estimators=int(trees),
        max_depth=int(depth),
        num_leaves=2 ** int(depth),
        learning_rate=float(rate),
        verbosity=-1,
    ),
)
pipeline.fit(X, y, lgbmregressor__categorical_feature=list(range(len(text))))

mlflow.set_tracking_uri("sqlite:///mlflow.db")
mlflow.sklearn.log_model(
    pipeline,
    name="model",
    registered_model_name="pipeline",
    pip_requirements=["lightgbm", "scikit-learn"],
    serialization_format="cloudpickle",  # loads faster than the default, skops
)
