# gradlab generate rows=1000000 output=data/million
defaults: [_self_, hydra: quiet]

kind: transactions      # or synthetic, or diabetes
rows: null              # up to 13305915; null is the size that training generates
seed: 0
output: data/generated  # the folder; files that are already there are never replaced
