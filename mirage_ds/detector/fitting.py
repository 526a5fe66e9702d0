"""Fitting one category's checks. No photo is ever scored by a check that has seen it, or its twin."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from onnx import ModelProto
from rich.progress import Progress

from mirage_ds.detector.checks import CHECKS
from mirage_ds.detector.checks.base import FOLDS, Lesson, Origin, Seen, View
from mirage_ds.detector.checks.likeness import Likeness
from mirage_ds.detector.checks.surface import DEFECTS
from mirage_ds.detector.choosing import Choice
from mirage_ds.detector.eye import eye_for
from mirage_ds.detector.graphs import shipped_graph
from mirage_ds.detector.harmless import nudged, strained
from mirage_ds.detector.network import Network
from mirage_ds.detector.rows import Entry, read_pictures
from mirage_ds.detector.scale import Scale
from mirage_ds.detector.suspects import find_suspects
from mirage_ds.iterating import in_parallel
from mirage_ds.morphology import resize_mask
from mirage_ds.runtime import best_device, one_thread_each
from mirage_ds.sources.images import read_image, read_mask
from mirage_ds.types import Mask, Pixels

NUDGED_TILES, STRAINED_TILES = 64, 32


@dataclass(frozen=True)
class Outcome:
    graph: ModelProto
    tensors: dict[str, np.ndarray]
    checks: tuple[str, ...]
    scores: dict[Entry, list[float]]
    """A photo's, then each check's: of the good photos that were used, and of the synthetic samples.

    Grafts and their donors have none, since every head has seen their defects.
    """
    suspects: dict[Entry, tuple[Pixels, Mask]]
    """Worst first, each at the model's size and with its odd patches."""
    samples: int
    """How many trained the heads."""


class Fitting:
    def __init__(
        self, category: str, choice: Choice, zone: Mask | None, seed: int, device: str | None, bars: Progress
    ) -> None:
        """`zone` has the model's size."""
        self._category, self._choice, self._zone, self._bars = category, choice, zone, bars
        self._seed, self._rng, self._device = seed, np.random.default_rng(seed), device or best_device()
        self._eye = eye_for(choice.framing, self._device)

    def run(self) -> Outcome:
        choice, device, eye = self._choice, self._device, self._eye
        whole: dict[Entry, Pixels] = {}

        def see(row: Entry, photo: Pixels, _: bytes) -> View:
            return eye.see(self._confined(whole.setdefault(row, choice.framing.resized(photo))))

        views = dict(self._read("good photos", choice.bank + choice.picked, see))
        parts = np.array([choice.parts[row] for row in choice.bank])
        odd = find_suspects([views[row].patches for row in choice.bank], parts, self._rng, device)
        suspects = {choice.bank[n]: (whole[choice.bank[n]], mask) for n, mask in odd.items()}
        origins = self._origins([row for row in choice.bank if row not in suspects])
        good = {row: Seen(views[row], origins[row.source_id]) for row in choice.bank if row not in suspects}
        picked = {row: Seen(views[row], origins[row.source_id], picked=True) for row in choice.picked}
        samples = self._samples(good | picked, origins, {row.source_id for row in suspects})
        copied = [(whole[row], seen.origin) for row, seen in good.items()]
        lesson = Lesson(
            self._category,
            [*good.values(), *picked.values()],
            self._copies("nudges", copied, nudged, NUDGED_TILES),
            self._copies("other looks", copied[::-1], strained, STRAINED_TILES) if samples else [],
            [*samples.values()],
            self._rng,
            device,
            self._bars,
        )
        checks = [kind.fit(lesson).to(device) for kind in CHECKS]
        likeness = Likeness.fit(lesson)

        if not eye.is_shipped:
            again = self._read(
                "calibrating",
                list(good),
                lambda row, *_: eye.see(self._confined(whole[row]), as_shipped=True),
            )
            good |= {row: Seen(view, good[row].origin) for row, view in again}
        shared = {name for row in samples if row.donor_id for name in (row.id, row.donor_id)}
        photos = good | {row: seen for row, seen in samples.items() if not (row.real or row.id in shared)}

        def held_out(seen: Seen) -> list[float]:
            return [score for check in checks for score in check.held_out(seen, device)]

        raw, moved = torch.tensor(one_thread_each(held_out, [*photos.values(), *lesson.nudged])).tensor_split(
            [len(photos)]
        )
        voices = [voice for check in checks for voice in check.voices]
        scale = Scale.fit(raw[: len(good)], moved, raw[len(good) :], voices)
        network = Network(
            checks, likeness, scale, None if self._zone is None else torch.tensor(self._zone)
        ).cpu()
        return Outcome(
            shipped_graph(network, choice.framing, eye.graph),
            {name: values.numpy() for name, values in network.state_dict().items()},
            tuple(voice.name for voice in voices),
            dict(zip(photos, torch.cat(scale(raw)[::-1], 1).tolist(), strict=True)),
            suspects,
            len(samples) if DEFECTS in voices else 0,
        )

    def _samples(
        self, good: dict[Entry, Seen], origins: dict[str, Origin], barred: set[str]
    ) -> dict[Entry, Seen]:
        """One that was made on a suspect may show a second defect, outside its mask."""
        sources = {row.source_id: seen for row, seen in good.items()}

        def see(row: Entry, photo: Pixels, file: bytes) -> Seen | None:
            mask = drawn = read_mask(file)
            if self._zone is not None:
                mask = drawn & resize_mask(self._zone, drawn.shape)
            if 4 * mask.sum() <= drawn.sum():
                return None
            view, share, window = self._eye.see_defect(self._confined(photo), mask)
            source, whole = sources.get(row.source_id), len(self._choice.framing.windows) == 1
            return Seen(view, origins[row.source_id], share, window, source, row.real, whole)

        rows = [row for row in self._choice.samples if row.source_id not in barred]
        return {row: seen for row, seen in self._read("samples", rows, see) if seen}

    def _confined(self, photo: Pixels) -> Pixels:
        return photo if self._zone is None else self._choice.framing.resized(photo) * self._zone[..., None]

    def _copies(
        self,
        what: str,
        photos: Sequence[tuple[Pixels, Origin]],
        change: Callable[[Pixels, Generator], Pixels],
        tiles: int,
    ) -> list[Seen]:
        """Of each good photo in turn, and of a few photos several times."""

        def see(number: int) -> Seen:
            (photo, origin), rng = photos[number % len(photos)], np.random.default_rng([self._seed, number])
            return Seen(self._eye.see(self._confined(change(photo, rng))), origin)

        numbers = range(min(max(tiles // len(self._choice.framing.windows), FOLDS), 4 * len(photos)))
        return list(
            self._bars.track(in_parallel(see, numbers), len(numbers), description=f"{self._category}: {what}")
        )

    def _read[Result](
        self, what: str, rows: Sequence[Entry], see: Callable[[Entry, Pixels, bytes], Result]
    ) -> Iterator[tuple[Entry, Result]]:
        def work(item: tuple[Entry, list[bytes]]) -> tuple[Entry, Result]:
            row, (image, mask) = item
            return row, see(row, read_image(image), mask)

        if rows:
            results = in_parallel(work, read_pictures(rows, "image", "mask"))
            yield from self._bars.track(results, len(rows), description=f"{self._category}: {what}")

    def _origins(self, good: Sequence[Entry]) -> dict[str, Origin]:
        """By `source_id`. Parts are dealt out to the folds in turn, those with samples first."""
        parts = {row.source_id: part for row, part in self._choice.parts.items()}
        if (
            len({parts[row.source_id] for row in good}) == 1
        ):  # Nothing else is left to compare its shots with.
            parts = {name: number for number, name in enumerate(parts)}
        folds: dict[int, int] = {}
        for row in (*good, *self._choice.picked, *self._choice.samples):
            folds.setdefault(parts.setdefault(row.source_id, len(parts)), len(folds) % FOLDS)
        return {name: Origin(part, folds[part]) for name, part in parts.items() if part in folds}
