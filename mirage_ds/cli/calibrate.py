from pathlib import Path
from typing import Any, get_args

import click

from mirage_ds.cli import PATH
from mirage_ds.cli.options import device_option, settings_options
from mirage_ds.settings import CalibrationRule, given, validate


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--references", metavar="DIR", type=PATH, help="Your masks, named <sample id>.png.")
@click.option("--model", help="An image model that draws references, such as gemini:gemini-3-pro-image.")
@click.option(
    "--rule",
    type=click.Choice(get_args(CalibrationRule)),
    default="iou",
    show_default=True,
    help="Best IoU, or the paper's equation 10.",
)
@settings_options(["category", "max_cost", "price", "base_url", "timeout"])
@device_option
def command(
    folder: Path, references: Path | None, model: str | None, rule: CalibrationRule, **flags: Any
) -> None:
    """Fit mask thresholds to reference masks.

    Each category of the dataset in DIR needs five. Masks corrected on the review page always count.
    """
    from mirage_ds.actions.calibrate import calibrate

    fits = calibrate(folder, validate(given(flags)), references=references, model=model, rule=rule)
    for name, fit in fits.items():
        click.echo(
            f"{name}: threshold {fit.threshold.value:.3f}; IoU on its {fit.threshold.references} references "
            f"went from {fit.iou_before:.2f} to {fit.iou_after:.2f}"
        )
    click.echo("The masks are redrawn. The next build replaces any sample that is now rejected.")
