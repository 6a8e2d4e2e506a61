"""The three jobs (compare, converge, calibrate), their measures, and saving and loading."""
