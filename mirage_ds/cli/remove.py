from pathlib import Path

import click

from mirage_ds.cli import PATH


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--category", required=True, metavar="NAME")
@click.option("--defect-type", metavar="NAME", help="Only this defect type of the category.")
@click.option("--undo", is_flag=True, help="Bring it back, from what is stored.")
def command(folder: Path, category: str, defect_type: str | None, undo: bool) -> None:
    """Take a category or a defect type out of a dataset, or a category out of a model.

    Later builds leave it out, at any count, and the next push deletes it from the Hub.
    """
    from mirage_ds.actions.remove import remove
    from mirage_ds.detector.folder import PREVIOUS, is_model, retire, updating
    from mirage_ds.errors import MirageError

    if is_model(folder):
        if defect_type or undo:
            raise MirageError("A model loses only whole categories, and `mirage-ds restore` brings one back.")
        with updating(folder) as listing:
            retire(folder, listing.choose(category))
        click.echo(f"Removed {category!r}. {folder / PREVIOUS} keeps it for `mirage-ds restore`.")
        return
    manifest = remove(folder, category, defect_type, undo=undo)
    what = f"{defect_type!r} of {category!r}" if defect_type else repr(category)
    back = "Brought" if not defect_type and category in manifest.categories else "The next build brings"
    click.echo(f"{back} back {what}." if undo else f"Removed {what}.")
    click.echo(f"{folder} has {manifest.samples} samples.")
