"""What each patch of a photo is a part of, in the words of DINOv2's last layer."""

from typing import Any

import numpy as np

from mirage_ds.arrays import Floats, fitted, resize, rgb
from mirage_ds.runtime import shared, without_collecting
from mirage_ds.types import Pixels

PATCHES = 19
"""Along the side of a square picture."""
_REMEDY = " Or pass --no-parts, to build without it and without defects of whole parts."


def describe(picture: Pixels) -> Floats:
    """Rows x columns x features, at unit length. Always on the CPU, so that a GPU changes no sample."""
    import torch

    from mirage_ds.masks.backbones.dino import PATCH, normalised

    network, shape = _network(), fitted(picture.shape, PATCHES)
    seen = torch.tensor(rgb(resize(picture, (shape[0] * PATCH, shape[1] * PATCH)))).permute(2, 0, 1)
    with torch.inference_mode():
        tokens = network.last(network.layers(normalised(seen[None]), network.places(shape))[-1])
    return np.asarray(torch.nn.functional.normalize(tokens[0, 1:]).reshape(*shape, -1).numpy())


@shared(1)
@without_collecting()
def _network() -> Any:
    from mirage_ds.masks.backbones.dino import Dino
    from mirage_ds.masks.backbones.inference import streamlined
    from mirage_ds.masks.backbones.loading import loading
    from mirage_ds.masks.backbones.pretrained import DINO

    with loading(DINO, "The painter", _REMEDY):
        return streamlined(Dino(), "cpu")
