# @package _global_
# gradlab train experiment=paper_boosting dataset.path=TRAIN_FILE dataset.test_path=TEST_FILE
# James McCaffrey's boosting demo. Without a path it runs on generated data of the same kind.
defaults:
  - override /dataset: synthetic
  - override /model: boosting

split:
  val: 0
  test: 0.2

model:
  n_trees: 200
  max_depth: 2
  learning_rate: 0.05
  min_samples_split: 2
  min_samples_leaf: 1
  l2_penalty: 0.0
  subsample: 1.0
  max_features: 1.0
  patience: null
