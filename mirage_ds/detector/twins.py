"""Near-duplicate good photos. A photo that is matched with its twin seems easier than a new part will."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mirage_ds.detector.algebra import nearest_distances, principal_axes

_PROBES = 64
_CLOSER = 0.45
"""A twin's patches lie within this share of the squared distance to an ordinary photo's."""


def group_twins(photos: Sequence[Tensor]) -> np.ndarray:
    """For each photo's patches, the number of the first in its group of near-duplicates.

    The yardstick is the photo a quarter of the way down the list, so a burst of shots does not hide itself.
    """
    patches = [photo.flatten(0, 1) for photo in photos]
    probes = torch.cat([each[torch.linspace(0, len(each) - 1, _PROBES).long()] for each in patches]).float()
    axes = principal_axes(probes - probes.mean(0))[1][:, :96]
    probes = probes @ axes
    nearest = [nearest_distances(probes, each.float() @ axes) for each in patches]
    groups = np.arange(len(photos))
    for number, distances in enumerate(torch.stack(nearest, 1).unflatten(0, (-1, _PROBES)).mean(1).numpy()):
        ordinary = np.sort(distances)[min(max(3, len(photos) // 4), len(photos) - 1)]
        joined = groups[[number, *np.flatnonzero(distances < _CLOSER * ordinary)]]
        groups[np.isin(groups, joined)] = joined.min()
    return groups
