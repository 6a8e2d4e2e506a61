"""From a PyMC model to machine code. Importing anything in here imports PyMC or numba."""
