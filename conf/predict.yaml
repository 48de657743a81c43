# gradlab predict run=best input=new.csv output=predictions.csv
defaults: [_self_, hydra: quiet]

run: best      # a run id, models:/NAME@ALIAS, a model's folder, or best: what the latest `train` produced
input: null    # raw rows, in any form that training reads
output: null   # a .csv or .parquet file, for the input's rows with a `prediction` column
interval: null        # a level such as 0.9, which adds `lower` and `upper`
contributions: false  # add each column's contribution to the prediction
keep: null     # the input columns to copy, such as [Id] (null: all)
column: null   # another name for `prediction`; a log target's `expected` is then left out
explain: null  # a row of the input, counted from 1, whose prediction to take apart
trace: false   # with `explain`, list every tree of a boosted model
