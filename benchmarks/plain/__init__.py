"""First reports as a PyMC user would script them: `python SCRIPT data.csv folder`."""
