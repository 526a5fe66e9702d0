import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mirage_ds.cli import FILE, FOLDER
from mirage_ds.cli.options import device_option

if TYPE_CHECKING:
    from mirage_ds.bench.masks import Score
    from mirage_ds.bench.masks_speed import Timing

MASKERS = ("paper:facebook/dinov2-small,timm/resnet18.a1_in1k", "dinov2")


@click.command()
@click.argument("table", metavar="PAIRS_CSV", type=FILE)
@click.option(
    "--masker",
    "specs",
    multiple=True,
    help="Repeatable.  [default: the paper's fusion on DINOv2 and ResNet-18, and dinov2]",
)
@click.option(
    "--masks",
    "folders",
    multiple=True,
    type=FOLDER,
    help="Score another tool's masks, named <id>.png, in place of the default maskers. Repeatable.",
)
@click.option(
    "--speed",
    is_flag=True,
    help="Also time a 900 px pair against the authors' two whole forward passes. Needs the `paper` extra.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
@device_option
def command(
    table: Path, specs: tuple[str, ...], folders: tuple[Path, ...], speed: bool, as_json: bool
) -> None:
    """Score maskers, beside plain pixel difference, on pairs with known masks.

    PAIRS_CSV has the columns id, source, edited and mask. An empty mask marks an unchanged pair.
    """
    from mirage_ds.bench.masks import PixelDifference, check_references, score_folder, score_masker
    from mirage_ds.masks.registry import default_threshold, load_masker
    from mirage_ds.runtime import best_device
    from mirage_ds.sources.pairs import read_pairs

    specs = specs or (() if folders else MASKERS)
    thresholds = [default_threshold(spec) for spec in specs]
    rows = read_pairs(table)
    check_references(rows)
    others = [score_folder(rows, folder) for folder in folders]
    device = best_device() if specs or speed else "cpu"
    maskers = [load_masker(spec, device) for spec in specs]
    timings = []
    if speed:
        from mirage_ds.bench.masks_speed import seeded_networks, time_authors, time_maskers

        timings = time_authors(*seeded_networks(), device) + time_maskers(maskers, device)
    scores = [score_masker(rows, PixelDifference(), PixelDifference.threshold)]
    scores += [score_masker(rows, *each) for each in zip(maskers, thresholds, strict=True)] + others
    if as_json:
        click.echo(json.dumps({"scores": [*map(asdict, scores)], "speed": [*map(asdict, timings)]}, indent=2))
    else:
        _show(scores, timings)


def _show(scores: list["Score"], timings: list["Timing"]) -> None:
    click.echo(
        "| Masker | IoU | Pixel AUROC | AP | Missed | Unchanged left empty | Unaligned | Seconds a pair |"
    )
    click.echo("|---" * 8 + "|")
    for s in scores:
        rates = " | ".join("-" if rate is None else f"{rate:.3f}" for rate in (s.iou, s.auroc, s.ap))
        counts = f"{s.missed} of {s.defects} | {s.unchanged_empty} of {s.unchanged} | {s.unaligned}"
        click.echo(
            f"| {s.masker} | {rates} | {counts} | {'-' if s.seconds is None else f'{s.seconds:.2f}'} |"
        )
    if timings:
        click.echo("\n| One 900 px pair | Seconds | CPU seconds | Times as fast |\n" + "|---" * 4 + "|")
    for t in timings:
        click.echo(
            f"| {t.work} | {t.seconds:.2f} | {t.cpu_seconds:.2f} | {timings[0].seconds / t.seconds:.1f} |"
        )
