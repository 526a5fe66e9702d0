"""The scripts that make the fusion's weights still fit the package."""

from importlib import import_module
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from support.mask_scenes import cat, noisy

from mirage_ds.masks.fusion import WEIGHTS, Fusion


def test_synthesised_pairs_train_weights_that_the_package_can_load(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts" / "fusion")
    synthesise, train = import_module("synthesise"), import_module("train")
    (tmp_path / "pairs").mkdir()
    np.save(tmp_path / "scene.npy", np.stack([cat(192), noisy(cat(192))]))
    for seed in range(4):
        pair, mask = synthesise.example([tmp_path / "scene.npy"], np.random.default_rng(seed))
        np.savez(
            tmp_path / "pairs" / f"{seed}",
            source=pair.source,
            edited=pair.edited,
            valid=pair.valid,
            mask=mask,
        )
    monkeypatch.setattr(train, "WEIGHTS", tmp_path / "fusion.safetensors")
    monkeypatch.setattr(train, "NORM_BATCHES", 1)
    monkeypatch.setattr(torch, "set_flush_denormal", lambda on: None)
    train.main(tmp_path, steps=2)

    weights = load_file(train.WEIGHTS)
    Fusion().load_state_dict(weights)
    assert weights.keys() == load_file(WEIGHTS).keys()
    assert all(value.isfinite().all() for value in weights.values())
