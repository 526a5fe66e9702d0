"""The default masker with its real weights."""

import threading
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support.mask_scenes import blank, cat, disc, gravel, marked, mesh, noisy, pin, scratch, washer
from torch import nn

from mirage_ds.align.drift import simulate_editor
from mirage_ds.align.pair import align
from mirage_ds.arrays import grey, resize
from mirage_ds.masks import learned
from mirage_ds.masks.backbones.inference import streamlined
from mirage_ds.masks.closeups import CELL, CONTEXT, grow
from mirage_ds.masks.contrast import MAX_GAIN, gain_for
from mirage_ds.masks.evidence import FEATURE_MAPS, PIXEL_MAPS, pixel_maps
from mirage_ds.masks.fusion import WEIGHTS, Fusion, Opinions
from mirage_ds.masks.learned import DINO, RESNET
from mirage_ds.masks.registry import default_threshold, load_masker
from mirage_ds.masks.threshold import iou, to_mask
from mirage_ds.sources.images import read_image, read_mask
from mirage_ds.sources.pairs import read_pairs
from mirage_ds.types import Pair


@pytest.fixture(scope="module")
def masker(hub_model):
    hub_model(DINO), hub_model(RESNET)
    return load_masker("dinov2", "cpu")


@pytest.fixture(scope="module")
def find(masker):
    def find(source, edited, drift=True):
        reply = simulate_editor(edited, np.random.default_rng(1)) if drift else edited
        return to_mask(masker.heatmaps([align(source, reply)])[0], default_threshold("dinov2"))

    return find


@pytest.mark.parametrize("scene", [cat, gravel, mesh, washer, blank])
def test_an_unchanged_picture_gets_no_mask(find, scene):
    assert not find(scene(), scene()).any()


def test_an_identical_flat_picture_gets_no_mask(find):
    flat = np.zeros((17, 40), np.uint8)
    assert not find(flat, flat, drift=False).any()


@pytest.mark.parametrize("scene", [cat, mesh, lambda: grey(gravel())])
def test_several_separate_defects_are_all_found(find, scene):
    spots = [disc((256, 256), *spot) for spot in ((60, 60, 20), (190, 80, 8), (120, 200, 3))]
    truth = np.any(spots, axis=0)
    found = find(scene(), marked(scene(), truth, 80))
    assert all(found[spot].mean() > 0.7 for spot in spots)
    assert iou(found, truth) > 0.8


@pytest.mark.parametrize("scene", [gravel, blank])
def test_a_defect_over_a_third_of_the_picture(find, scene):
    truth = disc((256, 256), 120, 130, 84)
    assert iou(find(scene(), marked(scene(), truth, -35)), truth) > 0.9


@pytest.mark.parametrize("ground", [5, 140])
def test_a_faint_defect_on_a_dark_or_flat_product(find, ground):
    source, truth = cat() // 6 + ground, disc((256, 256), 150, 190, 14)
    assert iou(find(source, noisy(marked(source, truth, 4), 0.7), drift=False), truth) > 0.8
    assert not find(source, source).any()


def test_the_gain_restores_contrast_but_stops_at_an_ordinary_replys_noise():
    def gain(source, noise):
        return gain_for(Pair(source, noisy(source, noise), np.ones((256, 256), bool)))

    assert [gain(grey(cat()) // fade, 0.5) for fade in (1, 2, 10)] == [1, 2, MAX_GAIN]
    assert gain(grey(cat()) // 10 + 100, 12) == 1


@pytest.mark.parametrize("side", [256, 1024])
def test_a_thin_scratch(find, side):
    truth = scratch((side, side))
    assert iou(find(noisy(cat(side)), marked(noisy(cat(side)), truth, 70)), truth) > 0.6


def test_a_bent_part_is_marked_where_it_left_and_where_it_went(find):
    (straight, before), (bent, after) = pin(), pin(25)
    found = find(straight, bent)
    assert found[before ^ after].mean() > 0.8
    assert not found[:, :110].any()


def test_a_few_pixels_in_a_4000_pixel_photo(find):
    source = np.tile(noisy(resize(grey(cat()), (500, 2000)), 2), (4, 2))
    truth = disc(source.shape, 3011, 1203, 2)
    reply = noisy(np.roll(marked(source, truth, 80), (5, -7), axis=(0, 1)), seed=1)
    found = find(source, reply, drift=False)
    assert found[truth].mean() > 0.7
    assert not found[~grow(truth, 3)].any()


@pytest.fixture(scope="module")
def pairs():
    """Two of one size, two small ones, and a large one whose specks need close-ups."""
    sources = noisy(cat(200)), gravel(200), washer(96), noisy(cat(64))[:24], noisy(cat(640))
    spots = [
        disc(s.shape, 50, 12, 9) | disc(s.shape, 300, 400, 2) | disc(s.shape, 500, 90, 2) for s in sources
    ]
    return [align(source, marked(source, spot, 70)) for source, spot in zip(sources, spots, strict=True)]


@pytest.fixture(scope="module")
def alone(masker, pairs):
    heatmaps = [masker.heatmaps([pair])[0] for pair in pairs]
    assert all(heatmap.any() for heatmap in heatmaps)
    return heatmaps


def test_a_heatmap_does_not_depend_on_the_batch_the_cache_or_the_threads(masker, pairs, alone):
    assert all(map(np.array_equal, masker.heatmaps(pairs[::-1])[::-1], alone))
    threads = torch.get_num_threads(), cv2.getNumThreads()
    try:
        torch.set_num_threads(3), cv2.setNumThreads(3)
        # oneDNN may divide a small picture's sums among the threads.
        for ours, theirs in zip(load_masker("dinov2", "cpu").heatmaps(pairs), alone, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-5)
    finally:
        torch.set_num_threads(threads[0]), cv2.setNumThreads(threads[1])


def test_an_accelerators_batches_give_the_same_heatmaps(masker, pairs, alone, monkeypatch):
    fusion, seen = masker.fusion, []
    monkeypatch.setattr(masker, "fusion", lambda *maps: seen.append(maps[0].shape[::2]) or fusion(*maps))
    for part in (masker, *masker.branches):
        monkeypatch.setattr(part, "batch", 8)
    for ours, theirs in zip(masker.heatmaps(pairs), alone, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)
    assert (seen[0], len(seen)) == ((2, 208), 5)
    assert seen[-1][0] > 1 and seen[-1][1] == CELL + 2 * CONTEXT


def test_threads_prepare_their_maps_at_the_same_time(masker, pairs, alone, monkeypatch):
    meeting = threading.Barrier(3, timeout=60)
    monkeypatch.setattr(learned, "pixel_maps", lambda *given: (meeting.wait(), pixel_maps(*given))[1])
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda pair: masker.heatmaps([pair])[0], pairs[:3]))
    assert masker.locks_itself
    assert all(map(np.array_equal, found, alone))


def test_the_quicker_layers_compute_the_same():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 6, 3, 2, 1), nn.BatchNorm2d(6), nn.ReLU(), nn.Linear(4, 5))
    batch = torch.randn(2, 3, 8, 8)
    network(batch * 3 + 1)
    expected = network.eval()(batch)
    torch.testing.assert_close(streamlined(network, "cpu")(batch), expected)
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in network)


def test_the_second_opinion_is_that_of_the_pair_upside_down():
    torch.manual_seed(0)
    pixels, features = torch.randn(1, PIXEL_MAPS, 32, 48), torch.randn(1, FEATURE_MAPS, 8, 12)
    network = Fusion().eval()
    network.load_state_dict(load_file(WEIGHTS))
    expected = network(pixels, features) + network(pixels.flip(2, 3), 0 * features).flip(1, 2)
    torch.testing.assert_close(Opinions("cpu")(pixels, features), expected / 2, atol=1e-3, rtol=1e-4)


def test_the_fusion_is_small():
    assert WEIGHTS.stat().st_size < 500_000


@pytest.mark.parametrize("editor", ["flux_kontext", "flux2_klein"])
def test_a_real_editors_mask_covers_the_word_and_not_the_fur(find, real_data, editor):
    source, edited = (read_image(real_data / "editor_outputs" / f"{name}.png") for name in ("source", editor))
    found = find(source, edited, drift=False)
    word, sign = np.s_[335:410, 135:370], np.s_[275:460, 100:402]
    assert found[word].mean() > 0.8
    assert found[sign].sum() > 0.9 * found.sum()


def test_real_defects_and_real_unchanged_pairs(find, real_data):
    ious = []
    for row in read_pairs(real_data / "pairs" / "pairs.csv")[::7]:
        ious.append(
            iou(find(read_image(row.source), read_image(row.edited), drift=False), read_mask(row.mask))
        )
    assert np.mean(ious) > 0.65
