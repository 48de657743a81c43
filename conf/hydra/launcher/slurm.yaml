# gradlab train experiment=l2 hydra/launcher=slurm hydra.launcher.partition=NAME
# Needs the slurm extra, a folder that the nodes share, and MLFLOW_TRACKING_URI naming a server.
defaults:
  - submitit_slurm

cpus_per_task: 4       # a job's fits use them all
mem_gb: 16
timeout_min: 120
array_parallelism: 32  # jobs that are queued or running at once
