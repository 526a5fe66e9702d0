"""The region rule: a score for each part of a mask, from two questions that must both be answered yes.

Is the part damaged, and not merely redrawn? Is what appeared a defect, and not something unrelated?
`forms` may lower the score further, if the damage is of another kind than was asked for.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from mirage_ds.filters.embedder import Embedding
from mirage_ds.filters.evidence import Change, Words, word_evidence

PASS = 0.5
WEIGHTS = Path(__file__).with_name("region.safetensors")
ANY_MODEL = "any"
"""Names the weights that read no embedding directly. The others are named by their model's fingerprint."""


def evidence(change: Change, before: Embedding, after: Embedding, words: Words) -> NDArray[np.float64]:
    """A 1 for the bias, the pixels' and the words' evidence, and last the change of the embedding."""
    return np.concatenate([[1], change.amounts, word_evidence(before, after, words), after - before])


def part_score(change: Change, before: Embedding, after: Embedding, words: Words, fingerprint: str) -> float:
    """From 0 to 1: the smaller of the two answers, each a logistic regression on the evidence."""
    fitted = _weights()
    # The weights on the embedding have learned that no label and no lettering is ever a defect.
    weights = fitted[fingerprint if fingerprint in fitted and not words.unusual else ANY_MODEL]
    logits = (weights * evidence(change, before, after, words)[: weights.shape[1]]).sum(axis=1)
    return float(1 / (1 + np.exp(-logits.min())))


@cache
def _weights() -> dict[str, NDArray[np.float32]]:
    return load_file(WEIGHTS)
