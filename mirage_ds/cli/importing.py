from pathlib import Path
from typing import Any

import click

from mirage_ds.cli import PATH
from mirage_ds.cli.options import device_option, settings_options
from mirage_ds.settings import DEFAULT_CLIP, given, validate


@click.command("import")
@click.option("--images", metavar="DIR", type=PATH, help="Defect images; a subfolder names a defect type.")
@click.option("--masks", metavar="DIR", type=PATH, help="Their masks, under the same names.")
@click.option("--good", metavar="DIR", type=PATH, help="The good photos that the images were made from.")
@click.option("--tracking", metavar="CSV", type=PATH, help="Instead: a MIRAGE generation_tracking.csv.")
@click.option("--out", required=True, metavar="DIR", type=PATH, help="The dataset folder.")
@click.option("--generator", default="imported", metavar="NAME", help="For the editor column, such as GLASS.")
@click.option(
    "--real", is_flag=True, help="The images show real defects. Marks the rows, and the card says so."
)
@click.option("--category", multiple=True, metavar="NAME", help="Default: the folder above --images, or all.")
@click.option(
    "--clip",
    metavar="[MODEL]",
    is_flag=False,
    flag_value=DEFAULT_CLIP,
    help="Score and filter, with SigLIP 2 or this open_clip model. Default: no filter.",
)
@settings_options(["masker", "clip_rule", "full_frame", "licence", "credit", "num_processes", "discard"])
@device_option
def command(
    images: Path | None,
    masks: Path | None,
    good: Path | None,
    tracking: Path | None,
    out: Path,
    generator: str,
    real: bool,
    **flags: Any,
) -> None:
    """Make a dataset from another generator's output."""
    from rich.console import Console

    from mirage_ds.actions.importing import import_folders, import_tracking
    from mirage_ds.cli.info import show
    from mirage_ds.processes.launch import assist, join_launch

    settings, launch = validate(given(flags)), join_launch()
    if launch and launch.rank:
        assist(out, launch)
        return
    if tracking and not (images or masks or good or real):
        manifest = import_tracking(tracking, out, generator, settings, launch)
    elif images and masks and not tracking:
        manifest = import_folders(images, masks, good, out, generator, settings, launch, real=real)
    else:
        raise click.UsageError("Pass --images and --masks, or --tracking alone.")
    show(manifest, Console())
