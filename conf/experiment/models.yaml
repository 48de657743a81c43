# @package _global_
# gradlab train experiment=models
# The main job: our four models beside the mean baseline.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: mean,batch_gd,sgd,normal_equation,boosting
