# Predicts the training mean: the baseline that every other model has to beat.
defaults:
  - override /preprocessing@_global_.preprocessing: native

name: mean
_target_: gradlab.models.mean.MeanRegressor
