from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mirage_ds.cli import PATH
from mirage_ds.cli.filters import filter_options
from mirage_ds.cli.options import device_option
from mirage_ds.text import markdown_table, some

if TYPE_CHECKING:
    from mirage_ds.detector.report import Report


@click.command()
@click.argument("dataset")
@click.option("--out", required=True, metavar="DIR", type=PATH, help="The model folder.")
@click.option(
    "--false-alarms",
    type=float,
    metavar="F",
    help="The share of good photos that may be flagged. Default: 0.05, or what `threshold` has set.",
)
@click.option(
    "--defect-size",
    type=float,
    metavar="PIXELS",
    help="The side of the smallest defect to look for. Default: that of the dataset's small ones.",
)
@click.option(
    "--zone",
    metavar="FILE|product",
    help="A mask of what is inspected, or wherever the good photos have the product. Default: all.",
)
@click.option("--good-only", is_flag=True, help="Leave the defect samples out, to see what they add.")
@click.option("--seed", type=int, default=0, metavar="N", help="Draws the bank and the heads. Default: 0.")
@click.option("--replace", is_flag=True, help="Let another product take the place of a category's model.")
@device_option
@filter_options
def command(dataset: str, out: Path, **options: Any) -> None:
    """Train a defect detector for each category.

    DATASET is a folder or a Hub id. Categories that DIR already holds are trained again only if their
    rows or the options have changed.
    """
    from mirage_ds.actions.train import train
    from mirage_ds.detector.folder import sheet_of

    for name, report in train(dataset, out, **options).items():
        click.echo("\n".join([f"\n{name}: {out / report.file}", *_describe(report, sheet_of(out, report))]))


def false_alarms(report: "Report") -> Iterator[str]:
    found = report.calibration
    yield f"False alarms: {found.expected:.1%} expected, at most {found.bound:.1%} with 95% confidence"
    if report.caveat:
        yield f"  {report.caveat}"
    if found.asked and found.photos < found.needed:
        yield f"Too few good photos for {100 * found.asked:g}% false alarms: that needs {found.needed}."


def _describe(report: "Report", sheet: Path) -> Iterator[str]:
    found = report.calibration
    yield f"Good photos in the bank: {report.bank_photos} of {report.good_photos}"
    if report.picked:
        yield f"  {report.picked} of them were false alarms, and do not set the threshold."
    if report.zone:
        yield f"Inspected: {report.zone:.0%} of the photo"
    yield f"Photos are resized by {report.scale:.2f}" + (f", in {report.tiles} tiles" * (report.tiles > 1))
    yield f"Defect samples trained on: {report.samples or 'none, so it only compares with the good photos'}"
    yield f"Threshold: {found.threshold:.2f}, {found.basis}"
    if report.near_duplicates:
        yield f"  {report.near_duplicates} more are near-duplicates: shots or copies of a part count once."
    yield from false_alarms(report)
    if report.suspects:
        yield f"Good photos that look defective: {some(report.suspects, 20)}"
        yield f"  They were left out. Check them{f' in {sheet}' * sheet.expanduser().exists()}."
    if report.synthetic:
        rows = [[kind, str(each.samples), str(each.caught)] for kind, each in report.synthetic.items()]
        yield "\n" + markdown_table(["synthetic defect type", "held out", "caught"], rows)
        yield "These defects are synthetic. Run `mirage-ds evaluate` on real ones before you rely on it."
