# @package _global_
# gradlab train experiment=models
# The main job: our models beside the mean baseline, and a blend of them.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: mean,batch_gd,sgd,normal_equation,boosting,boosting_fine,network
