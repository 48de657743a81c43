# gradlab predict run=best input=new.csv output=predictions.csv
defaults: [_self_, hydra: quiet]

run: best      # a run id, models:/NAME@ALIAS, a model's folder, or best: what the latest `train` produced
input: null    # raw rows, in any form that training reads
output: null   # a .csv or .parquet file, for the input's rows with a `prediction` column
explain: null  # a row of the input, counted from 1, whose prediction to take apart
