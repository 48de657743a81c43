# One trial. Override any key on the command line: gradlab train model=sgd model.l2_penalty=0.1
defaults:
  - _self_
  - preprocessing: standard  # unless the dataset or the model asks for another
  - dataset: transactions
  - split: auto
  - model: boosting
  - experiment: null
  - hydra: quiet
  - override hydra/sweeper: gradlab

seed: 0                   # draws the validation rows, and seeds the model
objective: auto           # ranks trials: val_rmse, val_log_rmse for a log target, or the loss's own
accuracy_tolerance: 0.15  # a prediction is accurate within this share of the actual value
margin: 0.01              # a cheaper tie is recommended if it is surely this close to the leader
refit: true               # end by training the recommendation once more, on all rows

mlflow_experiment: null     # where the runs go; null is MLFLOW_EXPERIMENT_NAME, or else gradlab
force: false                # true trains every trial anew, rather than reusing those that exist
workers: null               # processes in a sweep; null is one for each core that memory allows
cache_gb: 10                # size limit of the stage cache; 0 turns it off
