"""The demo's second half: from photos of good washers to a model, and its verdicts on new washers."""

import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from mirage_ds.actions.train import train
from mirage_ds.arrays import blur, smooth_noise, to_pixels
from mirage_ds.dataset.manifest import read_manifest
from mirage_ds.detector.detector import Detector
from mirage_ds.detector.predicting import Verdict, predict_folder
from mirage_ds.editors.painter import Limits
from mirage_ds.editors.procedural import Procedural
from mirage_ds.evaluation.evaluating import PAGE, evaluate
from mirage_ds.evaluation.results import Result
from mirage_ds.files import write_atomic
from mirage_ds.pipeline.running import run_build
from mirage_ds.settings import validate
from mirage_ds.sheets import Tile, draw_sheet, in_colours
from mirage_ds.sources.images import encode_png, read_image
from mirage_ds.types import GOOD, Pixels, Rejected

PHOTOS, SAMPLES = 24, 60
UNSEEN = ("crack", "chip", "stain", "scratch")
"""The model trains on the painter's other kinds of defect, and is tested on these."""
SIDE = 256


@dataclass(frozen=True)
class Inspection:
    result: Result
    report: Path
    model: Path
    sheet: Path


def washer(seed: int) -> Pixels:
    """A turned steel washer on a dark mat. Each differs in its place, its grain and its light."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:SIDE, :SIDE] / SIDE - 0.5 - rng.normal(0, 0.008, (2, 1, 1))
    radius, angle = np.hypot(x, y), np.arctan2(y, x)
    grooves = np.interp(radius, np.linspace(0, 0.8, 260), rng.normal(0, 3.5, 260))
    sheen = 24 * np.cos(2 * angle - rng.normal(1, 0.15)) + 3 * smooth_noise((SIDE, SIDE), 9, rng)
    inside = np.minimum(radius - 0.15, 0.44 - radius) * SIDE
    bevel = 45 * np.exp(-inside.clip(0) / 2.5) * np.sign(radius - 0.3) * np.cos(angle + 2.2)
    mat = 42 + 9 * blur(rng.standard_normal((SIDE, SIDE)), 1.0)
    cover = (inside + 0.5).clip(0, 1)
    grey = cover * (rng.normal(168, 3) + grooves + sheen + bevel) + (1 - cover) * mat
    return to_pixels(grey[..., None] * [0.97, 1.0, 1.03] + rng.normal(0, 1.5, (SIDE, SIDE, 3)))


def run_inspection(out: Path) -> Inspection:
    photos = [washer(seed) for seed in range(PHOTOS)]
    with tempfile.TemporaryDirectory() as scratch:
        for number, photo in enumerate(photos):
            write_atomic(Path(scratch, "washer", f"{number}.png"), encode_png(photo))
        options = {"source": Path(scratch, "washer"), "out": out / "dataset", "count": SAMPLES}
        run_build(validate(options | {"licence": "cc0-1.0", "credit": "Drawn by the mirage-ds demo."}))
    seen = [kind for kind in read_manifest(out / "dataset").categories["washer"].counts if kind not in UNSEEN]
    train(out / "dataset", out / "model", defect_type=seen)
    for earlier in out.glob("new-photos/*-*.png"):  # Version 0.2.0 did not sort them into folders.
        earlier.unlink()
    _save_new_washers(photos, out / "new-photos")
    load = partial(Detector.load, out / "model", workers=1)
    verdicts = predict_folder(load, out / "new-photos", out / "found").verdicts
    good = [verdict for verdict in verdicts if verdict.file.startswith(GOOD)]
    defective = [verdict for verdict in verdicts if verdict not in good]
    tiles = [_tile(each, out) for each in defective[::2] + good[:1]]
    draw_sheet(out / "verdicts.png", "New washers with their verdicts, and below them the heatmaps", tiles)
    (result,) = evaluate(out / "model", out / "new-photos", out / "report")
    return Inspection(result, out / "report" / PAGE, out / "model", out / "verdicts.png")


def _save_new_washers(known: list[Pixels], folder: Path) -> None:
    painter = Procedural()
    brush, defects = painter.study(known), {defect.name: defect for defect in painter.defects}
    for seed, kind in enumerate([*UNSEEN * 2, *[GOOD] * 8], PHOTOS):
        photo, rng = washer(seed), np.random.default_rng(seed)
        try:
            if kind != GOOD:
                photo = brush.paint(photo, defects[kind], Limits(None, 0.002, 0.02), rng).image
        except Rejected:
            continue
        write_atomic(folder / kind / f"{seed}.png", encode_png(photo))


def _tile(verdict: Verdict, out: Path) -> Tile:
    shown = read_image(
        out / "found" / verdict.overlay if verdict.overlay else out / "new-photos" / verdict.file
    )
    heat = in_colours(np.divide(read_image(out / "found" / verdict.heatmap, bits=16), 255, dtype=np.float32))
    caption = f"{verdict.file.partition('/')[0]}: {'defective' if verdict.defective else 'good'}"
    return Tile(np.vstack([shown, heat]), caption)
