"""Good photos that look defective. One in the bank blinds the model to its like, and raises the threshold."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from mirage_ds.detector.algebra import hottest, nearest_distances, principal_axes
from mirage_ds.runtime import one_thread_each

FEWEST_PARTS = 8
"""Among fewer, an odd one cannot be told from chance."""
_WITNESSES, _PATCHES, _WIDTH, _TOP_PATCHES = 32, 16384, 96, 4
_LARGE = 1.25
"""A suspect is also so many times as far from the others as is usual, which spares a very uniform product."""
_MOST = 0.2
"""A larger share of odd photos is a variant of the product."""


def find_suspects(
    photos: Sequence[Tensor], parts: np.ndarray, rng: np.random.Generator, device: str
) -> dict[int, np.ndarray]:
    """From each photo's patches and part: by number, worst first, the patches that are unlike all others.

    At first a patch needs two other parts to vouch for it, lest two photos with one defect hide each other.
    More defects still soften each other, so the photos that were doubtful then vouch for none.
    """
    leaders = np.unique(parts)
    if len(leaders) < FEWEST_PARTS:
        return {}
    witnesses = rng.permutation(leaders)[:_WITNESSES]
    rows = [photos[number].flatten(0, 1) for number in witnesses]
    rows = [each[rng.permutation(len(each))[: _PATCHES // len(rows)]].to(device).float() for each in rows]
    mean = torch.cat(rows).mean(0)
    axes = principal_axes(torch.cat(rows)[::2] - mean)[1][:, :_WIDTH]
    keys = {part: (each - mean) @ axes for part, each in zip(witnesses, rows, strict=True)}

    def oddness(number: int, vouchers: int) -> Tensor:
        queries = (photos[number].flatten(0, 1).to(device).float() - mean) @ axes
        distances = [nearest_distances(queries, each) for part, each in keys.items() if part != parts[number]]
        return torch.stack(distances).sort(0)[0][vouchers - 1].sqrt().reshape(photos[number].shape[:2]).cpu()

    for vouchers, reach in ((2, 1.5), (1, 3)):  # Tukey's inner fence, then his outer one.
        maps = one_thread_each(partial(oddness, vouchers=vouchers), range(len(photos)))
        scores = np.array([float(hottest(each, _TOP_PATCHES)) for each in maps])
        fence = np.inf
        for _ in range(3):  # Odd photos would push it out, so it is drawn without them.
            low, median, high = np.quantile(scores[leaders][scores[leaders] <= fence], [0.25, 0.5, 0.75])
            fence = max(high + reach * (high - low), _LARGE * median)
        keys = {part: each for part, each in keys.items() if scores[part] <= fence}
    odd = [number for number in np.argsort(-scores).tolist() if scores[number] > fence]
    if len(set(parts[odd])) > _MOST * len(leaders):
        return {}
    return {number: maps[number].numpy() > (fence + median) / 2 for number in odd}
