"""Parsing of the options that take several values, such as `--degree 1,2`."""

from typing import TypeVar

from tdadask.core.errors import OptionError

Number = TypeVar("Number", int, float)


def split_tokens(values: list[str]) -> list[str]:
    """Return the lower-case tokens of `values`, which commas or spaces separate."""
    return " ".join(values).replace(",", " ").lower().split()


def parse_numbers(option: str, values: list[str], number_type: type[Number]) -> list[Number]:
    """Return the tokens of `values` as numbers."""
    try:
        return [number_type(token) for token in split_tokens(values)]
    except ValueError:
        requirement = f"takes numbers such as 1 or 1,2, not {','.join(values)}"
        raise OptionError(option, requirement) from None


def parse_resolution(text: str) -> str | list[float]:
    """Return "auto", or the grid step of each axis."""
    return text if text == "auto" else parse_numbers("resolution", [text], float)


def parse_numbers_or_text(text: str | None) -> list[float] | str | None:
    """Return the comma-separated numbers in `text`, or else `text`, such as the path of a table."""
    try:
        return text and [float(part) for part in text.split(",")]
    except ValueError:
        return text
