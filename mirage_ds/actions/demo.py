"""A small build that needs no key and no input, and still takes the whole path of an image model's reply."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np
from PIL import Image, ImageDraw
from skimage import data

from mirage_ds.defects.catalogue import Catalogue, write_catalogue
from mirage_ds.editors.procedural import Procedural
from mirage_ds.errors import MirageError
from mirage_ds.masks.threshold import iou
from mirage_ds.pipeline.demo import drifting_painter, paint
from mirage_ds.pipeline.running import Built, run_build
from mirage_ds.settings import validate
from mirage_ds.sources.images import encode_png, read_image
from mirage_ds.store.paths import replies_folder
from mirage_ds.store.workspace import Workspace, picture_name
from mirage_ds.types import Mask, Pixels

TEXTURES = {"brick": data.brick, "grass": data.grass, "gravel": data.gravel}
KINDS = ("scratch", "crack", "stain", "dent", "hole", "contamination")
SIDE, TILE, MARGIN, CAPTION = 256, 176, 6, 22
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
    tiles: dict[str, list[Image.Image]] = {name: [] for name in TEXTURES}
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
            tiles[outcome.sample.category].append(
                _tile(workspace.pixels(outcome.image), truth, found, caption)
            )
    sheet = out / "contact-sheet.png"
    _sheet(list(tiles.values())).save(sheet)
    return Demo(built, fmean(scores) if scores else None, len(scores), sheet)


def _stored_replies(workspace: Workspace) -> set[str]:
    """The names of their pictures."""
    names = set()
    for file in replies_folder(workspace.root).glob("??/*"):
        with suppress(MirageError):  # A reply without a picture.
            names.add(picture_name(read_image(file)))
    return names


def _tile(image: Pixels, truth: Mask, found: Mask, caption: str) -> Image.Image:
    """The published image, and below it the painter's and the masker's outlines."""
    plain = np.dstack([image] * 3)
    outlined = (plain * 0.7).astype(np.uint8)
    for mask, colour in ((truth, PAINTED), (found, FOUND)):
        contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        cv2.drawContours(outlined, contours, -1, colour, 1, cv2.LINE_AA)
    tile = Image.new("RGB", (TILE, 2 * TILE + CAPTION), "white")
    tile.paste(Image.fromarray(np.vstack([plain, outlined])).resize((TILE, 2 * TILE)), (0, CAPTION))
    ImageDraw.Draw(tile).text((2, 4), caption, "black", font_size=13)
    return tile


def _sheet(rows: list[list[Image.Image]]) -> Image.Image:
    across, down = TILE + MARGIN, 2 * TILE + CAPTION + MARGIN
    sheet = Image.new("RGB", (len(KINDS) * across + MARGIN, len(rows) * down + CAPTION), "white")
    for y, row in enumerate(rows):
        for x, tile in enumerate(row):
            sheet.paste(tile, (MARGIN + x * across, y * down))
    legend = "Green: what was painted. Pink: what the masker found, from the two pictures alone."
    ImageDraw.Draw(sheet).text((MARGIN + 2, len(rows) * down), legend, "black", font_size=13)
    return sheet
