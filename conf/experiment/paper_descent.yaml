# @package _global_
# gradlab train experiment=paper_descent dataset.path=DIR
# Kuriko Iwai's transaction study: its two descents, beside the exact answer.
defaults:
  - override /dataset: transactions

seed: 42
split:
  val: 0
  test: 0.2

dataset:
  cleaning:
    blank_zip: {column: zip, drop_if: blank}  # as the study did
  outliers:
    sigmas: null  # the study's filter removes nothing

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: paper_batch_gd,paper_sgd,normal_equation
