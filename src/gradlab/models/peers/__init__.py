"""Other libraries' regressors behind gradlab's settings, stopping rule and history."""
