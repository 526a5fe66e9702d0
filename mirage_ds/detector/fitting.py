"""Training one category. No photo is ever scored by a check that has seen it, or its twin."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from onnx import ModelProto
from rich.progress import Progress

from mirage_ds.detector.checks import CHECKS
from mirage_ds.detector.checks.base import FOLDS, Lesson, Origin, Seen, View
from mirage_ds.detector.checks.likeness import Likeness
from mirage_ds.detector.choosing import Choice
from mirage_ds.detector.eye import eye_for
from mirage_ds.detector.framing import Window
from mirage_ds.detector.graphs import shipped_graph
from mirage_ds.detector.network import Network, Scale
from mirage_ds.detector.rows import Entry, read_pictures
from mirage_ds.detector.session import in_parallel
from mirage_ds.detector.twins import group_twins
from mirage_ds.errors import MirageError
from mirage_ds.runtime import best_device, one_thread_each
from mirage_ds.sources.images import read_image, read_mask

Result = TypeVar("Result")


@dataclass(frozen=True)
class Scored:
    row: Entry
    scores: list[float]
    """The photo's, then each check's."""
    unlike: bool = False
    twin: bool = False
    """It repeats another good photo, and so says nothing new about false alarms."""


@dataclass(frozen=True)
class Outcome:
    graph: ModelProto
    tensors: dict[str, np.ndarray]
    checks: tuple[str, ...]
    good: list[Scored]
    samples: int
    held_out: list[Scored]
    """The synthetic samples, less the grafts, whose defects every head has seen."""


class Fitting:
    def __init__(self, category: str, choice: Choice, seed: int, device: str | None, bars: Progress) -> None:
        self._category, self._choice, self._bars = category, choice, bars
        self._rng, self._device = np.random.default_rng(seed), device or best_device()
        self._eye = eye_for(choice.framing, self._device)

    def run(self) -> Outcome:
        choice, device = self._choice, self._device
        views = dict(
            self._read("good photos", choice.bank, lambda image, _: self._eye.see(read_image(image)))
        )
        origins = self._origins(group_twins([views[row].patches for row in choice.bank]))
        good = {row: Seen(views[row], origins[row.source_id]) for row in choice.bank}
        sources = {row.source_id: seen for row, seen in good.items()}
        samples = {
            row: Seen(view, origins[row.source_id], mask, window, sources.get(row.source_id), row.real)
            for row, (view, mask, window) in self._read("samples", choice.samples, self._see_defect)
        }
        lesson = Lesson(self._category, [*good.values()], [*samples.values()], self._rng, device, self._bars)
        checks = [kind.fit(lesson).to(device) for kind in CHECKS]
        likeness = Likeness.fit(lesson).to(device)

        if not self._eye.is_shipped:
            again = self._read("calibrating", choice.bank, self._see_as_shipped)
            good |= {row: Seen(view, good[row].origin) for row, view in again}
        photos = good | {row: seen for row, seen in samples.items() if not (row.real or row.graft)}
        raw = torch.tensor(
            one_thread_each(lambda seen: [each.held_out(seen, device) for each in checks], [*photos.values()])
        )
        twins = [seen.origin.twins[0] != number for number, seen in enumerate(good.values())]
        scale = Scale.fit(raw[: len(good)][~torch.tensor(twins)])
        each, total = scale(raw)
        scores = dict(zip(photos, torch.column_stack([total, each]).tolist(), strict=True))
        scored = [
            Scored(row, scores[row], likeness.held_out(seen, device) > 1, twin)
            for (row, seen), twin in zip(good.items(), twins, strict=True)
        ]
        network = Network(checks, likeness, scale).cpu()
        tensors = {name: values.numpy() for name, values in network.state_dict().items()}
        return Outcome(
            shipped_graph(network, choice.framing, self._eye.graph),
            tensors,
            tuple(network.checks),
            scored,
            len(samples) if any(".heads." in name for name in tensors) else 0,
            [Scored(row, scores[row]) for row in photos if not row.good],
        )

    def _see_defect(self, image: bytes, mask: bytes) -> tuple[View, torch.Tensor, Window]:
        return self._eye.see_defect(read_image(image), read_mask(mask))

    def _see_as_shipped(self, image: bytes, _: bytes) -> View:
        return self._eye.see(read_image(image), as_shipped=True)

    def _read(
        self, what: str, rows: Sequence[Entry], see: Callable[[bytes, bytes], Result]
    ) -> Iterator[tuple[Entry, Result]]:
        if rows:
            results = in_parallel(lambda it: (it[0], see(*it[1])), read_pictures(rows, "image", "mask"))
            yield from self._bars.track(results, len(rows), description=f"{self._category}: {what}")

    def _origins(self, groups: np.ndarray) -> dict[str, Origin]:
        """By `source_id`. Groups of twins are dealt out to the folds in turn, those with samples first."""
        leaders = np.unique(groups).tolist()
        if len(leaders) < 2:
            raise MirageError(f"The good photos of {self._category} all show one part. Add photos of others.")
        origins = {
            row.source_id: Origin(np.flatnonzero(groups == group).tolist(), leaders.index(group) % FOLDS)
            for row, group in zip(self._choice.bank, groups, strict=True)
        }
        for row in self._choice.samples:
            origins.setdefault(row.source_id, Origin([], len(origins) % FOLDS))
        return origins
