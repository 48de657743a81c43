# @package _global_
# gradlab train experiment=tree_count
# Boosting without early stopping, from too few trees to too many.
defaults:
  - override /model: boosting

model:
  learning_rate: 0.1
  patience: null

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.n_trees: 3,10,30,100,300,1000,3000
