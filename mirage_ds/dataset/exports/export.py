"""Reading the chosen rows, a few at a time, and handing them to a format."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from mirage_ds.dataset.exports import FORMATS
from mirage_ds.dataset.exports.folder import earlier_files, staged
from mirage_ds.dataset.exports.item import Item, put
from mirage_ds.dataset.manifest import EDITOR_LICENCE, Manifest
from mirage_ds.dataset.origin import Origin
from mirage_ds.dataset.schema import PICTURES, scalars
from mirage_ds.dataset.selection import Selection, select
from mirage_ds.dataset.splits import SIDE_COLUMNS, check_fraction, group_of, held_out
from mirage_ds.dataset.stored import open_dataset
from mirage_ds.dataset.verify import read_row_groups
from mirage_ds.errors import MirageError, unknown
from mirage_ds.files import is_example, safe_name
from mirage_ds.types import GOOD


@dataclass(frozen=True)
class Tally:
    """What one category has on one side."""

    category: str
    side: str
    samples: int
    good: int


def export(
    dataset: str | Path,
    format_name: str,
    out: Path,
    *,
    validation: float = 0.2,
    seed: int = 0,
    progress: Callable[[Iterable[Item], int], Iterable[Item]] = lambda items, total: items,
    **filters: Any,
) -> list[Tally]:
    """Write the samples that pass `filters`, which are `load`'s, and their categories' good photos."""
    if format_name not in FORMATS:
        raise unknown("format", format_name, FORMATS)
    check_fraction(validation)
    earlier_files(out)  # Refuse before anything is downloaded.
    stored = open_dataset(dataset)
    selection = select(stored.manifest, with_normals=True, **filters)
    files = [stored.fetch(file) for file in selection.files]
    columns = scalars(stored.manifest.extended)
    rows = list(_rows(files, selection, columns))
    categories = sorted({row["category"] for row in rows if row["defect_type"] != GOOD})
    if not categories:
        raise MirageError(f"No defect sample of {dataset} passes the filters, so there is nothing to export.")
    numbered = {number: row for number, row in enumerate(rows) if row["category"] in categories}
    rows = list(numbered.values())
    held = held_out(rows, validation, seed)
    items = (
        _item(number, row, group_of(row) in held)
        for number, row in enumerate(_rows(files, selection, [*columns, *PICTURES]))
        if number in numbered
    )
    module = import_module(f"{__package__}.{format_name.replace('-', '_')}")
    with staged(out) as stage:
        module.write(stage, progress(items, len(rows)), _classes(stored.manifest, selection))
        put(stage / "NOTICE.txt", _notice(stored.manifest, categories, numbered))
    found = Counter((row["category"], group_of(row) in held, row["defect_type"] == GOOD) for row in rows)
    return [
        Tally(category, side, found[category, is_held, False], found[category, is_held, True])
        for category in categories
        for side, is_held in (("training", False), ("validation", True))
    ]


def _rows(files: list[Path], selection: Selection, columns: list[str]) -> Iterator[dict[str, Any]]:
    for file in files:
        for table in read_row_groups(file, columns):
            if selection.filters:
                table = table.filter(pq.filters_to_expression(selection.filters))
            yield from table.to_pylist()


def _stem(number: int, row: dict[str, Any]) -> str:
    # The number keeps images and masks in one order, which is how anomalib pairs them.
    return f"{number:06}-{safe_name(row['id'])}"


def _item(number: int, row: dict[str, Any], held: bool) -> Item:
    return Item(
        stem=_stem(number, row),
        held_out=held,
        real=row.get("real", False),
        **{name: row[name] for name in ("id", *SIDE_COLUMNS)},
        **{name: row[name]["bytes"] for name in PICTURES},
    )


def _classes(manifest: Manifest, selection: Selection) -> list[str]:
    """The defect types that were asked for. A score filter that empties one must not renumber the others."""
    present = {name for category in selection.categories for name in manifest.categories[category].counts}
    return sorted(present.intersection(selection.defect_types or present))


def _notice(manifest: Manifest, categories: list[str], rows: Mapping[int, dict[str, Any]]) -> str:
    """The licence, the credit and which defects are real travel with the pictures."""
    samples = {_stem(number, row): row for number, row in rows.items() if row["defect_type"] != GOOD}
    real = [f"{stem}.png" for stem, row in samples.items() if row.get("real")]
    grafts = [f"{stem}.png" for stem, row in samples.items() if is_example(row.get("donor_id") or "")]
    origin = Origin(len(samples), len(real))
    lines = [f"{origin.statement} The source photos' licence applies to them.", ""]
    for name in categories:
        making = manifest.categories[name].making
        terms = [f"{name}: {making.licence or 'no licence stated'}.", making.credit]
        if editor_licence := making.models.get(EDITOR_LICENCE):
            terms.append(f"The image editor's licence: {editor_licence}.")
        lines.append(" ".join(filter(None, terms)))
    if real and origin.synthetic:
        lines += ["", "Photos of real defects:", *real]
    if grafts:
        lines += ["", "Synthetic samples that carry a copy of a real defect:", *grafts]
    return "\n".join(lines) + "\n"
