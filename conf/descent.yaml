# gradlab descent learning_rates=[0.1,0.5,1.05]
defaults: [_self_, hydra: quiet]

learning_rates: [0.1, 0.3, 0.8, 0.9]  # one panel each
start: 9                              # on J(x) = x² − 4x + 1
max_steps: 100
min_step: 1.0e-6                      # stop before a step smaller than this
mlflow_experiment: null               # null is MLFLOW_EXPERIMENT_NAME, or else gradlab
