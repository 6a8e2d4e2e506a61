"""Totals, means and other summary rows in a file. It takes label and arithmetic to drop one."""

from pointpost.tables.summaries.verdict import summary_rows, typed_summary_rows

__all__ = ["summary_rows", "typed_summary_rows"]
