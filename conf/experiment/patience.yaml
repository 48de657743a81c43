# @package _global_
# gradlab train experiment=patience
# Boosting with large steps, whose bumpy validation curve an impatient rule gives up on too soon.
defaults:
  - override /model: boosting_bumpy

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.patience: 1,2,5,10,20,50,100
