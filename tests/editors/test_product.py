import numpy as np
import pytest
from skimage import data
from support.products import disc, surface

from mirage_ds.editors.product import find_product


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tone": 40, "background": 250},
        {"tone": 24, "background": 12},
        {"tone": 120, "background": 132, "grey": True},
        {"centre": (0.5, 0.9)},
        {"size": (200, 1500)},
        {"size": (40, 40)},
    ],
    ids=["bright", "backlit", "dark", "low contrast", "crossing the frame", "strip", "tiny"],
)
def test_finds_a_part_on_a_plain_background(options):
    photo, truth = disc(**options)
    assert iou(find_product(photo), truth) > 0.8


def test_uneven_light_is_not_a_product():
    photo, truth = disc(grey=True, background=40)
    lit = (photo + np.linspace(0, 60, 128)).astype(np.uint8)
    assert iou(find_product(lit), truth) > 0.85


def test_the_opening_of_a_washer_is_background():
    photo, _ = disc()
    photo[50:78, 50:78] = 20
    found = find_product(photo)
    assert found[64, 36] and not found[64, 64]


@pytest.mark.parametrize("name", ["brick", "grass", "gravel"])
def test_a_texture_fills_the_frame(name):
    assert find_product(getattr(data, name)()).all()


def test_a_blank_or_vignetted_surface_fills_the_frame():
    y, x = np.mgrid[-1:1:128j, -1:1:128j]
    assert find_product((surface() * (1 - 0.25 * (x * x + y * y))).astype(np.uint8)).all()
    assert find_product(np.zeros((50, 70, 3), np.uint8)).all()


@pytest.mark.parametrize("corner", [(0, 0), (0, 256), (256, 0), (256, 256)])
def test_the_grout_between_tiles_is_not_taken_for_the_product(corner):
    top, left = corner
    assert find_product(data.brick()[top : top + 256, left : left + 256]).all()
