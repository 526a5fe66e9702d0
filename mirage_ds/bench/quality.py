"""The Inception Score and IC-LPIPS of generated pictures."""

import hashlib
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torchmetrics.image.inception import InceptionScore

from mirage_ds.bench.examples import fit_photo
from mirage_ds.bench.quality_networks import LpipsEmbedding, load_inception
from mirage_ds.bench.samples import open_contenders, refuse_test_photos, shared_categories
from mirage_ds.runtime import best_device
from mirage_ds.settings import given
from mirage_ds.sources.images import read_image
from mirage_ds.sources.real_defects import find_test_photos
from mirage_ds.text import markdown_table
from mirage_ds.types import GOOD, Pixels, Record

SIZE = 256
_SPLITS = 10


class Quality(Record):
    dataset: str
    category: str
    samples: int
    inception_score: float | None
    ic_lpips: float | None


class QualityReport(Record):
    seed: int
    weights: dict[str, str]
    """The SHA-256 of each network's file."""
    rows: tuple[Quality, ...]

    def table(self) -> str:
        lines = []
        for dataset in dict.fromkeys(row.dataset for row in self.rows):
            rows = [row for row in self.rows if row.dataset == dataset]
            groups = [(row.category, [row]) for row in rows] + [("(mean)", rows)] * (len(rows) > 1)
            for name, group in groups:
                scores = _mean([row.inception_score for row in group]), _mean([row.ic_lpips for row in group])
                lines.append([dataset, name, str(sum(row.samples for row in group)), *scores])
        return markdown_table(["dataset", "category", "samples", "IS", "IC-LPIPS"], lines)


def _mean(values: Sequence[float | None]) -> str:
    return "-" if None in values else f"{fmean(value or 0 for value in values):.3f}"


def inception_score(logits: torch.Tensor, seed: int) -> float | None:
    """exp(mean KL(p(y|x) || p(y))), averaged over up to ten shuffled splits of ten or more pictures."""
    if len(logits) < 2:
        return None
    splits = max(1, min(_SPLITS, len(logits) // 10))
    with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        metric = InceptionScore(torch.nn.Identity(), splits)
        # A short last split would score near 1 whatever it shows, so all are of one size.
        metric.update(logits[torch.randperm(len(logits))[: len(logits) // splits * splits]].double())
        return float(metric.compute()[0])


def ic_lpips(generated: Iterable[torch.Tensor], real: torch.Tensor) -> float | None:
    """From LPIPS embeddings: the mean pairwise distance within the cluster around each real defect, averaged
    over the clusters that have a pair. That mean is twice the cluster's variance, so no picture is kept."""
    counts, squares, sums = torch.zeros(len(real)), torch.zeros(len(real)), torch.zeros_like(real)
    norms = real.square().sum(dim=1)
    for vector in generated:
        nearest = int((norms - 2 * real @ vector).argmin())
        offset = vector - real[nearest]
        counts[nearest] += 1
        squares[nearest] += offset.square().sum()
        sums[nearest] += offset
    within = 2 * (squares - sums.square().sum(dim=1) / counts) / (counts - 1)
    return float(within[counts > 1].clamp(min=0).mean()) if (counts > 1).any() else None


@torch.inference_mode()
def run_quality(
    datasets: Sequence[str],
    real: Path | None,
    inception_weights: Path | None,
    lpips_weights: Path | None,
    count: int,
    seed: int,
    filters: Mapping[str, Any],
    say: Callable[[str], None],
) -> QualityReport:
    """A metric whose weights are None is left out. IC-LPIPS needs `real`."""
    device = best_device()
    inception = load_inception(inception_weights).to(device) if inception_weights else None
    lpips = LpipsEmbedding(lpips_weights).to(device) if lpips_weights else None

    def outputs(network: torch.nn.Module, photos: Iterable[Pixels]) -> Iterator[torch.Tensor]:
        for photo in photos:
            yield network(torch.from_numpy(fit_photo(photo, SIZE)).permute(2, 0, 1)[None].to(device))[0].cpu()

    contenders = open_contenders(datasets, given(filters))
    defects: dict[str, list[Path]] = {}
    for category, photos in (find_test_photos(real) if lpips and real else {}).items():
        if paths := [photo.path for photo in photos if photo.defect != GOOD]:
            defects[category] = paths
        for each in (each for each in contenders if category in each.defective):
            refuse_test_photos(each.place, category, photos, real_rows_only=True)
    rows = []
    for category in shared_categories(contenders, defects if lpips else None, say):
        centres = torch.stack(list(outputs(lpips, map(read_image, defects[category])))) if lpips else None
        for each in contenders:
            drawn = [fit_photo(photo, SIZE) for photo, _ in each.draw(each.defective[category], count, seed)]
            score = inception_score(torch.stack(list(outputs(inception, drawn))), seed) if inception else None
            spread = ic_lpips(outputs(lpips, drawn), centres) if lpips and centres is not None else None
            rows.append(
                Quality(
                    dataset=each.label,
                    category=category,
                    samples=len(drawn),
                    inception_score=score,
                    ic_lpips=spread,
                )
            )
    files = {"inception": inception_weights, "alexnet": lpips_weights}
    hashes = {name: hashlib.sha256(file.read_bytes()).hexdigest() for name, file in files.items() if file}
    return QualityReport(seed=seed, weights=hashes, rows=tuple(rows))
