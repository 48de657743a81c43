# Hydra's grid syntax, with shared work, resuming and a verdict.
_target_: hydra_plugins.gradlab_sweeper.sweeper.GradlabSweeper
params: {}  # an experiment's axes, written as on the command line
