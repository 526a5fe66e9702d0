"""A miniature test split in the MVTec AD layout, with the defects of `support.datasets`."""

import numpy as np

from mirage_ds.files import write_atomic
from mirage_ds.sources.images import encode_png


def make_real(root, categories=("bottle",), *, good=3):
    rng = np.random.default_rng(99)
    for category in categories:
        for index in range(good + 3):
            photo = rng.integers(120, 200, (32, 48, 3), np.uint8)
            kind = "good" if index < good else "dark"
            if kind == "dark":
                mask = np.zeros((32, 48), bool)
                x, y = rng.integers(24, size=2)
                mask[y : y + 8, x : x + 12] = True
                photo[mask] //= 4
                write_atomic(root / category / "ground_truth" / kind / f"{index}_mask.png", encode_png(mask))
            write_atomic(root / category / "test" / kind / f"{index}.png", encode_png(photo))
    return root
