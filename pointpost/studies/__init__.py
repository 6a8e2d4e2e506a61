"""The three jobs (compare, converge, calibrate), their measures and their results."""
