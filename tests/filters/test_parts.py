import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support.builds import photo

from mirage_ds.arrays import paste
from mirage_ds.filters.evidence import change_in
from mirage_ds.filters.parts import MOST_PARTS, close_ups, number_parts, only_parts


def marked(shape, *boxes):
    mask = np.zeros(shape, bool)
    for x, y, width, height in boxes:
        mask[y : y + height, x : x + width] = True
    return mask


def test_fragments_that_lie_close_are_one_part_and_the_largest_change_comes_first():
    source = photo(0, (300, 300))
    mask = marked((300, 300), (10, 10, 6, 6), (200, 200, 6, 6), (210, 200, 6, 6))
    parts = number_parts(source, paste(source, 0 * source, mask), mask)
    assert (parts[12, 12], parts[202, 202], parts[202, 212], parts[202, 208]) == (2, 1, 1, 0)


def test_the_model_is_asked_about_a_bounded_number_of_parts():
    source, mask = photo(0, (300, 300)), np.zeros((300, 300), bool)
    mask[::20, ::20] = True
    image = paste(source, 0 * source, mask)
    assert len(close_ups(source, image, mask)) == MOST_PARTS
    assert only_parts(source, image, mask, [True] * MOST_PARTS).sum() == MOST_PARTS


boxes = st.lists(st.tuples(*[st.integers(0, 150)] * 2, *[st.integers(1, 200)] * 2), min_size=1, max_size=6)


@given(st.integers(16, 200), st.integers(16, 200), st.booleans(), boxes)
def test_each_close_up_shows_one_whole_part_and_no_other_change(width, height, grey, boxes):
    source = photo(0, (width, height), grey)
    mask = marked((height, width), *((x % width, y % height, w, h) for x, y, w, h in boxes))
    views = close_ups(source, 255 - source, mask)
    assert sum(view.mask.sum() for view in views) == mask.sum()
    for view in views:
        assert np.array_equal(np.atleast_3d(view.before != view.after).any(axis=2), view.mask)
        assert np.isfinite(change_in(view).amounts).all()
