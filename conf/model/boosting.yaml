# Gradient-boosted trees. docs/boosting.md has the mathematics.
defaults:
  - override /preprocessing@_global_.preprocessing: native

name: boosting
_target_: gradlab.BoostingRegressor
n_trees: null  # the most trees to grow; null: until `patience` ends the fit, within a budget
learning_rate: 0.025  # the share of each tree's output that is added
max_depth: 8  # the most questions on the way to a leaf, up to 32
min_samples_split: 2  # a node with fewer rows is not split
min_samples_leaf: 5  # no leaf has fewer rows
l2_penalty: 2.0  # shrinks leaves, as if each had this many more rows with no residual
subsample: 0.6  # the chance that a row helps to grow a given tree
max_features: 0.5  # the share of the columns that each node draws and chooses among
max_bins: 255  # the most bins for a numeric column, up to 255
patience: 100  # stop after this many trees without improvement on validation rows; null: never
tol: 1.0e-5  # the least improvement, as a share of the best constant's training loss
loss: squared  # or absolute, huber, quantile, poisson, gamma, tweedie
quantile: 0.5  # the level that loss=quantile predicts
power: 1.5  # of loss=tweedie: between 1 (poisson) and 2 (gamma)
monotone: null  # {area: 1, age: -1}: the prediction never falls with area, and never rises with age
