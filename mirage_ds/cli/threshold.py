from pathlib import Path
from typing import Any

import click

from mirage_ds.cli import PATH


@click.command()
@click.argument("model", type=PATH)
@click.option("--false-alarms", type=float, metavar="F", help="The share of good photos that may be flagged.")
@click.option("--value", type=float, metavar="T", help="A photo with a higher score is defective.")
@click.option(
    "--real",
    metavar="PHOTOS",
    type=PATH,
    help="New photos, in good/ and in folders of defects beside it. Masks are not needed.",
)
@click.option("--category", metavar="NAME", help="Needed for --value and --real when MODEL has several.")
def command(model: Path, **options: Any) -> None:
    """Set a model's threshold, without training.

    MODEL is the folder that `train` wrote. With --real alone, the threshold is the one that best separates
    those photos. With --false-alarms too, it is the one that flags that share of the good ones.
    """
    from mirage_ds.cli.train import false_alarms
    from mirage_ds.detector.setting import set_threshold

    for name, change in set_threshold(model.expanduser(), **options).items():
        now = change.report.calibration
        click.echo(f"{name}: the threshold is {now.threshold:.6g}, and was {change.before:.6g}.")
        click.echo("\n".join(false_alarms(change.report)))
        if len(change.good):
            flagged, caught = ((scores > now.threshold).sum() for scores in (change.good, change.defective))
            click.echo(f"Flagged: {flagged} of {len(change.good)} good photos")
            click.echo(f"Caught: {caught} of {len(change.defective)} defective ones")
            click.echo(
                "They set the threshold, so they no longer test it. Run `mirage-ds evaluate` on others."
            )
    click.echo("Copies of the model keep their old threshold: push, export or copy it again.")
