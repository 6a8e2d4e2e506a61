"""A lesson, a problem, a fit and the saved records: what every estimator and study shares."""
