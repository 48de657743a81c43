# Disease progression in 442 patients (Efron et al. 2004), from scikit-learn. Keys: see table.yaml.
defaults:
  - table
  - _self_
  - override /preprocessing@_global_.preprocessing: standard

name: diabetes
generator: diabetes  # used when there is no path
target: -1           # the last column
