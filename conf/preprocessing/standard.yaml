# For linear models, and safe for any regressor. All of it is learned from training rows.
name: standard
impute: mean         # fills blank numbers: mean or median. A blank category is a level.
scale: true          # numbers to mean 0 and standard deviation 1
categories: one_hot  # a value not seen in training is all zeros
tame: false          # see robust.yaml
