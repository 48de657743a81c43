# CatBoost, from the boosters extra.
defaults:
  - override /preprocessing@_global_.preprocessing: native

name: catboost
_target_: gradlab.models.peers.catboost.CatBoostRegressor
n_trees: 1000  # the most trees
learning_rate: 0.1  # the share of each tree's output that is added
max_depth: 6  # the most splits from root to leaf
patience: 50  # stop after this many trees without a fall in validation loss; null keeps every tree
tol: 1.0e-6  # the least fall that counts, as a share of the best constant's loss
loss: squared  # squared, absolute, huber, quantile, poisson or tweedie
quantile: 0.5  # the level of the quantile loss
power: 1.5  # of the tweedie loss, between 1 and 2
monotone: null  # the only way in which a column may move the prediction, such as {area: 1, age: -1}
options: null  # further settings under the library's own names, such as {l2_leaf_reg: 10}
