"""`tdadask info`: the contents, progress and integrity of a store."""

import json
import textwrap
from collections.abc import Iterator
from typing import Any, Literal

from tdadask.cli.output import print_text


def info(store: str, *, verify: bool = False, format: Literal["table", "json"] = "table") -> None:
    """Show what a store holds, how it was made, and whether it is finished.

    Parameters
    ----------
    store
        A directory or URL that was passed to `-o`.
    verify
        Read every file and compare it with its checksum. Damage is an error that names the files.
    format
        The output format.
    """
    from tdadask.store.summary import summarize_store

    summary = summarize_store(store, verify=verify)
    lines = [json.dumps(summary, indent=2)] if format == "json" else _format_lines(summary)
    print_text("\n".join(lines))


def _format_lines(summary: dict[str, Any]) -> Iterator[str]:
    for title, section in summary.items():
        if isinstance(section, dict) and section:
            yield f"{title}:"
            width = max(map(len, section))
            for name, value in section.items():
                text = value if isinstance(value, str) else textwrap.shorten(json.dumps(value), 70)
                yield f"  {name:<{width}}  {text}"
        elif section:
            yield f"{title}: {section}"
