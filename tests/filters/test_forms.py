import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.products import surface

from mirage_ds.arrays import blur, to_pixels
from mirage_ds.filters.evidence import change_in
from mirage_ds.filters.forms import kind_score
from mirage_ds.filters.parts import CloseUp
from mirage_ds.filters.region import PASS

SOURCE = surface((120, 120), contrast=9)


def darkened(shape, softness, amount):
    cover = blur(shape.astype(np.float32), softness)
    cover /= cover.max()
    return change_in(CloseUp(SOURCE, to_pixels(SOURCE * (1 - amount * cover)), cover > 0.1))


BLANK = np.zeros(SOURCE.shape, np.uint8)
LINE = darkened(
    cv2.polylines(BLANK.copy(), [np.int32([[15, 30], [60, 55], [105, 62]])], False, 1, 2), 0.7, 0.6
)
BLOTCH = darkened(cv2.ellipse(BLANK.copy(), (60, 60), (34, 26), 20, 0, 360, 1, -1), 5, 0.3)


@pytest.mark.parametrize("name", ["crack", "Hairline_Cracks", "deep-scratch", "hair"])
def test_a_blotch_is_no_line(name):
    assert kind_score(BLOTCH, name) < PASS < kind_score(LINE, name)


@pytest.mark.parametrize("name", ["oil stain", "rust", "discoloration"])
def test_a_line_is_no_blotch(name):
    assert kind_score(LINE, name) < PASS < kind_score(BLOTCH, name)


@pytest.mark.parametrize(
    "name", ["bad", "Kratzer", "rust streak", "blocked hole", "stained crack", "cutlery"]
)
def test_a_name_that_leaves_the_form_open_takes_any(name):
    assert min(kind_score(view, name) for view in (LINE, BLOTCH)) > 0.9


@given(size=st.tuples(st.integers(1, 70), st.integers(1, 300)), seed=st.integers(0, 10**6))
def test_any_part_gets_a_score_from_0_to_1(size, seed):
    rng = np.random.default_rng(seed)
    before, after = rng.integers(0, rng.choice([1, 256]), (2, *size, *[3] * (seed % 2)), np.uint8)
    mask = rng.random(size) < rng.choice([0, 0.3, 1])
    mask[0, 0] = True
    assert 0 <= kind_score(change_in(CloseUp(before, after, mask)), "crack") <= 1
