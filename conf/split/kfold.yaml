# @package _global_
# Cross-validation: each setting is one run, scored on its out-of-fold predictions.
split:
  name: kfold
  folds: 5
  fold: null    # validate only on this one, counted from 0
  test: 0.15    # share of the rows that is in no fold; may be 0
  test_seed: 0  # draws those rows
  column: null  # rows with the same value here stay in one fold

hydra:
  mode: MULTIRUN
