"""Where the product is in a photo, judged with what the whole set of good photos shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from mirage_ds.arrays import quantile
from mirage_ds.editors.product.network import Verdict, judge
from mirage_ds.morphology import count_in, filled, grown, morph, pieces, resize_mask
from mirage_ds.types import Mask, Pixels

_PIXEL_BUDGET = 12e6
_LEAST_SHARE = 0.002


@dataclass(frozen=True)
class ProductFinder:
    usual: np.ndarray | None = None
    """How often each place of the frame shows the product. None where the product fills the frame."""
    doubtful: bool = False
    """The product is taken to fill the frame, though the network sees unclear parts in most photos."""

    def find(self, photo: Pixels) -> Mask:
        """All that may be product, at the photo's size. All true where it fills the frame."""
        if self.usual is None:
            return np.ones(photo.shape[:2], bool)
        chance = self._judge(photo).chance
        found = morph(_parts(chance, 0.25), cv2.MORPH_CLOSE, 1)
        # A gap in the product is an opening only if it is large, and is clearly ground.
        labels, areas = pieces(filled(found) & ~found, 4)
        opening = (count_in(labels, chance < 0.25) > 0.6 * areas) & (areas > 0.03 * np.count_nonzero(found))
        return resize_mask(found | (~opening & (areas > 0))[labels], photo.shape)

    def material(self, photo: Pixels, shape: tuple[int, ...]) -> Mask:
        """What more likely is product than not, without its openings. Defects are painted here."""
        if self.usual is None:
            return np.ones(shape[:2], bool)
        verdict = self._judge(photo)
        return resize_mask(_parts(verdict.chance * ~verdict.like_ground, 0.6), shape)

    def confidence(self, photo: Pixels, shape: tuple[int, ...]) -> np.ndarray:
        """A weight for each place of the material, which keeps most defects where the network is sure."""
        chance = judge(photo).chance if self.doubtful or self.usual is not None else None
        if chance is None or chance.max() < 0.6:
            return np.ones(shape[:2], np.float32)
        return cv2.resize(np.maximum(2 * chance - 1, 0) ** 2, shape[1::-1])

    def _judge(self, photo: Pixels) -> Verdict:
        """The set decides where the network is unsure, or sees nothing."""
        assert self.usual is not None
        own = judge(photo)
        if np.mean(own.chance > 0.5) < _LEAST_SHARE / 2:
            return replace(
                own, chance=self.usual / self.usual.max(), like_ground=np.zeros_like(own.like_ground)
            )
        doubt = own.chance * (1 - own.chance)
        return replace(own, chance=own.chance + doubt * np.maximum(4 * self.usual - 3, 0))


def learn_product(photos: Sequence[Pixels]) -> ProductFinder:
    """Learn from good photos whether their product has a ground, and where it usually lies."""
    verdicts = [judge(photo) for photo in sample_of(photos)]
    clear = [verdict.chance for verdict in verdicts if _is_clear(verdict)]
    if 2 * len(clear) > len(verdicts):
        return ProductFinder(np.mean(clear, axis=0))
    seen = [float(np.mean(verdict.chance > 0.6)) > _LEAST_SHARE for verdict in verdicts]
    return ProductFinder(doubtful=2 * sum(seen) > len(seen))


def sample_of(photos: Sequence[Pixels]) -> Iterator[Pixels]:
    """Up to 16 photos spread over the set, and fewer of large ones, since decoding is the cost."""
    first = photos[0]
    count = min(len(photos), int(np.clip(_PIXEL_BUDGET / (first.shape[0] * first.shape[1]), 3, 16)))
    return (photos[int(index)] if index else first for index in np.linspace(0, len(photos) - 1, count))


def _is_clear(verdict: Verdict) -> bool:
    """Parts end in an edge, unlike a patch of light, and differ from their ground, unlike a wall's brick."""
    chance = verdict.chance
    share = np.mean(chance > 0.8)
    if share < _LEAST_SHARE or (verdict.alike > 0.75 and share < 0.3):
        return False
    outline = (chance > 0.5) & grown(chance <= 0.5, 1)
    step = cv2.morphologyEx(chance, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    # Little is lost by taking the whole frame for a product that nearly fills it.
    return quantile(step[outline], 0.5) > float(np.interp(share, [0.4, 0.7], [0.55, 0.75]))


def _parts(chance: np.ndarray, least: float) -> Mask:
    """The pieces above `least`, without the dust among them."""
    labels, _ = pieces(chance > least)
    cores = count_in(labels, chance > min(0.7, 0.9 * chance.max()))
    return (cores > 0.04 * cores.max())[labels]
