"""Train each model on each dataset, and score it on real defects."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError
from scipy.special import expit

from mirage_ds.arrays import resize
from mirage_ds.bench.downstream_models import LOGITS, RealSplit, Trial, detector_trial, unet_trial
from mirage_ds.bench.downstream_report import Results, Run, Scores, predictions_picture
from mirage_ds.bench.protocols import GOOD_ONLY, UNET, TrainingProtocol
from mirage_ds.bench.samples import (
    Contender,
    open_contenders,
    refuse_test_photos,
    shared_categories,
)
from mirage_ds.errors import MirageError
from mirage_ds.evaluation.tally import Answer, Tally
from mirage_ds.files import safe_name, write_atomic
from mirage_ds.settings import given
from mirage_ds.sources.images import encode_png
from mirage_ds.sources.real_defects import RealPhoto, find_test_photos
from mirage_ds.types import GOOD


def run_downstream(
    datasets: Sequence[str],
    real: Path,
    out: Path,
    models: Sequence[str],
    protocol: TrainingProtocol,
    seeds: Sequence[int],
    filters: Mapping[str, Any],
    say: Callable[[str], None],
) -> Results:
    """Runs that `out` already holds are not repeated. Writes `results.json` and `results.md` there."""
    if int(os.environ.get("WORLD_SIZE", "1")) > 1:
        raise MirageError("bench downstream uses one process. Start one per device, each with a --category.")
    filters = given(filters)
    photos = find_test_photos(real, masks=False)
    contenders = open_contenders(datasets, filters)
    categories = shared_categories(contenders, photos, say)
    for category in categories:
        _check(category, contenders, photos[category], protocol.pairs if UNET in models else 0, say)
    out.mkdir(parents=True, exist_ok=True)
    runs = []
    for category in categories:
        split = RealSplit.read(category, photos[category], protocol.size)
        for contender, model, seed in product(contenders, models, seeds):
            trial = (
                unet_trial(contender, split, protocol, seed)
                if model == UNET
                else detector_trial(contender, split, filters, seed, good_only=model == GOOD_ONLY)
            )
            runs.append(_run(trial, contender.label, model, split, seed, out))
            found = runs[-1].scores.image_auroc
            say(f"{contender.label}, {model}, {category}, seed {seed}: image AUROC {found:.3f}")
    results = Results(protocol=protocol, filters=filters, runs=tuple(runs))
    write_atomic(out / "results.json", results.model_dump_json(indent=2) + "\n")
    write_atomic(out / "results.md", results.table())
    return results


def _check(
    category: str,
    contenders: Sequence[Contender],
    photos: Sequence[RealPhoto],
    pairs: int,
    say: Callable[[str], None],
) -> None:
    """Fail now, and not after hours of training on the categories before this one."""
    if len({photo.defect == GOOD for photo in photos}) < 2:
        raise MirageError(f"The real test split of {category} needs both good and defective photos.")
    for contender in contenders:
        if category not in contender.good:
            raise MirageError(f"{contender.place} has no good photos of {category} to train on. Add some.")
        if (count := len(contender.defective[category])) < pairs:
            say(f"{contender.label}, {category}: only {count} pairs; the protocol has {pairs}.")
        refuse_test_photos(contender.place, category, photos)


def _run(trial: Trial, dataset: str, model: str, split: RealSplit, seed: int, out: Path) -> Run:
    prefix = "" if model == UNET else f"{model}-"
    name = Path("runs", safe_name(dataset), safe_name(split.category), f"{prefix}seed{seed}-{trial.key[:10]}")
    with suppress(FileNotFoundError, ValidationError):
        return Run.model_validate_json((out / name / "scores.json").read_bytes())
    pairs, findings = trial.train(out / name)
    shown = np.flatnonzero(split.defective)
    shown = shown[np.linspace(0, len(shown) - 1, min(len(shown), 16)).astype(int)]
    tally, heatmaps = Tally(1 if model == UNET else 2), []
    for number, (photo, found) in enumerate(zip(split.photos, findings, strict=True)):
        answer = Answer(file=photo.path.name, defect=photo.defect, score=found.score, flagged=False)
        tally.add(answer, found.heatmap, found.mask if photo.defect == GOOD or found.mask.any() else None)
        if number in shown:
            heat = resize(found.heatmap, split.examples.masks.shape[1:])
            heatmaps.append(expit((heat - 0.5) * LOGITS) if model == UNET else heat)
    figures = Scores(**tally.figures().model_dump(include=set(Scores.model_fields)))
    run = Run(
        dataset=dataset,
        model=model,
        category=split.category,
        seed=seed,
        pairs=pairs,
        folder=name.as_posix(),
        scores=figures,
    )
    picture = predictions_picture(split.examples.photos[shown], split.examples.masks[shown], heatmaps)
    write_atomic(out / name / "predictions.png", encode_png(picture))
    write_atomic(out / name / "scores.json", run.model_dump_json(indent=2) + "\n")
    return run
