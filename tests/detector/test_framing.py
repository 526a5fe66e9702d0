import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mirage_ds.detector.checks.surface.bank import _largest
from mirage_ds.detector.framing import MAX_TILES, PATCH, Framing, choose_framing
from mirage_ds.detector.network import look

PAIRS = st.tuples(st.integers(1, 4), st.integers(1, 4))


@given(PAIRS, PAIRS)
def test_joined_tiles_give_the_whole_picture_back(count, step):
    framing = Framing(count=count, step=step)
    pixels = torch.rand(1, 3, *framing.size)

    def corners(tiles):
        return tiles[..., ::PATCH, ::PATCH].permute(0, 2, 3, 1)

    assert torch.equal(torch.cat(look(pixels, framing, corners)[1:], 2), corners(pixels)[0])


def test_only_defects_that_shrinking_would_erase_bring_tiles():
    assert choose_framing((3000, 4000), 400).count == (1, 1)
    assert choose_framing((64, 2000), 3).size == pytest.approx([64, 2000], rel=0.1)
    assert 1 < math.prod(choose_framing((8000, 10000), 3).count) < 2 * MAX_TILES


@given(st.integers(1, 9), st.integers(1, 300))
def test_the_search_finds_the_largest_value(rows, columns):
    values = torch.rand(rows, columns, generator=torch.Generator().manual_seed(rows))
    assert torch.equal(_largest(values), values.argmax(1))
