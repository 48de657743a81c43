# A linear model, fitted by gradient descent on all rows at once.
name: batch_gd
_target_: gradlab.models.linear.BatchGDRegressor
learning_rate: auto  # a number, or auto for half the largest stable rate
l2_penalty: 0.0  # adds l2_penalty · ‖w‖² / 2 to half the mean squared error
n_iterations: 10000  # the most steps
tol: 1.0e-6  # the least fall in validation loss that counts, as a share of the mean predictor's loss
patience: 100  # stop after this many steps without such a fall; null takes every step
