"""Make dark, flat, reframed and turned pairs for `mirage-ds bench masks`. Never train on them.

python scripts/fusion/hard_pairs.py OUT EVERY INPUT...

An input is a table of pairs with masks, or a category in the MVTec AD layout. One of every EVERY pairs or
test photos is used. OUT gets one table for each kind.
"""

import csv
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from mirage_ds.align.drift import add_noise, jpeg, simulate_editor
from mirage_ds.arrays import blur, displace, grey, resize, to_pixels
from mirage_ds.masks.closeups import grow
from mirage_ds.sources.images import encode_png, read_image, read_mask
from mirage_ds.sources.pairs import read_pairs
from mirage_ds.types import Mask, Pixels

Example = tuple[str, Pixels, Pixels, Mask]
"""An id, the source, the edit and the true mask."""


def healed(photo: Pixels, mask: Mask, goods: Sequence[Pixels]) -> Pixels:
    """The photo with each defect covered by the patch of a good photo whose surroundings match best."""
    result = photo.astype(np.float32)
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(grow(mask, 8).view(np.uint8))
    for label, (x, y, width, height, _) in enumerate(boxes[1:], 1):
        window = np.s_[y : y + height, x : x + width]
        inside = (labels[window] == label) & mask[window]
        ring, wanted = ~mask[window], grey(photo[window])
        matches = []
        for good in goods:
            misfit = cv2.matchTemplate(grey(good), wanted, cv2.TM_SQDIFF, mask=ring.view(np.uint8))
            least, _, (left, top), _ = cv2.minMaxLoc(misfit)
            matches.append((least, good[top : top + height, left : left + width].astype(np.float32)))
        patch = min(matches, key=lambda match: match[0])[1]
        result[window][inside] = (patch + np.median((photo[window] - patch)[ring], axis=0))[inside]
    return to_pixels(result)


def redrawn(photo: Pixels, rng: Generator) -> Pixels:
    """Fine detail weakened and moved about, as by an editor's autoencoder."""
    smooth = blur(photo.astype(np.float32), 1.2)
    dx, dy = (7 * blur(rng.standard_normal(photo.shape[:2], dtype=np.float32), 2) for _ in range(2))
    return simulate_editor(to_pixels(smooth + 0.8 * displace(photo - smooth, dx, dy)), rng)


def from_category(folder: Path, every: int, rng: Generator) -> Iterator[Example]:
    goods = [read_image(path) for path in sorted(folder.glob("train/good/*"))[:20]]
    for path in sorted(folder.glob("test/*/*"))[::every]:
        photo = read_image(path)
        truth = next(folder.glob(f"ground_truth/{path.parent.name}/{path.stem}[._]*"), None)
        mask = read_mask(truth) if truth else np.zeros(photo.shape[:2], bool)
        source = healed(photo, mask, [resize(good, photo.shape) for good in goods])
        yield f"{folder.name}-{path.parent.name}-{path.stem}", source, redrawn(photo, rng), mask


def from_table(table: Path, every: int, _: Generator) -> Iterator[Example]:
    for row in read_pairs(table)[::every]:
        assert row.mask is not None
        yield row.id, read_image(row.source), read_image(row.edited), read_mask(row.mask)


def faded(source: Pixels, edited: Pixels, rng: Generator, towards: float) -> tuple[Pixels, Pixels]:
    """A fifth to two fifths of the contrast. An editor's noise does not fade with it, so some is added."""
    gain = rng.uniform(0.2, 0.4)
    source, edited = (to_pixels(towards + gain * (p.astype(np.float32) - towards)) for p in (source, edited))
    return source, jpeg(add_noise(edited, rng, 0.7), 92)


def cropped(source: Pixels, edited: Pixels, rng: Generator) -> tuple[Pixels, Pixels]:
    """The editor cuts off 5 to 15% of the width, of the height or of both, and enlarges the rest."""
    cuts = rng.uniform(0.05, 0.15) * rng.choice([[1, 1], [1, 0], [0, 1]], p=[0.6, 0.2, 0.2])
    lost = cuts * edited.shape[:2]
    (top, left), (height, width) = (lost * rng.uniform(0.2, 0.8, 2)).astype(int), edited.shape[:2] - lost
    kept = edited[top : top + int(height), left : left + int(width)]
    zoom = 1 / (1 - cuts.max())
    return source, cv2.resize(kept, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)


def turned(source: Pixels, edited: Pixels, rng: Generator) -> tuple[Pixels, Pixels]:
    """The editor turns the picture by 0.5 to 5 degrees, and enlarges it by 4%."""
    height, width = edited.shape[:2]
    angle = rng.choice([-1, 1]) * rng.uniform(0.5, 5)
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1.04)
    return source, cv2.warpAffine(edited, matrix, (width, height), None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)


KINDS: dict[str, Callable[[Pixels, Pixels, Generator], tuple[Pixels, Pixels]]] = {
    "plain": lambda source, edited, _: (source, edited),
    "dark": lambda *pair: faded(*pair, towards=0),
    "flat": lambda *pair: faded(*pair, towards=150),
    "reframed": cropped,
    "turned": turned,
}


def main(out: Path, every: int, inputs: Sequence[Path]) -> None:
    rng, columns = np.random.default_rng(0), ("source", "edited", "mask")
    examples = [e for p in inputs for e in (from_category if p.is_dir() else from_table)(p, every, rng)]
    for kind, harden in KINDS.items():
        (out / kind).mkdir(parents=True, exist_ok=True)
        with (out / f"{kind}.csv").open("w", newline="", encoding="utf-8") as file:
            table = csv.writer(file)
            table.writerow(["id", *columns])
            for name, source, edited, mask in examples:
                paths = [f"{kind}/{name}-{column}.png" for column in columns]
                for path, picture in zip(paths, (*harden(source, edited, rng), mask), strict=True):
                    (out / path).write_bytes(encode_png(picture))
                table.writerow([name, *paths])


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), [Path(each) for each in sys.argv[3:]])
