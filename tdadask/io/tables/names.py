"""Sample names: detection of their column, and matching of spelling variants."""

import re
from collections import defaultdict
from collections.abc import Container, Sequence
from unicodedata import normalize

from tdadask.io.paths import get_stem, get_suffix
from tdadask.io.tables.cells import split_words

# Names of columns that identify a sample, in tables of points, windows and labels alike.
SAMPLE_COLUMN_NAMES = frozenset(
    ["cloud", "sample", "image", "file", "filename", "patient", "subject", "specimen", "slide"]
) | {"section", "roi", "case", "pattern", "replicate", "animal", "mouse", "donor", "well", "fov"}
# Names of columns that identify either a sample or a single row.
GENERIC_COLUMN_NAMES = frozenset(["name", "id", "label", "group"])
# Names of the files and sheets that accompany a cohort and describe it.
METADATA_FILE_NAMES = frozenset(
    ["labels", "groups", "metadata", "outcomes", "spacing", "window", "windows"]
) | {"notes", "info", "log", "summary"}

_IDENTIFIER_SUFFIXES = ("id", "name", "number", "no", "nr")
_INTEGER = re.compile(r"0*(\d+)(\.0)?")  # 7, also written as 007 or 7.0


def is_named_in(column_name: str, vocabulary: Container[str]) -> bool:
    """Return whether `column_name` is a word of `vocabulary`, optionally with "ID" or "name"."""
    words = split_words(column_name)
    if len(words) == 2 and words[1] in _IDENTIFIER_SUFFIXES:
        words.pop()
    return len(words) == 1 and words[0] in vocabulary


def match_names(cells: Sequence[str], names: Sequence[str]) -> dict[str, list[int]]:
    """Return the positions of the cells that match each of `names`, omitting unmatched names.

    A name without an exact match may differ in case, Unicode normalization, directory, file
    suffix or leading zeros, provided that the cell matches no other name.
    """
    name_set = set(names)
    positions = defaultdict(list)
    for position, cell in enumerate(cells):
        if cell in name_set:
            positions[cell].append(position)
    if len(positions) == len(name_set):
        return dict(positions)

    names_by_variant = defaultdict(set)
    for name in name_set:
        for variant in list_name_variants(name, strip_suffix=False):
            names_by_variant[variant].add(name)
    exact_matches = set(positions)
    for position, cell in enumerate(cells):
        if cell and cell not in name_set:
            variants = filter(names_by_variant.__contains__, list_name_variants(cell))
            candidates = next(map(names_by_variant.__getitem__, variants), set())
            if len(candidates) == 1 and not candidates & exact_matches:
                positions[next(iter(candidates))].append(position)
    return dict(positions)


def list_name_variants(name: str, *, strip_suffix: bool = True) -> list[str]:
    """Return the normalized spellings of `name`, from the full path down to the file stem."""
    parts = " ".join(normalize("NFKC", name).casefold().split()).replace("\\", "/").split("/")
    basenames = [parts[-1]]
    if strip_suffix and parts[-1].strip(".") and get_suffix(parts[-1])[1:2].isalpha():
        basenames.append(get_stem(parts[-1]))
    paths = [
        "/".join([*parts[start:-1], basename])
        for start in range(len(parts))
        for basename in basenames
    ]
    return [match[1] if (match := _INTEGER.fullmatch(path)) else path for path in paths]
