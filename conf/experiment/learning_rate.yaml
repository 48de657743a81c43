# @package _global_
# gradlab train experiment=learning_rate
# Batch descent with a fixed budget of steps, from rates that never arrive to ones that diverge.
defaults:
  - override /model: batch_gd

model:
  n_iterations: 200

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.learning_rate: 0.001,0.003,0.01,0.03,0.1,0.3,1,3
