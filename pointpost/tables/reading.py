"""The options for reading a table."""

from dataclasses import dataclass

from pointpost.common.errors import InputError

# How messages name an option, for Python and for the command line.
DROP = 'missing="drop" or --missing drop'
POINT = 'decimal="." or --decimal .'
COMMA = 'decimal="," or --decimal ,'
ENCODING = (
    'encoding="mac_roman" or --encoding mac_roman for a file from a Mac, '
    "or cp1250 for one from Central Europe"
)
KEEP = 'totals="keep" or --totals keep'
HEADER = "header=True or --header"
NO_HEADER = "header=False or --no-header"


@dataclass(frozen=True)
class Reading:
    """How to read a table. What is left as None is worked out from the file.

    sheet:     a workbook's sheet, by name or by position from 0.
    missing:   "refuse" a missing value, or "drop" its row.
    decimal:   the decimal mark, "." or ",".
    encoding:  the encoding of a text file.
    header:    whether the first row holds the column names.
    totals:    "check" a file for totals and other summary rows, or "keep" every row as data.
    """

    sheet: str | int | None = None
    missing: str = "refuse"
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    totals: str = "check"

    def __post_init__(self) -> None:
        if isinstance(self.sheet, bool) or not isinstance(self.sheet, str | int | None):
            raise InputError(f"sheet must be a name or a position, not {self.sheet!r}.")
        if self.missing not in ("refuse", "drop"):
            raise InputError(f'missing must be "refuse" or "drop", not {self.missing!r}.')
        if self.totals not in ("check", "keep"):
            raise InputError(f'totals must be "check" or "keep", not {self.totals!r}.')
        if self.decimal not in (None, ".", ","):
            raise InputError(f'decimal must be "." or ",", not {self.decimal!r}.')
        if not isinstance(self.header, bool | None):
            raise InputError(f"header must be True or False, not {self.header!r}.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except LookupError, TypeError, ValueError:
                raise InputError(f"There is no encoding {self.encoding!r}.") from None


DEFAULT = Reading()
