# Cross-validation on a small table, and one random split on a large one. A note says which.
name: auto
val: null     # a share of the rows here means one split, whatever the table's size; may be 0
test: 0.15    # share that is only reported; may be 0, and dataset.test_path replaces it
test_seed: 0  # draws the test rows, which `seed` leaves alone: no seed ever validates on them
