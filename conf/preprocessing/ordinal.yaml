# For trees that take only numbers. All of it is learned from training rows.
name: ordinal
impute: mean         # fills blank numbers: mean or median. A blank category is a level.
scale: false         # trees do not need it
categories: ordinal  # 0, 1, 2, ... in sorted order; a value not seen in training is -1
tame: false          # see robust.yaml
