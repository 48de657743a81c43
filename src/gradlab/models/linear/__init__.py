"""Three solvers of one objective, over m rows:

    J(w, b) = ‖Xw + b − y‖² / (2m) + l2_penalty · ‖w‖² / 2

With sample weights, the first term is a weighted mean. Throughout, a `point` is the weights
followed by the intercept.
"""

from gradlab.models.linear.batch import BatchGDRegressor
from gradlab.models.linear.normal_equation import NormalEquationRegressor
from gradlab.models.linear.stochastic import StochasticGDRegressor

__all__ = ["BatchGDRegressor", "NormalEquationRegressor", "StochasticGDRegressor"]
