"""Each network on a GPU, against the same on the CPU. They skip without one."""

import numpy as np
import pytest
import torch
from support.clip_model import save_tiny_clip
from support.detectors import part, shrink, spotted, write_product
from support.mask_scenes import cat, disc, gravel, marked, noisy
from support.paper_models import save_paper_models
from support.tiny_editors import BUILDERS, save_tiny_editor

import mirage_ds
from mirage_ds.align.pair import align
from mirage_ds.editors import diffusers
from mirage_ds.editors.registry import load_on_device
from mirage_ds.filters.clip import Candidate, load_scorer
from mirage_ds.masks.learned import DINO, RESNET
from mirage_ds.masks.registry import default_threshold, load_masker
from mirage_ds.masks.threshold import iou, to_mask
from mirage_ds.providers.service import Request
from mirage_ds.sources.images import read_image

GPU = "cuda"
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.mark.parametrize("spec", ["dinov2", f"paper:{DINO},{RESNET}"])
def test_masks_are_those_of_the_cpu(spec, hub_model):
    hub_model(DINO), hub_model(RESNET)
    sources = noisy(cat(256)), gravel(256), noisy(cat(640))
    pairs = [align(each, marked(each, disc(each.shape, 90, 120, 18), 70)) for each in sources]
    for heatmaps in zip(*(load_masker(spec, device).heatmaps(pairs) for device in ("cpu", GPU)), strict=True):
        masks = [to_mask(each, default_threshold(spec)) for each in heatmaps]
        assert masks[0].any() and iou(*masks) > 0.95


def test_the_papers_networks_give_the_cpus_heatmaps(tmp_path):
    spec, pairs = (
        save_paper_models(tmp_path),
        [align(cat(128), marked(cat(128), disc((128, 128), 40, 80, 14), 90))],
    )
    cpu, gpu = (load_masker(spec, device).heatmaps(pairs)[0] for device in ("cpu", GPU))
    assert cpu.any() and np.abs(cpu - gpu).mean() < 0.02


def test_the_filters_scores_are_those_of_the_cpu(tmp_path):
    folder, pictures = save_tiny_clip(tmp_path / "tiny"), [part(seed) for seed in range(40)]
    items = [Candidate(each, spotted(each, 0)[0], "disc", "spot", spotted(each, 0)[1]) for each in pictures]
    cpu, gpu = (load_scorer(folder, device) for device in ("cpu", GPU))
    for ours, theirs in zip(gpu.score(items), cpu.score(items), strict=True):
        assert ours == pytest.approx(theirs, abs=5e-3)
    np.testing.assert_allclose(gpu.score_parts(items[:4]), cpu.score_parts(items[:4]), atol=0.05)


@pytest.mark.parametrize("name", BUILDERS)
def test_an_editor_draws_the_same_however_much_of_it_is_offloaded(name, tmp_path, monkeypatch):
    spec, edits = save_tiny_editor(tmp_path, name), []
    for kind, options in diffusers.PIPELINES.items():
        monkeypatch.setitem(diffusers.PIPELINES, kind, options | {"num_inference_steps": 2})
    editor = load_on_device(spec, GPU)
    for fit in sorted(diffusers.Fit, reverse=True):
        editor._place(fit)
        edits.append(read_image(editor.send(Request("a crack", (part(0),)))).astype(int))
    assert edits[0].std() > 1 and all(np.abs(each - edits[0]).mean() < 1 for each in edits)


def test_a_model_from_the_gpu_works_on_the_cpu(tmp_path, hub_model, monkeypatch):
    hub_model(DINO), shrink(monkeypatch.setattr)
    dataset = write_product(tmp_path / "dataset", [part(seed) for seed in range(20)])
    mirage_ds.train(dataset, tmp_path / "model", device=GPU)
    detector, photos = mirage_ds.Detector.load(tmp_path / "model"), [part(seed) for seed in range(50, 70)]
    assert sum(detector.predict(each).defective for each in photos) <= 4
    assert all(detector.predict(spotted(each, 1)[0]).defective for each in photos)
