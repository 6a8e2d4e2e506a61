"""The mathematics that several lessons have in common."""
