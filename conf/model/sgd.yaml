# A linear model, fitted by gradient descent on one row, or a few, at a time.
name: sgd
_target_: gradlab.models.linear.StochasticGDRegressor
learning_rate: auto  # a number, or auto for a stable rate that suits the data
l2_penalty: 0.0  # adds l2_penalty · ‖w‖² / 2 to half the mean squared error
n_iterations: 200  # the most epochs
tol: 1.0e-5  # the least fall in validation loss that counts, as a share of the mean predictor's loss
patience: 10  # stop after this many epochs without such a fall; null runs every epoch
batch_size: 1  # rows in one update
schedule: auto  # constant; decaying (rate / (1 + k/4) after k epochs); auto decays only the auto rate
