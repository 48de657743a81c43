# Boosting with large steps and small trees, for experiment=patience.
defaults: [boosting, _self_]

learning_rate: 0.5
max_depth: 2
