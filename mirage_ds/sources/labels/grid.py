"""Finding the columns of a table that lists photos, with or without a header."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from mirage_ds.sources.folders import EXTENSIONS
from mirage_ds.sources.names import words_of
from mirage_ds.sources.text_files import DELIMITERS

NOTHING = {"", "-", "none", "nan", "null", "na", "n/a", "[]", "{}"}


@dataclass(frozen=True)
class Column:
    name: str
    cells: list[str]

    @cached_property
    def values(self) -> set[str]:
        return {cell.casefold() for cell in self.cells} - NOTHING


def find_columns(
    text: str, is_photo: Callable[[str], bool], *, spaces: bool
) -> tuple[Column, list[Column]] | None:
    """The column that names photos, and the others, under the delimiter that finds the most photos."""
    lines = [line for line in text.splitlines() if line.strip()]

    def split(delimiter: str, lines: Sequence[str]) -> list[list[str]]:
        # Line by line, so that a stray quote cannot swallow the rows after it.
        rows = (
            next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True)) for line in lines
        )
        return [[cell.strip() for cell in row] for row in rows]

    def score(delimiter: str) -> tuple[int, int, int]:
        rows = split(delimiter, lines[:: len(lines) // 2000 + 1])
        hits = Counter(
            place
            for row in rows
            for place, cell in enumerate(row)
            for _ in range(is_photo(cell) * (3 if cell.lower().endswith(EXTENSIONS) else 1))
        )
        place = min(hits, key=lambda it: (-hits[it], it), default=0)
        return hits[place], delimiter != " " and sum(map(len, rows)), place

    delimiter = max(DELIMITERS + " " * spaces, key=score)
    count, _, place = score(delimiter)
    if not count:
        return None
    rows = [row for row in split(delimiter, lines) if len(row) > place and row[place]]
    first = next(number for number, row in enumerate(rows) if is_photo(row[place]))
    titles = [row for row in rows[:first] if not re.search(r"\d|\.\w{3,4}$", row[place])]
    header = max(reversed(titles), key=lambda row: sum(map(bool, row)), default=[])
    rows = [row for row in islice(rows, first, None) if row != header]
    width = max(map(len, [header, *rows]))
    names, *cells = ([*row, *[""] * (width - len(row))] for row in [header, *rows])
    columns = [Column(" ".join(words_of(name)), list(it)) for name, *it in zip(names, *cells, strict=True)]
    photos = columns.pop(place)
    return photos, columns
