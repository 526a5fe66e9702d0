"""Rows become Parquet files, one row group in memory at a time."""

import functools
import hashlib
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import Any

from mirage_ds.dataset.manifest import Shard
from mirage_ds.dataset.schema import arrow_schema, cells, scalars, with_extension
from mirage_ds.dataset.verify import is_intact, read_row_groups, sha256_of
from mirage_ds.errors import MirageError
from mirage_ds.files import flush, replacing
from mirage_ds.types import Row, Sample

SHARD_BYTES = 256 << 20
GROUP_BYTES = 8 << 20
"""The Hub's viewer refuses row groups over 300 MB, and a streaming reader holds a whole one."""
GROUP_ROWS = 100
_FORMAT_1 = {
    *("id", "source_id", "source_file", "category", "defect_type", "prompt", "description", "similarities"),
    *("change_score", "mask_area", "bbox", "editor", "masker", "reviewed"),
}


def identity(rows: Iterable[Row]) -> str:
    """A digest of rows that reads no picture, since their files are named after their content."""
    sha = hashlib.sha256()
    for row in rows:
        sha.update(f"{_spelled(row.sample)}{row.image.name}/{row.mask and row.mask.name}\n".encode())
    return sha.hexdigest()[:16]


def _spelled(sample: Sample) -> str:
    """A field that format 1 lacks counts only where it is set, so that adding one renames no shard."""
    fields = type(sample).model_fields
    unset = {name for name in fields.keys() - _FORMAT_1 if getattr(sample, name) == fields[name].default}
    return sample.model_dump_json(exclude=unset)


def write_shards(
    folder: Path, subfolder: str, rows: Sequence[Row], extended: bool, old: Iterable[Shard] = ()
) -> tuple[Shard, ...]:
    """Write those shards of `rows` that are not among the `old` ones, or are damaged."""
    shards, known = [], {shard.path: shard for shard in old}
    for part in _cut(rows, SHARD_BYTES, len(rows)):
        path = f"{subfolder}/{identity(part)}.parquet"
        path = _twin(path) if extended else path
        if path not in known or not is_intact(folder, known[path]):
            _write(folder / path, _row_groups(part), extended)
        defect_types = tuple(dict.fromkeys(row.sample.defect_type for row in part))
        size, sha256 = (folder / path).stat().st_size, sha256_of(folder / path)
        shards.append(Shard(path=path, rows=len(part), size=size, defect_types=defect_types, sha256=sha256))
    return tuple(shards)


def convert(folder: Path, shard: Shard, extended: bool) -> Shard:
    """Write a shard's rows again under another name, with or without the `EXTENSION` columns."""
    if not is_intact(folder, shard):
        raise MirageError(f"{folder / shard.path} is damaged or missing. Build its category again first.")
    path = _twin(shard.path)
    _write(folder / path, (group.to_pylist() for group in read_row_groups(folder / shard.path)), extended)
    file = {"path": path, "size": (folder / path).stat().st_size, "sha256": sha256_of(folder / path)}
    return shard.but(**file)


def _twin(path: str) -> str:
    """The name of the same rows in the other set of columns. The twin of a twin is the first name."""
    file = PurePosixPath(path)
    return str(file.with_stem(f"{int(file.stem, 16) ^ (16**16 - 1):016x}"))


def _cut(rows: Iterable[Row], max_bytes: int, max_rows: int) -> Iterator[list[Row]]:
    """Consecutive runs within both limits. A row that is larger than `max_bytes` stands alone."""
    run: list[Row] = []
    total = 0
    for row in rows:
        size = sum(file.stat().st_size for file in (row.image, row.mask) if file)
        if run and (total + size > max_bytes or len(run) == max_rows):
            yield run
            run, total = [], 0
        run.append(row)
        total += size
    if run:
        yield run


def _row_groups(rows: Sequence[Row]) -> Iterator[list[dict[str, Any]]]:
    """One defect type a row group lets a filter skip the others by their statistics."""
    for _, alike in groupby(rows, lambda row: row.sample.defect_type):
        for group in _cut(alike, GROUP_BYTES, GROUP_ROWS):
            yield [_record(row) for row in group]


def _write(path: Path, row_groups: Iterable[list[dict[str, Any]]], extended: bool) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema, small = arrow_schema(extended), scalars(extended)
    with (
        replacing(path) as partial,
        pq.ParquetWriter(
            partial,
            schema,
            compression=dict.fromkeys(small, "snappy"),
            use_dictionary=small,
            write_statistics=small,
            write_page_index=True,
        ) as writer,
    ):
        for records in row_groups:
            writer.write_table(pa.Table.from_pylist([with_extension(record) for record in records], schema))
    flush(path)


def _record(row: Row) -> dict[str, Any]:
    from PIL import Image

    image = row.image.read_bytes()
    mask = row.mask.read_bytes() if row.mask else _empty_mask(Image.open(io.BytesIO(image)).size)
    return cells(row.sample) | {
        "image": {"bytes": image, "path": f"{row.sample.id}.png"},
        "mask": {"bytes": mask, "path": f"{row.sample.id}_mask.png"},
    }


@functools.lru_cache(maxsize=16)
def _empty_mask(size: tuple[int, int]) -> bytes:
    from PIL import Image

    buffer = io.BytesIO()
    Image.new("L", size).save(buffer, "PNG")
    return buffer.getvalue()
