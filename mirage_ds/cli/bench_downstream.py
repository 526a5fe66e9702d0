from functools import partial
from pathlib import Path
from typing import Any

import click

from mirage_ds.bench.protocols import MODELS, PROTOCOLS
from mirage_ds.cli import FOLDER, NEW_FOLDER
from mirage_ds.cli.filters import filter_options
from mirage_ds.cli.options import device_option
from mirage_ds.runtime import require


@click.command()
@click.argument("datasets", metavar="DATASET...", nargs=-1, required=True)
@click.option("--real", required=True, type=FOLDER, help="Real test photos, as for `evaluate`.")
@click.option(
    "--model",
    "models",
    type=click.Choice(MODELS),
    multiple=True,
    help="The paper's U-Net, the model of `train`, or that without defect samples. Repeatable. Default: all.",
)
@click.option(
    "--protocol",
    type=click.Choice(["quick", "paper"]),
    default="quick",
    show_default=True,
    help="For the U-Net. quick takes minutes a run on a CPU; paper is 100 epochs at 256 px.",
)
@click.option("--seeds", type=click.IntRange(1, 100), default=3, show_default=True, help="Runs to average.")
@click.option(
    "--out",
    type=NEW_FOLDER,
    default="bench-downstream",
    show_default=True,
    help="For results, models and pictures. Finished runs in it are not repeated.",
)
@click.option("--card", is_flag=True, help="Put each dataset's results into its card.")
@device_option
@filter_options
def command(
    datasets: tuple[str, ...],
    real: Path,
    models: tuple[str, ...],
    protocol: str,
    seeds: int,
    out: Path,
    card: bool,
    **filters: Any,
) -> None:
    """Train models on each dataset and score them on real defects."""
    require("segmentation_models_pytorch")
    from mirage_ds.dataset.manifest import read_manifest

    if card:
        for dataset in datasets:
            read_manifest(dataset)  # Only a folder has a card to write to: say so before training.

    from mirage_ds.actions.benchmarks import record_benchmark
    from mirage_ds.actions.reading import up_to_date
    from mirage_ds.bench.downstream import run_downstream
    from mirage_ds.bench.samples import labels

    for dataset in datasets:
        up_to_date(dataset)
    chosen = [model for model in MODELS if model in (models or MODELS)]
    say = partial(click.echo, err=True)
    results = run_downstream(datasets, real, out, chosen, PROTOCOLS[protocol], range(seeds), filters, say)
    click.echo(f"{results.table()}\n{results.method}\nResults, models and pictures are in {out}.")
    if card:
        for dataset, label in labels(datasets).items():
            for model in chosen:
                record_benchmark(Path(dataset), results.for_card(label, model))
