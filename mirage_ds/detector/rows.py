"""One category of a dataset, read a row group at a time so that its size does not matter."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mirage_ds.dataset.schema import PICTURES
from mirage_ds.dataset.selection import select
from mirage_ds.dataset.stored import Stored
from mirage_ds.iterating import grouped
from mirage_ds.types import GOOD


@dataclass(frozen=True)
class Entry:
    """A row without its pictures."""

    id: str
    source_id: str
    source_file: str
    defect_type: str
    mask_area: float
    reviewed: bool
    """Of a good photo: a person picked it, as one that was wrongly flagged."""
    real: bool
    donor_id: str
    place: tuple[Path, int, int]
    """The shard, the row group and the row in it."""

    @property
    def good(self) -> bool:
        return self.defect_type == GOOD


def list_rows(stored: Stored, category: str, filters: Mapping[str, Any]) -> list[Entry]:
    """The good photos, and the samples that pass the loader's `filters`."""
    selection = select(stored.manifest, **{**filters, "category": category}, with_normals=True)
    entries = []
    for path in map(stored.fetch, selection.files):
        with pq.ParquetFile(path) as shard:
            columns = [name for name in shard.schema_arrow.names if name not in PICTURES]
            for group in range(shard.num_row_groups):
                table = shard.read_row_group(group, columns)
                table = table.append_column("row", pa.array(range(len(table))))
                if selection.filters:
                    table = table.filter(pq.filters_to_expression(selection.filters))
                entries += [_entry(row, (path, group, row["row"])) for row in table.to_pylist()]
    return entries


def _entry(row: dict[str, Any], place: tuple[Path, int, int]) -> Entry:
    same = {
        name: row[name] for name in ("id", "source_id", "source_file", "defect_type", "mask_area", "reviewed")
    }
    return Entry(**same, real=bool(row.get("real")), donor_id=row.get("donor_id") or "", place=place)


def read_pictures(entries: Iterable[Entry], *columns: str) -> Iterator[tuple[Entry, list[bytes]]]:
    """The files in `columns` of each entry, in the order in which they are stored."""
    ordered = sorted(entries, key=lambda entry: entry.place)
    for (path, group), members in grouped((entry.place[:2], entry) for entry in ordered).items():
        with pq.ParquetFile(path) as shard:
            table = shard.read_row_group(group, columns)
        for entry in members:
            yield entry, [table[name][entry.place[2]].as_py()["bytes"] for name in columns]
