# The exact least-squares line, which both descents are heading for.
name: normal_equation
_target_: gradlab.models.linear.NormalEquationRegressor
l2_penalty: 0.0  # adds l2_penalty · ‖w‖² / 2 to half the mean squared error
