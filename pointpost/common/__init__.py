"""What every layer may use: errors, limits, seeds, the machine and its files."""
