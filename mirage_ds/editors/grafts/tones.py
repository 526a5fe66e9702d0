"""Giving a mark the colour, the light and the grain of the photo that takes it."""

import cv2
import numpy as np

from mirage_ds.arrays import Floats, at_most, blur, fitted, glance, resize, rgb, side_of
from mirage_ds.types import Mask, Pixels

_DARK = 20
"""Added before tones are divided, so that the noise of black does not count as a large ratio."""
_OTHER_HUE = 0.12
"""Products whose hues differ by more come in different colours. Less is put down to the light."""


def smooth(picture: Floats, sigma: float) -> Floats:
    return np.atleast_3d(blur(picture, sigma))


def colour_of(photo: Pixels, where: Mask) -> Floats:
    """The mean logarithm of red, green and blue."""
    shape = at_most(photo.shape, 64)
    weights = glance(where, shape).ravel() ** 2 + 1e-9
    return np.average(np.log(rgb(glance(photo, shape)) + _DARK).reshape(-1, 3), axis=0, weights=weights)


def is_other_colour(own: Floats, wanted: Floats) -> bool:
    return bool(np.linalg.norm(_hue(wanted - own)) > _OTHER_HUE)


def recolour(pixels: Floats, own: Floats, wanted: Floats) -> Floats:
    """Change each pixel as far as it has the product's own hue: red may turn blue, and white stays."""
    hue = _hue(own)
    if pixels.shape[2] == 1 or np.linalg.norm(hue) < _OTHER_HUE / 2 or not is_other_colour(own, wanted):
        return pixels
    logs = np.log(pixels + _DARK)
    share = np.clip(logs @ hue / (hue @ hue), 0, 3)
    return np.asarray(np.exp(logs + share[..., None] * (wanted - own)) - _DARK, np.float32)


def _hue(colour: Floats) -> Floats:
    return np.asarray(colour - colour.mean())


def light_ratio(over: Floats, under: Floats, ring: Mask, reach: float) -> Floats:
    """The logarithm of the ratio of the two pictures, measured on the ring and spread inwards."""
    small = fitted(ring.shape, side_of(ring.shape) * min(1, 4 / reach))
    share = resize(ring.astype(np.float32), small)
    sums = [np.atleast_3d(resize(picture * ring[..., None], small)) for picture in (over, under)]
    level = _DARK * share[..., None] + 1e-3
    ratio = np.log((sums[1] + level) / (sums[0] + level))
    # Where an edge of one picture misses that of the other, the ratio says nothing about the light.
    odd = np.abs(ratio - np.median(ratio[share > 0], axis=0)).max(axis=2)
    weight = share / (1 + (odd / (2.5 * np.median(odd[share > 0]) + 0.03)) ** 4)
    return np.atleast_3d(resize(_spread(np.dstack([ratio * weight[..., None], weight])), ring.shape))


def lit(picture: Floats, ratio: Floats) -> Floats:
    return np.asarray((picture + _DARK) * np.exp(ratio) - _DARK, np.float32)


def _spread(sums: Floats) -> Floats:
    """Fill the gaps among weighted values, whose last channel is the weight, from ever coarser copies."""
    if max(sums.shape[:2]) <= 2:
        total = sums.sum(axis=(0, 1))
        return np.ones_like(sums[..., :-1]) * total[:-1] / (total[-1] + 1e-9)
    near = blur(sums, 1)
    wide = np.atleast_3d(resize(_spread(cv2.pyrDown(sums)), sums.shape))
    return np.asarray((near[..., :-1] + 0.1 * wide) / (near[..., -1:] + 0.1))


def match_grain(over: Floats, under: Floats, ring: Mask) -> Floats:
    """Make the two finest bands as strong as the photo's, which also undoes the blur of resampling."""
    result = over.copy()
    for sigma, most in ((0.7, 1.8), (1.8, 1.3)):
        smoother = smooth(over, sigma), smooth(under, sigma)
        band = over - smoother[0]
        own, wanted = (np.sqrt(np.abs(fine[ring])).mean() ** 2 + 0.02 for fine in (band, under - smoother[1]))
        result += (float(np.clip(wanted / own, 1 / most, most)) - 1) * band
        over, under = smoother
    return result


def mix(over: Floats, under: Floats, cover: Floats, ring: Mask) -> Floats:
    """Cross-fade, changing nothing where `cover` is 0.

    A plain fade shows twice: the mean of two unrelated grains is smoother than either, and a steep fade
    adds detail of its own. So fine detail is faded apart, at full strength, and the picture is fitted to it.
    """

    def fine(picture: Floats) -> Floats:
        return picture - smooth(picture, 1)

    fine_over, fine_under = fine(over), fine(under)
    first, second = fine_over[ring], fine_under[ring]
    alike = np.clip(np.sum(first * second) / (np.sqrt(np.sum(first**2) * np.sum(second**2)) + 1e-6), 0, 1)
    cover = cover[..., None]
    detail = (fine_under + cover * (fine_over - fine_under)) / np.sqrt(
        1 - 1.5 * (1 - alike) * cover * (1 - cover)
    )
    result = under + cover * (over - under)
    for _ in range(5):
        result += (cover > 0) * 1.5 * fine(detail - fine(result))
    return result
