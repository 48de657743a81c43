# The earliest rows train, the next validate and the latest test.
defaults: [random, _self_]

name: time
column: null  # dates or numbers; rows of the same moment stay on one side
folds: null   # a backtest: validate on this many successive periods, each trained on its past
val: null     # each period's share of the rows (null: 0.15, or with folds, equal parts)
gap: 0        # training ends this long before what it predicts: in days, or the column's units
