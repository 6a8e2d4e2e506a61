"""What several estimators share: their targets, and the way from numbers to a `Fit`."""
