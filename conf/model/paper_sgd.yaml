# Stochastic descent as the transaction study ran it.
defaults: [sgd, _self_]

learning_rate: 0.001
n_iterations: 200
l2_penalty: 0.01
patience: null
