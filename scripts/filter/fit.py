"""Step 2: fit the region rule's two logistic regressions, and write their weights into the package.

python scripts/filter/fit.py WORK        (needs scikit-learn)
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from sklearn.linear_model import LogisticRegression

from mirage_ds.filters.embedder import Embedder
from mirage_ds.filters.evidence import change_in, words_for
from mirage_ds.filters.parts import CloseUp
from mirage_ds.filters.region import ANY_MODEL, WEIGHTS, evidence
from mirage_ds.settings import DEFAULT_CLIP

PIXELS, WORDS = [*range(1, 10)], [*range(10, 14)]
DIRECT = 1 + len(PIXELS + WORDS)
"""Where the change of the embedding begins in the evidence."""
UNRELATED = [10, 11, 13]
"""The evidence that sets damage against unrelated things, and how far the embedding moved."""
DIRECT_SCALE = 5
"""The other columns have unit spread. The smaller this is, the more the penalty holds the embedding back."""
DEFECTS_SHARE = 2 / 3
"""Of the loss. The redrawn examples are harsher than editors are, and a wrong reject is bought again."""


def regression(defects, others, columns, direct_scale):
    """Weights for the evidence as it is, with the bias first."""
    rows = np.vstack([defects, others])
    scale, mean = np.zeros(rows.shape[1]), rows.mean(axis=0)
    scale[columns], scale[DIRECT:] = 1 / rows[:, columns].std(axis=0), direct_scale
    shares = {True: DEFECTS_SHARE / len(defects), False: (1 - DEFECTS_SHARE) / len(others)}
    model = LogisticRegression(class_weight={k: len(rows) * v for k, v in shares.items()}, max_iter=1000)
    model.fit((rows - mean) * scale, np.arange(len(rows)) < len(defects))
    weights = model.coef_[0] * scale
    weights[0] = model.intercept_[0] - weights @ mean
    return weights.astype(np.float32)


def main(work: Path) -> None:
    model = Embedder(DEFAULT_CLIP, "cpu")
    words, rows = words_for(model, "defect"), defaultdict(list)
    for file in sorted(work.glob("*.npz")):
        with np.load(file) as example:
            view = CloseUp(example["before"], example["after"], example["mask"])
            rows[str(example["kind"])].append(evidence(change_in(view), *example["embeddings"], words))
    print({kind: len(found) for kind, found in rows.items()})
    defects = rows["painted"] + rows["flaw"]
    damaged = regression(defects, rows["redrawn"] + rows["rewoven"], PIXELS + WORDS, 0)
    own, general = (regression(defects, rows["pasted"], UNRELATED, scale) for scale in (DIRECT_SCALE, 0))
    weights = {model.fingerprint: [damaged, own], ANY_MODEL: [damaged[:DIRECT], general[:DIRECT]]}
    save_file({name: np.array(pair) for name, pair in weights.items()}, WEIGHTS)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
