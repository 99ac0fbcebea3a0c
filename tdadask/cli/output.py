"""Tables on standard output, for people and for programs."""

import re
import sys
from typing import TYPE_CHECKING, Annotated, Literal, TextIO

from cyclopts import Parameter

from tdadask.core.formatting import escape_formula, format_number

if TYPE_CHECKING:
    import pandas as pd

Format = Annotated[Literal["table", "csv", "json"], Parameter(help="How to print the results.")]

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def print_table(frame: "pd.DataFrame", format: str) -> None:
    """Print the columns of `frame`, without its index."""
    if format == "csv":
        frame = frame.map(escape_formula).rename(columns=escape_formula)
        frame.to_csv(sys.stdout, index=False, lineterminator="\n")
    elif format == "json":
        print(frame.to_json(orient="records", indent=2, double_precision=15))
    else:
        print_text(frame.to_string(index=False, float_format=format_number, na_rep="-"))


def print_results(
    table: "pd.DataFrame", summary: str, format: str, *, shown: "pd.DataFrame | None" = None
) -> None:
    """Print a table and then the summary, which goes to standard error with CSV and JSON.

    `shown` is the part of `table` to print in the "table" format.
    """
    if format != "table":
        print_table(table, format)
        print_text(summary, file=sys.stderr)
        return
    print_table(shown := table if shown is None else shown, format)
    if len(shown) < len(table):
        print_text(
            f"These are the top {len(shown)} of {len(table):,} rows; --format csv prints all."
        )
    print_text(f"\n{summary}")


def print_text(text: str, file: TextIO | None = None) -> None:
    """Print `text` without the secrets of URLs, and with control characters escaped."""
    from tdadask.store.location import redact_secrets

    print(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], redact_secrets(text)), file=file)
