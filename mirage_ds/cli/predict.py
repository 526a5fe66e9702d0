from pathlib import Path
from typing import Any

import click

from mirage_ds.cli import PATH


@click.command()
@click.argument("model")
@click.argument("photos", type=PATH)
@click.option(
    "--out",
    required=True,
    metavar="DIR",
    type=PATH,
    help="For predictions.csv, regions.csv, the heatmaps and the overlays. An earlier run's are replaced.",
)
@click.option("--category", metavar="NAME", help="Needed only when MODEL has several.")
@click.option("--device", default="cpu", metavar="D", help="cpu, cuda or cuda:N. Default: cpu.")
@click.option("--threshold", metavar="T", help="For this run, in place of the model's.")
@click.option(
    "--min-size", default="0", metavar="PIXELS", help="A mark whose region is shorter does not reject a part."
)
def command(model: str, photos: Path, out: Path, threshold: str | None, min_size: str, **which: Any) -> None:
    """Find the defects in new photos.

    MODEL is what `train` wrote, or a Hub id. PHOTOS is one file, or a folder that is read at any depth.
    The exit code is 1 if a photo cannot be inspected.
    """
    from mirage_ds.detector.detector import Detector
    from mirage_ds.detector.found import RUN, TABLE
    from mirage_ds.detector.model_file import CAUSES
    from mirage_ds.detector.predicting import predict_folder
    from mirage_ds.errors import MirageError
    from mirage_ds.text import some

    def load() -> Detector:
        # One photo a core is quicker than all cores on one photo.
        detector = Detector.load(model, workers=1, **which)
        detector.min_size = min_size
        if threshold is not None:
            detector.threshold = threshold
        return detector

    run = predict_folder(load, photos.expanduser(), out.expanduser())
    failed = [verdict for verdict in run.verdicts if verdict.score is None]
    flagged = sum(verdict.defective for verdict in run.verdicts) - len(failed)
    click.echo(
        f"Model {run.detector.sha256[:12]} of {run.detector.category}, threshold {run.detector.threshold:.6g}"
    )
    click.echo(f"Defective: {flagged} of {len(run.verdicts) - len(failed)} photos")
    if waived := sum(bool(verdict.regions) and not verdict.defective for verdict in run.verdicts):
        click.echo(f"Passed, since their regions are under --min-size: {waived}")
    if run.drift:
        click.echo(f"{run.drift} Check the light, the camera and the material, or train on newer photos.")
    for cause in CAUSES:
        if unlike := [verdict.file for verdict in run.verdicts if verdict.score and cause in verdict.note]:
            click.echo(f"Flagged, {cause}: {some(unlike)}")
    if run.not_judged:
        click.echo(f"Not judged, since they are no photos: {some(run.not_judged, 20)}. {RUN} lists them.")
    click.echo(f"Verdicts: {out / TABLE}")
    if failed:
        lines = "".join(f"\n  {verdict.file}: {verdict.note}" for verdict in failed)
        raise MirageError(f"Marked as defective without being inspected:{lines}")
