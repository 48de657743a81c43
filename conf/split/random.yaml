# Rows at random, by `seed`. Identical rows stay on one side.
name: random
val: 0.15   # share of the rows that stops training early and ranks trials; may be 0
test: 0.15  # share that is only reported; may be 0, and dataset.test_path replaces it
test_seed: 0  # draws the test rows, which `seed` leaves alone: no seed ever validates on them
