"""`mirage-ds export`."""

from pathlib import Path
from typing import Any

import click

from mirage_ds.cli import NEW_FOLDER
from mirage_ds.cli.filters import filter_options
from mirage_ds.dataset.exports import FORMATS

_PORTABLE = "portable"


@click.command()
@click.argument("dataset", metavar="DATASET|MODEL")
@click.option(
    "--format",
    "format_name",
    type=click.Choice([*FORMATS, _PORTABLE], case_sensitive=False),
    required=True,
    help="yolo has outlines, for segmentation; yolo-boxes is for detection. portable is for a model.",
)
@click.option("--out", type=NEW_FOLDER, required=True, help="A new folder, or an earlier export to replace.")
@click.option(
    "--validation",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.2,
    show_default=True,
    help="The fraction of each category's photos to hold out, with the samples made from them.",
)
@click.option("--seed", default=0, show_default=True, help="Chooses the photos to hold out.")
@filter_options
def command(dataset: str, format_name: str, out: Path, **options: Any) -> None:
    """Write a dataset in another trainer's format, or a model for OpenVINO, OpenCV and TensorRT.

    Either is a folder or a Hub id. A photo and the samples made from it stay on one side of the split.
    """
    if format_name == _PORTABLE:
        from mirage_ds.detector.portable import export_portable

        for file in export_portable(dataset, out.expanduser(), options["category"]):
            click.echo(f"Wrote {file} and {file.with_suffix('.json').name}")
        return

    from rich.console import Console
    from rich.progress import track

    from mirage_ds.actions.reading import up_to_date
    from mirage_ds.dataset.exports.export import export

    up_to_date(dataset)
    console = Console(stderr=True)
    tallies = export(
        dataset,
        format_name,
        out.expanduser(),
        progress=lambda items, total: track(
            items, "Exporting", total, console=console, transient=True, disable=not console.is_terminal
        ),
        **options,
    )
    for side in ("training", "validation"):
        here = [tally for tally in tallies if tally.side == side]
        samples, good = sum(tally.samples for tally in here), sum(tally.good for tally in here)
        click.echo(f"{side}: {samples} defect samples, {good} good photos")
    for tally in tallies:
        for kind, number in (("defect samples", tally.samples), ("good photos", tally.good)):
            if not number:
                cause = "the chosen rows have them from one photo at most, or from photos that grafts join"
                click.echo(f"Warning: {tally.category!r} has no {kind} for {tally.side}: {cause}.", err=True)
    click.echo(f"Wrote {out}")
