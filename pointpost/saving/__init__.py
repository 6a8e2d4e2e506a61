"""A result on disk: its folder, and the format of `result.nc`."""
