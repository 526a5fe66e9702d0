"""The results of `bench downstream`: records, table and picture."""

from collections.abc import Sequence
from statistics import fmean, stdev

import numpy as np
from pydantic import Field, JsonValue, computed_field

from mirage_ds.bench.protocols import DETECTOR, GOOD_ONLY, UNET, TrainingProtocol
from mirage_ds.dataset.manifest import Benchmark
from mirage_ds.sheets import in_colours, outlined
from mirage_ds.text import markdown_table
from mirage_ds.types import Heatmap, Mask, Pixels, Record


class Scores(Record):
    """Those of pixels are None without masks."""

    image_auroc: float = Field(title="image AUROC")
    image_ap: float = Field(title="image AP")
    pixel_auroc: float | None = Field(title="pixel AUROC")
    pixel_ap: float | None = Field(title="pixel AP")
    pixel_f1: float | None = Field(title="best pixel F1")
    aupro: float | None = Field(title="AUPRO")


_TITLES = {name: str(field.title) for name, field in Scores.model_fields.items()}


class Run(Record):
    dataset: str
    model: str = UNET
    category: str
    seed: int
    pairs: int
    folder: str
    """Holds its model and its picture; relative to the results."""
    scores: Scores


class OverSeeds(Record):
    dataset: str
    model: str
    category: str | None
    """None for the mean of the categories."""
    mean: dict[str, float]
    spread: dict[str, float] | None
    """The sample standard deviation; None for a single seed."""


class Results(Record):
    protocol: TrainingProtocol
    filters: dict[str, JsonValue | tuple[str, ...]]
    runs: tuple[Run, ...]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> list[OverSeeds]:
        rows = []
        for trained in dict.fromkeys((run.dataset, run.model) for run in self.runs):
            runs = [run for run in self.runs if (run.dataset, run.model) == trained]
            categories = list(dict.fromkeys(run.category for run in runs))
            rows += [_over_seeds([run for run in runs if run.category == name], name) for name in categories]
            if len(categories) > 1:
                rows.append(_over_seeds(runs, None))
        return rows

    @property
    def method(self) -> str:
        seeds = len({run.seed for run in self.runs})
        models = dict.fromkeys(run.model for run in self.runs)
        scored = f"Scored on real defects; {f'mean of {seeds} seeds' if seeds > 1 else 'one seed'}."
        return " ".join([*map(self._describe, models), scored])

    def _describe(self, model: str) -> str:
        if model == GOOD_ONLY:
            return "good-only is the model of mirage-ds train without any defect sample."
        counts = [run.pairs for run in self.runs if run.model == model]
        pairs = max(counts) if len(set(counts)) == 1 else f"{min(counts)} to {max(counts)}"
        if model == DETECTOR:
            return f"detector is the model of mirage-ds train, with {pairs} samples a category."
        return f"unet is a U-Net trained on {pairs} pairs a category by the {self.protocol.name} protocol."

    def table(self) -> str:
        rows = [
            [row.dataset, row.model, row.category or "(mean)"]
            + [
                f"{row.mean[name]:.3f}" + (f" ± {row.spread[name]:.3f}" if row.spread else "")
                if name in row.mean
                else "-"
                for name in _TITLES
            ]
            for row in self.summary
        ]
        return markdown_table(["dataset", "model", "category", *_TITLES.values()], rows)

    def for_card(self, dataset: str, model: str) -> Benchmark:
        # Categories are the table's rows. Other filters make another table, to compare with this one.
        filters = [f"{name}={value}" for name, value in self.filters.items() if name != "category"]
        own = self.but(runs=[r for r in self.runs if (r.dataset, r.model) == (dataset, model)])
        unet = f"Downstream segmentation, {self.protocol.name} protocol"
        return Benchmark(
            title=", ".join([unet if model == UNET else f"Downstream detection, {model}", *filters]),
            method=own.method,
            figures={
                row.category: {title: row.mean.get(name) for name, title in _TITLES.items()}
                for row in own.summary
                if row.category
            },
        )


def _over_seeds(runs: Sequence[Run], category: str | None) -> OverSeeds:
    """Categories are averaged within each seed first, so that the spread is that between seeds."""
    seeds = sorted({run.seed for run in runs})
    values = {}
    for name in _TITLES:
        if given := [(run.seed, value) for run in runs if (value := getattr(run.scores, name)) is not None]:
            values[name] = [fmean(value for own, value in given if own == seed) for seed in seeds]
    return OverSeeds(
        dataset=runs[0].dataset,
        model=runs[0].model,
        category=category,
        mean={name: fmean(each) for name, each in values.items()},
        spread={name: stdev(each) for name, each in values.items()} if len(seeds) > 1 else None,
    )


def predictions_picture(photos: Pixels, masks: Mask, heatmaps: Sequence[Heatmap]) -> Pixels:
    """Four to a row: each photo, and beside it the prediction with the true outline in green."""
    triples = zip(photos, masks, heatmaps, strict=True)
    tiles = [
        np.hstack([photo, outlined(in_colours(heat), mask, (0, 255, 0), 1)]) for photo, mask, heat in triples
    ]
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % 4)
    return np.vstack([np.hstack(tiles[start : start + 4]) for start in range(0, len(tiles), 4)])
