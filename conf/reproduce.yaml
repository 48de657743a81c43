# gradlab reproduce run=ID
defaults: [_self_, hydra: quiet]

run: best        # a run id, models:/NAME@ALIAS, or best: what the latest sweep recommends
path: null       # where the data is now, if it has moved
test_path: null  # and the separate test file
