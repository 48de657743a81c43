"""Regression trees grown on histograms, alone or boosted. docs/boosting.md has the mathematics."""

from gradlab.models.trees.estimators import BoostingRegressor, TreeRegressor

__all__ = ["BoostingRegressor", "TreeRegressor"]
