"""The textbook solutions, coded directly in NumPy and SciPy. They never use PyMC's density."""
