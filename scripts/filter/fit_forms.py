"""Fit the classifier of forms on painted defects, and write its weights into the package.

python scripts/filter/fit_forms.py SCENES        (needs scikit-learn)
"""

import sys
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from examples import SIDE, delivered, redraw, rewoven, scenes
from safetensors.numpy import save_file
from sklearn.linear_model import LogisticRegression

from mirage_ds.arrays import to_pixels
from mirage_ds.editors.painter import Limits
from mirage_ds.editors.procedural import Procedural
from mirage_ds.filters.evidence import change_in
from mirage_ds.filters.forms import FORMS, WEIGHTS, form_evidence
from mirage_ds.types import Rejected

KINDS = {
    "line": ("crack", "crack", "scratch", "fibre"),
    "gap": ("hole", "hole", "chip", "fracture"),
    "matter": ("contamination", "contamination", "particles", "residue"),
    "tint": ("stain", "stain", "burn", "corrosion"),
}


def examples(number: int) -> Iterator[tuple[np.ndarray, int]]:
    """Two of each form on one scene, each as an editor would deliver it."""
    rng, painter = np.random.default_rng([4, number]), Procedural()
    before, base = rewoven(rng) if rng.random() < 0.1 else (scenes.scene(SIDE, rng),) * 2
    pixels, defects = to_pixels(base), {defect.name: defect for defect in painter.defects}
    brush = painter.study([pixels])
    for form in 2 * FORMS:
        with suppress(Rejected):
            painting = brush.paint(pixels, defects[rng.choice(KINDS[form])], Limits(), rng)
            after = redraw(painting.image.astype(np.float32), rng, rng.uniform(0, 0.4))
            yield form_evidence(change_in(delivered(before, after, painting.mask, rng))), FORMS.index(form)


def main(count: int) -> None:
    rows, forms = map(np.array, zip(*(each for n in range(count) for each in examples(n)), strict=True))
    mean, spread = rows[:, 1:].mean(axis=0), rows[:, 1:].std(axis=0)
    model = LogisticRegression(C=0.3, max_iter=1000).fit((rows[:, 1:] - mean) / spread, forms)
    weights = np.c_[model.intercept_ - model.coef_ @ (mean / spread), model.coef_ / spread]
    print(
        f"{len(rows)} examples, {np.mean((rows @ weights.T).argmax(axis=1) == forms):.0%} of them told right"
    )
    save_file({"forms": np.ascontiguousarray(weights, np.float32)}, WEIGHTS)


if __name__ == "__main__":
    main(int(sys.argv[1]))
