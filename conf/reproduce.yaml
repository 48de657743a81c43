# gradlab reproduce run=ID
defaults: [_self_, hydra: quiet]

run: best        # a run id, models:/NAME@ALIAS, or best: what the latest `train` produced
path: null       # where the data is now, if it has moved
test_path: null  # and the separate test file
