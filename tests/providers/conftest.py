import numpy as np
import pytest
from support.services import serving

from mirage_ds.providers.service import Request


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch, drift=False) as stand_in:
        yield stand_in


@pytest.fixture
def edit():
    return Request("Add a scratch.", (np.random.default_rng(0).integers(90, 160, (48, 64, 3), np.uint8),))
