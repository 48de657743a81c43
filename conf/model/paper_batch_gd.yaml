# Batch descent as the transaction study ran it.
defaults: [batch_gd, _self_]

learning_rate: 0.001
n_iterations: 10000
l2_penalty: 0.0
patience: null
