"""scikit-learn estimators. Nothing here knows of Hydra, MLflow, files or progress bars."""
