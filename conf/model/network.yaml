# The mean of several small multilayer networks. docs/network.md has the mathematics.
defaults:
  - override /preprocessing@_global_.preprocessing: native

name: network
_target_: gradlab.NetworkRegressor
learning_rate: 0.007  # about how far one step can move a weight
l2_penalty: 0.03  # each step divides the weights by 1 + learning_rate · l2_penalty
n_iterations: null  # the most epochs; null: by the table's size, so that time stays bounded
batch_size: null  # the most rows in a step; null: about the square root of the table's
width: 64  # the units in each hidden layer
depth: 3  # the number of hidden layers
n_members: 4  # the number of networks
patience: 30  # stop after this many epochs without improvement on validation rows; null: never
tol: 1.0e-5  # the least improvement, as a share of the best constant's training loss
loss: squared  # or absolute, huber, quantile, poisson, gamma, tweedie
quantile: 0.5  # for loss=quantile
power: 1.5  # for loss=tweedie, between 1 and 2
