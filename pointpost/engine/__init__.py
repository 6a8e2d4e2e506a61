"""The numerical machinery. A student may skip all of it."""
