"""Updating a dataset's folder, so that a kill at any moment leaves it loadable.

New shards are written beside the old ones under other names. The manifest and the card, which list their
files one by one, are then replaced, and only then is anything deleted.
"""

import statistics
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mirage_ds.dataset.card import config_name, render_card, stamp
from mirage_ds.dataset.manifest import (
    CARD,
    MANIFEST,
    Category,
    Making,
    Manifest,
    Summary,
    is_ours,
    manifest_or_empty,
)
from mirage_ds.dataset.preview import write_preview
from mirage_ds.dataset.schema import SCORES, extends
from mirage_ds.dataset.shards import convert, identity, write_shards
from mirage_ds.dataset.splits import joined_groups
from mirage_ds.dataset.verify import damaged_files
from mirage_ds.errors import MirageError
from mirage_ds.files import safe_name, write_atomic, write_if_changed
from mirage_ds.types import GOOD, Row


@dataclass(frozen=True)
class Contents:
    """All the rows of one category."""

    making: Making
    samples: Sequence[Row]
    normals: Sequence[Row]


def write_dataset(
    folder: Path, categories: Mapping[str, Contents], spent_usd: float, without: Collection[str] = ()
) -> Manifest:
    """Update these categories, drop those `without`, and leave the others. The caller holds the lock."""
    before = manifest_or_empty(folder)
    after = {name: each for name, each in before.categories.items() if name not in without}
    changed = set(without)
    others = {name: category for name, category in after.items() if name not in categories}
    extended = any(category.extends for category in others.values()) or any(
        extends(row.sample) for contents in categories.values() for row in contents.samples
    )
    converts = extended != before.extended
    if converts:
        after |= {name: _converted(folder, category, extended) for name, category in others.items()}
    for name, contents in sorted(categories.items()):
        old = after.get(name)
        config = old.config if old else config_name(name, [other.config for other in after.values()])
        after[name] = _write_category(folder, name, config, contents, None if converts else old, extended)
        if old is None or old.content != after[name].content:
            changed.add(name)
    manifest = Manifest(
        categories=dict(sorted(after.items())),
        spent_usd=round(spent_usd, 6),
        benchmarks=tuple(table for table in before.benchmarks if changed.isdisjoint(table.figures)),
    )
    commit(folder, manifest)
    _sweep(folder, manifest.files)
    return manifest


def _converted(folder: Path, category: Category, extended: bool) -> Category:
    shards = {
        field: tuple(convert(folder, shard, extended) for shard in getattr(category, field))
        for field in ("shards", "normal_shards")
    }
    return category.but(**shards)


def _grouped(rows: Sequence[Row], groups: Mapping[str, str]) -> list[Row]:
    return [
        replace(row, sample=row.sample.but(group_id=groups.get(row.sample.source_id, ""))) for row in rows
    ]


def _write_category(
    folder: Path, name: str, config: str, contents: Contents, old: Category | None, extended: bool
) -> Category:
    groups = joined_groups([row.sample for row in contents.samples])
    samples = sorted(
        _grouped(contents.samples, groups), key=lambda row: (row.sample.defect_type, row.sample.id)
    )
    normals = sorted(_grouped(contents.normals, groups), key=lambda row: row.sample.id)
    content = identity(samples + normals)
    written = old.shards + old.normal_shards if old else ()
    if (
        old
        and old.content == content
        and all(each.sha256 for each in written)
        and not damaged_files(folder, old)
    ):
        return old.but(making=contents.making)
    counts = Counter(row.sample.defect_type for row in samples)
    if GOOD in counts:
        raise MirageError(f"{name}: the defect type {GOOD!r} marks the source photos. Rename that defect.")
    return Category(
        making=contents.making,
        config=config,
        content=content,
        shards=write_shards(folder, f"data/{safe_name(name)}", samples, extended, written),
        normal_shards=write_shards(folder, f"normal/{safe_name(name)}", normals, extended, written),
        preview=write_preview(folder, samples),
        counts=counts,
        normals=len(normals),
        reviewed=sum(row.sample.reviewed for row in samples),
        real=sum(row.sample.real for row in samples),
        grafts=sum(bool(row.sample.donor_id) for row in samples),
        scores={score: summary for score in SCORES if (summary := _summarise(samples, score))},
    )


def _summarise(rows: Sequence[Row], score: str) -> Summary | None:
    values = [value for row in rows if (value := getattr(row.sample, score)) is not None]
    if not values:
        return None
    return Summary(
        min=min(values), median=statistics.median(values), mean=statistics.fmean(values), max=max(values)
    )


def commit(folder: Path, manifest: Manifest) -> None:
    write_if_changed(folder / MANIFEST, manifest.to_json())
    # Judged apart from the manifest, so that the next run mends a kill between the two.
    if not (folder / CARD).exists() or stamp(manifest).encode() not in (folder / CARD).read_bytes():
        write_atomic(folder / CARD, render_card(manifest), durable=True)


def _sweep(folder: Path, keep: Collection[str]) -> None:
    """Delete stale shards and previews, and what a kill left half written."""
    # By name alone: on some disks the folders of `Cap` and `cap` are one.
    names = {Path(file).name for file in keep}
    for pattern in (".*.partial", "data/*/*", "normal/*/*", "previews/*"):
        for file in folder.glob(pattern):
            stale = file.name not in names and is_ours(file.relative_to(folder).as_posix())
            if stale or file.match(".*.partial"):
                file.unlink()
