"""`mirage-ds info`."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mirage_ds.text import one_line

if TYPE_CHECKING:
    from rich.console import Console

    from mirage_ds.dataset.manifest import Manifest


@click.command()
@click.argument("dataset")
@click.option("--json", "as_json", is_flag=True, help="Print the totals and the whole manifest as JSON.")
def command(dataset: str, as_json: bool) -> None:
    """Show a dataset's counts, scores, rejects and cost.

    DATASET is a folder or a Hub id.
    """
    import json

    from rich.console import Console

    from mirage_ds.billing.ledger import ledger_of
    from mirage_ds.dataset.stored import open_dataset
    from mirage_ds.store.paths import has_reviews

    stored = open_dataset(dataset)
    manifest, waiting = stored.manifest, 0
    if has_reviews(Path(stored.place)):
        from mirage_ds.store.workspace import Workspace
        from mirage_ds.store.written import waiting_decisions

        waiting = sum(waiting_decisions(Workspace(Path(stored.place)), manifest).values())
    # A run that was stopped has spent more than the dataset that it last wrote says.
    spent = max(manifest.spent_usd, ledger_of(Path(dataset)).spent)
    manifest = manifest.but(spent_usd=spent)
    if as_json:
        totals = {
            "samples": manifest.samples,
            "normals": manifest.normals,
            "rejects": _rejects(manifest),
            "waiting_decisions": waiting,
        }
        click.echo(json.dumps(totals | json.loads(manifest.to_json()), indent=2))
    else:
        show(manifest, Console())
        if waiting:
            click.echo(
                f"Review decisions waiting: {waiting}. The next command that reads the samples applies them."
            )


def show(manifest: "Manifest", console: "Console") -> None:
    """Print the summary of a dataset."""
    from mirage_ds.dataset.card import figure, spread
    from mirage_ds.dataset.manifest import EDITOR_LICENCE

    categories = manifest.categories.items()
    _table(
        console,
        ["category", "samples", "good", "defect types", "rejected"],
        [
            [name, each.samples, each.normals, _listed(each.counts), _listed(each.making.rejects)]
            for name, each in categories
        ],
    )
    if scores := manifest.scores:
        _table(
            console,
            ["median (range)", *scores],
            [[name, *(spread(each.scores.get(score)) for score in scores)] for name, each in categories],
        )
    for table in manifest.benchmarks:
        _table(
            console,
            [table.title, *table.columns],
            [[name, *(figure(row.get(key)) for key in table.columns)] for name, row in table.figures.items()],
        )
    models = dict.fromkeys(
        f"{model} ({role})"
        for _, each in categories
        for role, names in each.making.models.items()
        for model in names.split(", ")
        if role != EDITOR_LICENCE
    )
    licences = sorted({each.making.models.get(EDITOR_LICENCE, "") for _, each in categories} - {""})
    size = sum(shard.size for _, each in categories for shard in each.shards + each.normal_shards)
    for line in (
        f"Models: {', '.join(models) or 'none'}",
        *[f"Licence of the editor's model: {', '.join(licences)}"] * bool(licences),
        f"Samples: {manifest.samples} kept, {_rejects(manifest).total()} rejected, "
        f"{sum(each.reviewed for _, each in categories)} accepted in review",
        *[f"Real defects: {manifest.real}. Grafts: {manifest.grafts}"]
        * bool(manifest.real or manifest.grafts),
        f"Good photos: {manifest.normals}",
        f"Size: {size / 1e6:.1f} MB",
        f"Spent: ${manifest.spent_usd:.2f}",
    ):
        console.print(one_line(line), markup=False, emoji=False, highlight=False)


def _rejects(manifest: "Manifest") -> Counter[str]:
    return sum((Counter(each.making.rejects) for each in manifest.categories.values()), Counter())


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items()) or "-"


def _table(console: "Console", headers: list[str], rows: Iterable[list[object]]) -> None:
    from rich import box
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(Text(one_line(header)), overflow="fold") for header in headers]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(one_line(cell)) for cell in row))
    console.print(table)
    console.print()
