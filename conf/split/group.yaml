# Whole groups at random, to score a model on customers, sites or patients that it never saw.
defaults: [random, _self_]

name: group
column: null  # rows with the same value here stay on one side
