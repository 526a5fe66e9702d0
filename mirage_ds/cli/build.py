import os
import signal
from types import FrameType
from typing import TYPE_CHECKING, Any

import click

from mirage_ds.cli.options import settings_options
from mirage_ds.settings import Settings, given

if TYPE_CHECKING:
    from mirage_ds.pipeline.running import Built

_FIRST = ["out", "category"]


@click.command()
@click.argument("source", required=False)
@click.option("--recipe", metavar="NAME|FILE", help="mvtec, visa or a TOML file. Default: ./mirage.toml.")
@settings_options(name for name in dict.fromkeys([*_FIRST, *Settings.model_fields]) if name != "source")
def command(source: str | None, recipe: str | None, **flags: Any) -> None:
    """Build, resume or extend a defect dataset.

    SOURCE is a folder of good photos, a folder of such folders, or MVTec AD or VisA.
    """
    from mirage_ds.actions.building import build

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    try:
        summarise(build(source, recipe=recipe, **given(flags)))
    except KeyboardInterrupt:
        click.echo("Interrupted. Run the same command to go on; every stored reply is reused.", err=True)
        raise SystemExit(130) from None


def _interrupt(number: int, frame: FrameType | None) -> None:
    """The first signal lets the replies in flight arrive. A second Ctrl-C gives them up."""
    signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise KeyboardInterrupt


def summarise(built: "Built") -> None:
    from rich.console import Console

    from mirage_ds.cli.info import show
    from mirage_ds.store.paths import sheets_folder

    if built.manifest is None:
        return
    show(built.manifest, Console())
    click.echo(f"Dataset: {built.out}")
    if (sheets := sheets_folder(built.out)).is_dir():
        click.echo(
            f"Check which photos were taken, and what was taken for the product and its parts: {sheets}"
        )
    if built.url:
        click.echo(f"Published: {built.url}")
    if built.shortfall:
        click.echo(f"\n{built.shortfall}")
