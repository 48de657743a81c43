# scikit-learn's Ridge.
name: sklearn_ridge
_target_: gradlab.models.peers.ridge.RidgeRegressor
l2_penalty: 1.0e-4  # as for the other linear models; Ridge's alpha is this times the training rows
options: null  # further settings of Ridge, such as {solver: lsqr}
