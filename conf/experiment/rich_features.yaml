# @package _global_
# gradlab train experiment=rich_features dataset.path=DIR
# The transaction study's five features beside a richer set, on the same rows and three seeds.
dataset:
  outliers:
    sigmas: null  # large purchases are real, and these features can explain them

model:  # for boosting; the other models have no such keys
  n_trees: 3000
  max_depth: 10

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: transactions,transactions_rich
      model: batch_gd,sgd,normal_equation,boosting,network
      seed: 0,1,2
