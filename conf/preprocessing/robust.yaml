# `standard`, for tables with skewed numbers or far-out values. It is learned from training rows.
defaults: [standard, _self_]

name: robust
tame: true  # bounds far-out values, and adds a logarithm-like column beside each skewed one
