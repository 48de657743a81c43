# MLflow is the record, so Hydra writes no logs or folders of its own.
defaults:
  - override job_logging: none
  - override hydra_logging: none

output_subdir: null
job:
  name: gradlab  # begins the names of a cluster's jobs
callbacks:
  slurm_guard:
    _target_: gradlab.commands.launching.guards.SlurmGuard
run:
  dir: .
sweep:
  dir: .gradlab/launches/${now:%Y%m%d-%H%M%S-%f}  # for launchers that need a folder
  subdir: .
help:
  template: |
    Give any setting as KEY=VALUE. These are the defaults:

    $CONFIG
    Config groups, chosen as GROUP=NAME:

    $APP_CONFIG_GROUPS
