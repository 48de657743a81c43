# One least-squares regression tree.
defaults:
  - override /preprocessing@_global_.preprocessing: native

name: tree
_target_: gradlab.TreeRegressor
max_depth: 8  # the most questions on the way to a leaf, up to 32
min_samples_split: 2  # a node with fewer rows is not split
min_samples_leaf: 10  # no leaf has fewer rows
max_bins: 255  # the most bins for a numeric column, up to 255
