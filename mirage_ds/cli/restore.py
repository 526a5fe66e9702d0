from pathlib import Path

import click

from mirage_ds.cli import PATH


@click.command()
@click.argument("model", type=PATH)
@click.option("--category", metavar="NAME", help="Needed only when several have a previous model.")
def command(model: Path, category: str | None) -> None:
    """Go back to the model from before the last training.

    The two change places, so a second `restore` undoes the first.
    """
    from mirage_ds.detector.folder import restore

    name, report = restore(model.expanduser(), category)
    click.echo(f"{name} has its previous model again, with the threshold {report.calibration.threshold:.6g}.")
