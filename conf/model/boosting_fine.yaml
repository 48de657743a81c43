# Boosting for tables with little noise: every column at each node, and leaves of one row.
# Other keys: see boosting.yaml.
defaults: [boosting, _self_]

name: boosting_fine
learning_rate: 0.05
max_depth: 5
min_samples_leaf: 1
subsample: 0.8
max_features: 1.0
