"""Figures and pages, drawn from the record of a result alone."""
