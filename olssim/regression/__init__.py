"""Fitting one batch of samples: design, error covariance, estimators, inference and diagnostics."""
