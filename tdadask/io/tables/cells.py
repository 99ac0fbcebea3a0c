"""Classification of a single cell as a number, a missing value or a column name."""

import re
from collections.abc import Iterable
from functools import lru_cache
from unicodedata import normalize

MISSING_MARKERS = frozenset(
    ["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "nd", "n.d.", "-", ".", "?"]
)
# Results of failed spreadsheet formulas. #N/A is a missing value instead.
FORMULA_ERROR = re.compile(r"#(DIV/0!|NAME\?|[A-Z_]+!)")
MINUS_SIGN = "\N{MINUS SIGN}"
# Thousands separators that are valid with either decimal separator.
GROUP_SEPARATORS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"


def _build_number_pattern(decimal: str, thousands: str) -> str:
    integer = rf"([1-9][0-9]{{0,2}}([{thousands}{GROUP_SEPARATORS}][0-9]{{3}})+|[0-9]+)"
    mantissa = rf"({integer}([{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return rf"^[-+{MINUS_SIGN}]?{mantissa}([eE][-+]?[0-9]+)?$"


# The number syntax for each decimal separator. 12 and 1,234 match both.
NUMBER_PATTERNS = {".": _build_number_pattern(".", ","), ",": _build_number_pattern(",", ".")}
_match_point, _match_comma = (re.compile(NUMBER_PATTERNS[separator]).match for separator in ".,")
_BRACKETED = re.compile(r"\(.*?\)|\[.*?\]")


def is_number(cell: str) -> bool:
    return bool(_match_point(cell) or _match_comma(cell))


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING_MARKERS


def format_cell(value: object) -> str:
    """Return a typed value as text, with 7.0 as "7"."""
    if isinstance(value, bytes):  # Parquet and HDF5 may store names as binary columns.
        value = value.decode(errors="backslashreplace")
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()


def normalize_text(cell: str) -> str:
    """Return `cell` in Unicode form NFC, with each run of whitespace as one space."""
    return normalize("NFC", " ".join(cell.split()))


def find_decimal_separator(cells: Iterable[str]) -> str | None:
    """Return the decimal separator of the first unambiguous number in `cells`."""
    for cell in cells:
        point, comma = bool(_match_point(cell)), bool(_match_comma(cell))
        if point != comma:
            return "." if point else ","
    return None


def split_words(column_name: str) -> list[str]:
    """Return the lowercase words outside brackets: ["centroid", "x"] for "CentroidX (mm)"."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", _BRACKETED.sub(" ", column_name))
    return re.findall(r"[^\W\d_]+|\d+", spaced.lower())


@lru_cache(maxsize=4096)
def normalize_column_name(column_name: str) -> str:
    """Return `column_name` without case, spaces, punctuation and bracketed units."""
    return "".join(split_words(column_name))
