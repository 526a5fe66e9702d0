from pathlib import Path

import click

from mirage_ds.cli import PATH
from mirage_ds.cli.options import settings_options


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@settings_options(["repo", "public", "replace"])
def command(folder: Path, repo: str | None, public: bool | None, replace: bool | None) -> None:
    """Publish a finished build, with its review decisions, or a trained model."""
    from mirage_ds.actions.publish import publish
    from mirage_ds.detector.folder import is_model
    from mirage_ds.detector.hub import push

    send = push if is_model(folder) else publish
    click.echo(f"Published: {send(folder, repo, public=bool(public), replace=bool(replace))}")
