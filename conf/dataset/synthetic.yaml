# Five inputs through a small random network, as in the boosting study. Keys: see table.yaml.
defaults:
  - table
  - _self_
  - override /preprocessing@_global_.preprocessing: standard

name: synthetic
generator: synthetic  # used when there is no path
target: -1            # the last column
