"""The models that `bench downstream` compares, each as a trial that can be named before it is run."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mirage_ds.bench import segmenter
from mirage_ds.bench.examples import Examples
from mirage_ds.bench.protocols import TrainingProtocol
from mirage_ds.bench.samples import Contender, read_real
from mirage_ds.console import progress_bars
from mirage_ds.dataset.stored import open_dataset
from mirage_ds.detector import training
from mirage_ds.detector.detector import Detector
from mirage_ds.detector.making import RECIPE
from mirage_ds.files import digest
from mirage_ds.iterating import in_parallel
from mirage_ds.sources.real_defects import RealPhoto
from mirage_ds.types import GOOD, Heatmap, Mask

LOGITS = 64
"""The span of a U-Net's logits that the scorer tells apart. A sigmoid would tie the surest pixels."""


@dataclass(frozen=True)
class RealSplit:
    category: str
    photos: Sequence[RealPhoto]
    examples: Examples
    defective: np.ndarray
    """For each photo, whether it is."""
    fingerprint: str
    """Of the photos and masks at full size."""

    @classmethod
    def read(cls, category: str, photos: Sequence[RealPhoto], size: int) -> "RealSplit":
        sha = hashlib.sha256()

        def hashed() -> Iterator[tuple[np.ndarray, Mask]]:
            for photo, mask in read_real(photos):
                sha.update(photo.tobytes() + mask.tobytes())
                yield photo, mask

        examples, defective = Examples.fit(hashed(), size), np.array([it.defect != GOOD for it in photos])
        return cls(category, photos, examples, defective, sha.hexdigest())


@dataclass(frozen=True)
class Finding:
    """A model's answer on one test photo, and the truth at the same size."""

    score: float
    heatmap: Heatmap
    mask: Mask


@dataclass(frozen=True)
class Trial:
    key: str
    """Covers all that the scores depend on, so that a changed dataset never gets an old result."""
    train: Callable[[Path], tuple[int, Iterator[Finding]]]
    """Saves the model in a folder. Returns the number of samples used, and a finding for each photo."""


def unet_trial(contender: Contender, split: RealSplit, protocol: TrainingProtocol, seed: int) -> Trial:
    defective, good = (
        Examples.fit(contender.draw(rows[split.category], protocol.pairs, seed), protocol.size)
        for rows in (contender.defective, contender.good)
    )

    def train(folder: Path) -> tuple[int, Iterator[Finding]]:
        with progress_bars() as bars:
            task = bars.add_task("Training the U-Net", total=protocol.steps)
            model = segmenter.train(defective, good, protocol, seed, lambda: bars.advance(task))
        model.save(folder / "model.safetensors")
        answers = zip(map(model.logits, split.examples.photos), split.examples.masks, strict=True)
        return len(defective.photos), (
            Finding(logits.max(), logits / LOGITS + 0.5, mask) for logits, mask in answers
        )

    inputs = [examples.fingerprint() for examples in (defective, good, split.examples)]
    return Trial(digest(protocol.model_dump(), seed, inputs, split.defective.tolist()), train)


def detector_trial(
    contender: Contender, split: RealSplit, filters: Mapping[str, Any], seed: int, *, good_only: bool
) -> Trial:
    options = {**filters, "category": split.category, "seed": seed, "good_only": good_only}

    def train(folder: Path) -> tuple[int, Iterator[Finding]]:
        report = training.train(contender.place, folder / "model", **options)[split.category]
        detector = Detector.load(folder / "model", workers=1)

        def inspect(photo: RealPhoto) -> Finding:
            found = detector.predict(photo.path)
            return Finding(found.score, found.heatmap, photo.read_mask(found.heatmap.shape))

        return report.samples, in_parallel(inspect, split.photos)

    content = open_dataset(contender.place).manifest.categories[split.category].content
    return Trial(digest(RECIPE, content, options, split.fingerprint, split.defective.tolist()), train)
