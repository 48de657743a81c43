# The keys are gradlab's, so that both sides of a benchmark take the same overrides.
defaults:
  - _self_
  - model: boosting

dataset:
  path: ???
  target: ???
seed: 0
threads: 0  # for LightGBM; 0 is one for each core
