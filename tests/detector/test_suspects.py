import numpy as np
import pytest
import torch

from mirage_ds.detector.suspects import find_suspects


def photos(count, seed):
    """Some good parts are grainier than others."""
    grains = torch.linspace(0.7, 1.3, count)[:, None, None, None]
    return grains * torch.randn(count, 6, 6, 96, generator=torch.Generator().manual_seed(seed))


def suspects(patches, seed):
    return set(find_suspects(list(patches), np.arange(len(patches)), np.random.default_rng(seed), "cpu"))


@pytest.mark.parametrize("seed", range(3))
def test_defects_that_resemble_each_other_do_not_hide_each_other(seed):
    patches = photos(32, seed)
    assert not suspects(patches, seed)
    patches[14:18, :2, :2] = 3 + 1.65 * patches[14:18, :2, :2]
    assert suspects(patches, seed) == {14, 15, 16, 17}


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_variant_is_no_defect(seed):
    patches = photos(32, seed)
    patches[14:18, :2, :2] += 3
    assert not suspects(patches, seed)
