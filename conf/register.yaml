# gradlab register run=best name=prices alias=champion at_least.val_r2=0.8
defaults: [_self_, hydra: quiet]

run: best            # a run id, or best: what the latest `train` produced
name: null           # of the registered model
alias: null          # then the model is models:/NAME@ALIAS
at_most: {}          # upper limits on metrics: at_most.val_rmse=50
at_least: {}         # lower limits on metrics: at_least.val_r2=0.8
beat_baseline: true  # refuse a model whose objective is no better than the best constant's
