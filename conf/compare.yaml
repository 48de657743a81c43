# gradlab compare sweep=ID, or gradlab compare runs=ID,ID,ID
defaults: [_self_, hydra: quiet]

sweep: latest    # a sweep's run id, or the start of one; A,B judges two sweeps together
runs: []         # trials to compare instead of a sweep's
objective: auto  # any validation metric; auto is the one that the trials were run with
level: 0.95      # how sure the intervals are, all at once
margin: null     # how close to the leader a cheaper recommendation must be (null: as in the sweep)
output: null     # a folder to write report.html and leaderboard.csv into
