from functools import partial
from pathlib import Path
from typing import Any

import click

from mirage_ds.cli import FILE, FOLDER
from mirage_ds.cli.filters import filter_options
from mirage_ds.cli.options import device_option
from mirage_ds.runtime import require


@click.command()
@click.argument("datasets", metavar="DATASET...", nargs=-1, required=True)
@click.option(
    "--real", type=FOLDER, help="Real defect photos in the MVTec AD or VisA layout; IC-LPIPS needs them."
)
@click.option("--metric", type=click.Choice(["is", "ic-lpips"]), help="Only this one.  [default: both]")
@click.option("--inception-weights", type=FILE, help="torch-fidelity's Inception-v3.  [default: download]")
@click.option("--lpips-weights", type=FILE, help="torchvision's AlexNet.  [default: download]")
@click.option("--count", type=click.IntRange(2), default=1000, show_default=True, help="Samples a category.")
@click.option(
    "--seed", type=click.IntRange(0, 2**32), default=0, show_default=True, help="Draws the samples."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@filter_options
@device_option
def command(
    datasets: tuple[str, ...],
    real: Path | None,
    metric: str | None,
    inception_weights: Path | None,
    lpips_weights: Path | None,
    count: int,
    seed: int,
    as_json: bool,
    **filters: Any,
) -> None:
    """Measure the Inception Score and IC-LPIPS."""
    if metric != "is" and real is None:
        raise click.UsageError("IC-LPIPS needs real defect photos. Give --real, or --metric is.")
    require("torchmetrics", "torch_fidelity")
    from mirage_ds.actions.reading import up_to_date
    from mirage_ds.bench.quality import SIZE, run_quality
    from mirage_ds.bench.quality_networks import ALEXNET_URL, INCEPTION_URL, find_weights

    inception = alexnet = None
    if metric != "ic-lpips":
        inception = find_weights(inception_weights, INCEPTION_URL, "--inception-weights")
    if metric != "is":
        alexnet = find_weights(lpips_weights, ALEXNET_URL, "--lpips-weights")
    for dataset in datasets:
        up_to_date(dataset)
    report = run_quality(
        datasets, real, inception, alexnet, count, seed, filters, partial(click.echo, err=True)
    )
    if as_json:
        click.echo(report.model_dump_json(indent=2))
        return
    weights = ", ".join(f"{name} {digest[:8]}" for name, digest in report.weights.items())
    click.echo(f"{report.table()}\n{SIZE} px, seed {seed}. SHA-256 of the weights: {weights}.")
    click.echo(
        "IC-LPIPS is the spread around the nearest real defect. A dash: not asked for, or too few samples."
    )
