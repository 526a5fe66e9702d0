"""The demo's editor. Its import path is part of the ids and reply keys of every stored demo."""

import numpy as np
from PIL import Image

from mirage_ds.align.drift import simulate_editor
from mirage_ds.editors.painter import Limits, Painting
from mirage_ds.editors.procedural import Procedural
from mirage_ds.pipeline.plan import seeded
from mirage_ds.store.workspace import picture_name
from mirage_ds.types import Pixels, Rejected


def paint(source: Pixels, kind: str) -> Painting:
    painter = Procedural()
    defect = next(defect for defect in painter.defects if defect.name == kind)
    rng = seeded(picture_name(source), kind)
    return painter.study([source]).paint(source, defect, Limits(min_area=0.004, max_area=0.1), rng)


def drifting_painter(image: Image.Image, prompt: str) -> Image.Image | None:
    """Paints a defect, then hides its mask and spoils the picture as image models do."""
    source = np.array(image.convert("L"))
    try:
        painted = paint(source, prompt).image
    except Rejected:
        return None
    return Image.fromarray(simulate_editor(np.dstack([painted] * 3), seeded(picture_name(painted))))
