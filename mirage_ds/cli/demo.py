from pathlib import Path

import click

from mirage_ds.cli import PATH
from mirage_ds.cli.options import device_option


@click.command()
@click.option("--out", metavar="DIR", type=PATH, default="mirage-demo", show_default=True)
@device_option
def command(out: Path) -> None:
    """Make a small dataset and a detector, with no key and no input.

    First, defects are painted on sample textures, and the pictures are shifted, tinted and compressed as an
    image model's replies are. The default masker has to find the defects again. Then a detector is trained
    on drawn washers, and inspects new ones that have kinds of defect it has not seen.
    """
    from mirage_ds.actions.demo import run_demo
    from mirage_ds.actions.demo_detector import run_inspection
    from mirage_ds.cli.build import summarise

    demo = run_demo(out)
    summarise(demo.built)
    if demo.mean_iou is None:
        click.echo("\nAnother version painted this folder, so there is no IoU. A new --out gives one.")
    else:
        agreement = f"a mean IoU of {demo.mean_iou:.2f} ({demo.replies} pairs)"
        click.echo(f"\nThe masker agrees with the painter at {agreement}.")
    click.echo(
        f"Contact sheet: {demo.sheet}\n\nNow from good washers to verdicts: build, train, predict, evaluate."
    )
    found = run_inspection(out / "washers")
    result = found.result
    click.echo(f"\nModel: {found.model}")
    caught = result.defective - result.missed
    click.echo(f"New washers with painted defects of unseen kinds: {caught} of {result.defective} caught")
    click.echo(f"New good washers: {result.false_alarms} of {result.good} flagged")
    click.echo(f"Verdicts: {found.sheet}\nReport: {found.report}")
