"""A small build that needs no key and no input, and still takes the whole path of an image model's reply."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np
from PIL import Image
from skimage import data

from mirage_ds.arrays import to_pixels
from mirage_ds.defects.catalogue import Catalogue, write_catalogue
from mirage_ds.editors.procedural import Procedural
from mirage_ds.errors import MirageError
from mirage_ds.masks.threshold import iou
from mirage_ds.pipeline.demo import drifting_painter, paint
from mirage_ds.pipeline.running import Built, run_build
from mirage_ds.settings import validate
from mirage_ds.sheets import Tile, draw_sheet, outlined, thumbnail
from mirage_ds.sources.images import encode_png, read_image
from mirage_ds.store.paths import replies_folder
from mirage_ds.store.workspace import Workspace, picture_name

TEXTURES = {"brick": data.brick, "grass": data.grass, "gravel": data.gravel}
KINDS = ("scratch", "crack", "stain", "dent", "hole", "contamination")
SIDE, TILE = 256, 176
PAINTED, FOUND = (60, 220, 90), (255, 60, 200)


@dataclass(frozen=True)
class Demo:
    built: Built
    mean_iou: float | None
    """Of the masker's masks with the painter's, over every reply. One that got no mask counts as 0.

    None for a folder whose replies another version painted, since their true masks are then unknown.
    """
    replies: int
    sheet: Path


def run_demo(out: Path) -> Demo:
    with tempfile.TemporaryDirectory() as scratch:
        photos, catalogue = Path(scratch, "photos"), Path(scratch, "defects.toml")
        for name, load in TEXTURES.items():
            (photos / name).mkdir(parents=True)
            for top, left in product((0, SIDE), repeat=2):
                crop = load()[top : top + SIDE, left : left + SIDE]
                (photos / name / f"{top}-{left}.png").write_bytes(encode_png(crop))
        kinds = (defect for defect in Procedural().defects if defect.name in KINDS)
        defects = tuple(defect.but(share=1) for defect in kinds)
        write_catalogue(catalogue, Catalogue(dict.fromkeys(TEXTURES, defects)))
        options = {
            "source": photos,
            "out": out,
            "count": len(KINDS),
            "editor": f"{drifting_painter.__module__}:{drifting_painter.__name__}",
            "prompt": "{name}",
            "defects": catalogue,
            "clip": "none",
            "licence": "cc0-1.0",
            "credit": "The brick, grass and gravel textures that scikit-image ships; CC0.",
        }
        built = run_build(validate(options))
    workspace, scores = Workspace(out), []
    stored = _stored_replies(workspace)
    tiles = []
    for outcome in workspace.outcomes():
        if outcome.sample.category not in TEXTURES or not (outcome.edit or outcome.reason == "unaligned"):
            continue
        source, kind = workspace.pixels(outcome.source), outcome.sample.prompt
        found = workspace.mask(outcome.mask) if outcome.mask else np.zeros(source.shape[:2], bool)
        truth, caption = np.zeros_like(found), kind
        if (reply := drifting_painter(Image.fromarray(source), kind)) and picture_name(
            np.array(reply)
        ) in stored:
            truth = paint(source, kind).mask
            scores.append(iou(found, truth))
            caption += f"  IoU {scores[-1]:.2f}"
        if outcome.image and not outcome.reason:
            plain = thumbnail(workspace.pixels(outcome.image), TILE)
            marked = outlined(outlined(to_pixels(0.7 * plain), truth, PAINTED, 0), found, FOUND, 0)
            tiles.append(Tile(np.vstack([plain, marked]), caption))
    legend = "Green: what was painted. Pink: what the masker found, from the two pictures alone."
    draw_sheet(sheet := out / "contact-sheet.png", legend, tiles, len(KINDS))
    return Demo(built, fmean(scores) if scores else None, len(scores), sheet)


def _stored_replies(workspace: Workspace) -> set[str]:
    """The names of their pictures."""
    names = set()
    for file in replies_folder(workspace.root).glob("??/*"):
        with suppress(MirageError):  # A reply without a picture.
            names.add(picture_name(read_image(file)))
    return names
