from pathlib import Path

import click

from mirage_ds.cli import FILE, NEW_FOLDER
from mirage_ds.cli.options import device_option


@click.command()
@click.option(
    "--pairs",
    "table",
    metavar="CSV",
    required=True,
    type=FILE,
    help="Columns id, source and edited; optionally defect. Paths are absolute or relative to the CSV.",
)
@click.option("--out", required=True, type=NEW_FOLDER, help="Where <id>.png is written.")
@click.option(
    "--masker", default="dinov2", show_default=True, help="dinov2, paper or paper:SEMANTIC,STRUCTURAL."
)
@click.option(
    "--threshold", type=float, help="Between 0 and 1; lower gives larger masks.  [default: the masker's own]"
)
@click.option("--num-processes", type=click.IntRange(1, 64), default=1, metavar="N", help="One a device.")
@device_option
def command(table: Path, out: Path, masker: str, threshold: float | None, num_processes: int) -> None:
    """Write the mask of what changed in each before/after pair.

    A mask is 0/255, in the source's frame, and all zero when nothing changed. A pair that cannot be read or
    aligned gets no file and is listed. The exit status is 1 if no pair got a mask.
    """
    from mirage_ds.actions.mask_pairs import write_masks

    changed = unchanged = failed = 0
    for outcome in write_masks(table, out, masker, threshold, num_processes):
        if outcome.problem:
            click.echo(f"No mask for {outcome.id}: {outcome.problem}", err=True)
        failed += bool(outcome.problem)
        changed += outcome.changed
        unchanged += not (outcome.changed or outcome.problem)
    if changed + unchanged + failed:
        click.echo(f"Masks in {out}: {changed} changed, {unchanged} unchanged, {failed} not masked.")
    if failed and not changed + unchanged:
        raise SystemExit(1)
