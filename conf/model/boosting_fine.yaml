# Boosting for sharp rules with little noise: shallow trees that see most columns, and tiny leaves.
# Other keys: see boosting.yaml.
defaults: [boosting, _self_]

name: boosting_fine
learning_rate: 0.05
max_depth: 5
min_samples_leaf: 2
l2_penalty: 5.0
subsample: 0.7
max_features: 0.8
