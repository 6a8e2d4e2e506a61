"""Users' tables: read as people save them, checked, and turned into numbers."""

from pointpost.tables.export import csv_bytes, to_frame
from pointpost.tables.reading import Reading
from pointpost.tables.selection import encode, encode_rows, read_frame, read_like, select

__all__ = [
    "Reading",
    "csv_bytes",
    "encode",
    "encode_rows",
    "read_frame",
    "read_like",
    "select",
    "to_frame",
]
