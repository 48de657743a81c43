# The earliest rows train, the next validate and the latest test.
defaults: [random, _self_]

name: time
column: null  # dates or numbers; rows of the same moment stay on one side
