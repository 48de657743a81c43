name: sgd
learning_rate: 0.001
l2_penalty: 0.0
n_iterations: 20
patience: null  # accepted because gradlab needs it; this script never stops early
