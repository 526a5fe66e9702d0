import json
from dataclasses import asdict, astuple
from pathlib import Path

import click

from mirage_ds.cli import FILE
from mirage_ds.cli.options import device_option
from mirage_ds.settings import DEFAULT_CLIP


@click.command()
@click.argument("table", metavar="PAIRS_CSV", type=FILE)
@click.option("--clip", metavar="MODEL", default=DEFAULT_CLIP, show_default=True, help="An open_clip model.")
@click.option("--decoys", type=click.IntRange(0, 100), default=2, show_default=True, help="For each pair.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Of the decoys.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
@device_option
def command(table: Path, clip: str, decoys: int, seed: int, as_json: bool) -> None:
    """Count the real defects, and the edits that are none, which each rule of the filter keeps.

    PAIRS_CSV has the columns id, source, edited and mask, and may have category and defect.
    """
    from mirage_ds.bench.filter import cases, count_kept
    from mirage_ds.bench.masks import check_references
    from mirage_ds.filters.clip import load_scorer
    from mirage_ds.runtime import best_device
    from mirage_ds.sources.pairs import read_pairs
    from mirage_ds.text import markdown_table

    rows = read_pairs(table)
    check_references(rows)
    counts = count_kept(load_scorer(clip, best_device()), cases(rows, decoys, seed))
    if as_json:
        click.echo(json.dumps([*map(asdict, counts)], indent=2))
    else:
        header = ["Edits", "Number", "Kept by region", "By paper", "By lenient"]
        click.echo(markdown_table(header, [[*map(str, astuple(each))] for each in counts]), nl=False)
