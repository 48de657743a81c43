# @package _global_
# gradlab train experiment=l2
# The exact linear model, from a penalty that changes nothing to one that leaves only the mean.
defaults:
  - override /model: normal_equation

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.l2_penalty: 0.0001,0.001,0.01,0.1,1,10,100
