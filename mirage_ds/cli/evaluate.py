from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mirage_ds.cli import PATH
from mirage_ds.text import markdown_table, some

if TYPE_CHECKING:
    from mirage_ds.evaluation.results import Result


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.option(
    "--real",
    required=True,
    metavar="PHOTOS",
    type=PATH,
    help="good/ beside folders of defects, or a public set's test photos. Masks are optional.",
)
@click.option("--out", required=True, metavar="DIR", type=PATH, help="For the report and its JSON.")
@click.option("--category", metavar="NAME", help="Test only this one.")
@click.option("--card", is_flag=True, help="Put each result into its model's card.")
@click.option("--device", default="cpu", metavar="D", help="cpu, cuda or cuda:N. Default: cpu.")
def command(models: tuple[str, ...], real: Path, out: Path, **options: Any) -> None:
    """Measure models on real photos, and write a report.

    MODEL is what `train` wrote, or a Hub id. Name several to see where they disagree.
    """
    from mirage_ds.evaluation.evaluating import PAGE, evaluate

    summarise(evaluate(models, real, out, **options))
    click.echo(f"Report: {out / PAGE}")


def summarise(results: list["Result"]) -> None:
    def rate(wrong: int, count: int, bounds: tuple[float, float]) -> str:
        return f"{wrong} of {count} ({bounds[0]:.0%} to {bounds[1]:.0%})" if count else "-"

    rows = [
        [
            it.model,
            it.category,
            rate(it.missed, it.defective, it.missed_bounds),
            rate(it.false_alarms, it.good, it.false_alarm_bounds),
            *("-" if figure is None else f"{figure:.3f}" for figure in (it.image_auroc, it.pixel_ap)),
        ]
        for it in results
    ]
    click.echo(
        markdown_table(["model", "category", "missed", "good rejected", "image AUROC", "pixel AP"], rows)
    )
    firsts: dict[str, Result] = {}
    for it in results:
        if (first := firsts.setdefault(it.category, it)) is not it and len(first.photos) == len(it.photos):
            pairs = zip(first.photos, it.photos, strict=True)
            if lost := [new.file for old, new in pairs if old.flagged and not new.flagged and new.is_wrong]:
                click.echo(f"{it.model} misses {len(lost)} that {first.model} catches: {some(lost)}")
        for note in it.notes:
            click.echo(f"{it.model}: {note}")
    for it in firsts.values():
        if it.trained_on:
            click.echo(
                f"Left out {len(it.trained_on)}, as a model was trained on them: {some(it.trained_on)}"
            )
        if it.unreadable:
            click.echo(f"Left out {len(it.unreadable)}, as they cannot be read: {some(list(it.unreadable))}")
