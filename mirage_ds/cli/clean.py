from pathlib import Path

import click

from mirage_ds.cli import PATH


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
def command(folder: Path) -> None:
    """Free the pictures in work/ that the dataset no longer uses.

    They are those of earlier thresholds, maskers, seeds and photos. Replies and decisions stay.
    """
    from mirage_ds.actions.clean import clean
    from mirage_ds.store.space import in_units

    pictures, size = clean(folder)
    click.echo(f"Freed {pictures} pictures, {in_units(size)}.")
