"""Miniature datasets, written by the real writer without running the pipeline."""

import hashlib
import io

import numpy as np
from PIL import Image

from mirage_ds.dataset.manifest import Making
from mirage_ds.dataset.writing import Contents, write_dataset
from mirage_ds.files import digest, write_atomic
from mirage_ds.types import Defect, Row, Sample, Similarities


def store(folder, pixels):
    """A PNG under `folder/work`, named after its content as the workspace names it."""
    buffer = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8) * 255 if pixels.dtype == bool else pixels).save(buffer, "PNG")
    name = hashlib.sha256(buffer.getvalue()).hexdigest()[:32]
    path = folder / "work" / "pictures" / name[:2] / f"{name}.png"
    write_atomic(path, buffer.getvalue())
    return path


def make_contents(
    folder,
    category,
    *,
    count=8,
    photos=4,
    defect_types=("crack", "stain"),
    size=(48, 32),
    clip=False,
    grey=False,
    seed=0,
    real=0,
    grafts=0,
    region=False,
    **making,
):
    """Dark rectangles on noise. Sample `i` has a change score of (i % 10) / 10; `size` is width, height.

    The first `real` samples are real examples and the next `grafts` are grafts, of one donor on each photo.
    """
    rng = np.random.default_rng(int(digest(category, seed)[:8], 16))
    width, height = size
    shape = (height, width) if grey else (height, width, 3)
    pictures = [rng.integers(120, 200, shape, np.uint8) for _ in range(photos)]
    normals, samples = [], []
    for index, picture in enumerate(pictures):
        name = digest(category, "photo", index)[:12]
        sample = Sample(id=name, source_id=name, source_file=f"good/{index}.png", category=category)
        normals.append(Row(sample, store(folder, picture)))
    for index in range(count):
        defect = defect_types[index % len(defect_types)]
        photo = index // len(defect_types) % photos
        w, h = width // 4, height // 4
        x, y = int(rng.integers(width - w)), int(rng.integers(height - h))
        image, mask = pictures[photo].copy(), np.zeros((height, width), bool)
        mask[y : y + h, x : x + w] = True
        image[mask] //= 4
        similarities = Similarities(
            edited_defect=(20 + index) / 100, edited_normal=0.18, source_defect=0.15, source_normal=0.19
        )
        fields = {
            "id": digest(category, "sample", index)[:12],
            "defect_type": defect,
            "prompt": f"Add a {defect}.",
            "description": f"A small {defect}.",
            "similarities": similarities if clip else None,
            "change_score": index % 10 / 10,
            "mask_area": float(mask.mean()),
            "bbox": (x, y, w, h),
            "editor": "procedural",
            "masker": "exact",
        }
        if index < real:
            fields["id"] = f"{fields['id']}-real-0"
            fields |= {"real": True, "source_id": fields["id"], "editor": "", "prompt": ""}
        elif index < real + grafts:
            fields["donor_id"] = samples[photo % real].sample.id
        elif region:
            fields["region_score"] = index % 10 / 10
        sample = normals[photo].sample.model_copy(update=fields)
        samples.append(Row(sample, store(folder, image), store(folder, mask)))
    defaults = {
        "lineage": digest(category, seed)[:12],
        "defects": [Defect(name=name, description=f"A small {name}.") for name in defect_types],
        "models": {"editor": "procedural", "masker": "exact"},
    }
    return Contents(Making(**defaults | making), samples, normals)


def make_dataset(folder, categories=("bottle", "tile"), *, spent_usd=0.0, **options):
    """Write or update these categories with the options of `make_contents`, and return `folder`."""
    write_dataset(folder, {name: make_contents(folder, name, **options) for name in categories}, spent_usd)
    return folder
