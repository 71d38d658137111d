"""The edge for Python users: adapt, the fitted model and its format, the estimator."""
