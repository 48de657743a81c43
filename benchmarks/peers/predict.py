"""The usual prediction script: `predict.py INPUT OUTPUT`."""

import sys

import mlflow
import pandas as pd

source, destination = sys.argv[1:]
mlflow.set_tracking_uri("sqlite:///mlflow.db")
pipeline = mlflow.sklearn.load_model("models:/pipeline/1")
rows = pd.read_csv(source, engine="pyarrow")
rows.assign(prediction=pipeline.predict(rows)).to_csv(destination, index=False)
