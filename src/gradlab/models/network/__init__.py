"""Multilayer networks on column embeddings, trained by mini-batch gradient descent."""

from gradlab.models.network.estimator import NetworkRegressor

__all__ = ["NetworkRegressor"]
