from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data
from support.mask_scenes import blank, cat, disc, gravel, marked, mesh, noisy, pin, washer

from mirage_ds.align.drift import simulate_editor
from mirage_ds.align.pair import align
from mirage_ds.arrays import blur, grey, resize, rgb, to_pixels
from mirage_ds.masks.threshold import iou
from mirage_ds.types import Reason, Rejected


def drifted(picture, seed=0):
    return simulate_editor(picture, np.random.default_rng(seed))


def gap(pair):
    return np.abs(blur(grey(pair.edited).astype(np.float32) - grey(pair.source), 0.8))


def moved(picture, zoom=1, angle=0, shift=(0, 0)):
    matrix = cv2.getRotationMatrix2D((picture.shape[1] / 2, picture.shape[0] / 2), angle, zoom)
    matrix[:, 2] += shift
    return cv2.warpAffine(picture, matrix, picture.shape[1::-1], None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("scene", [cat, gravel, mesh, washer])
def test_a_defect_lands_where_it_was_painted(scene, seed):
    source = scene()
    truth = disc(source.shape, 190, 130, 12)
    pair = align(source, drifted(marked(source, truth, 90), seed))
    assert iou(gap(pair) > 35, truth) > 0.85
    assert gap(pair)[~truth].mean() < 2.5


@pytest.mark.parametrize(
    "motion",
    [{"zoom": 1.12}, {"zoom": 0.9}, {"zoom": 1.25}, {"shift": (25, -18)}, {"angle": 1.5}, {"angle": 8}],
    ids=str,
)
def test_a_strong_reframing_is_undone(motion):
    assert gap(align(cat(), moved(cat(), **motion))).mean() < 1


@pytest.mark.parametrize("motion", [{"zoom": 1.24}, {"angle": 8}], ids=str)
def test_a_strong_reframing_of_a_dark_photo_is_undone(motion):
    source = gravel() // 6
    assert gap(align(source, moved(source, **motion))).mean() < 0.4


@pytest.mark.parametrize("angle", [-5, -1, 0.7, 3])
def test_a_turn_of_a_brushed_surface_is_undone_though_its_grain_is_redrawn(angle):
    rng = np.random.default_rng(0)
    streaks = 110 + 50 * cv2.GaussianBlur(rng.standard_normal((256, 256)), (0, 0), sigmaX=1, sigmaY=8)
    source, edited = (to_pixels(streaks + 9 * blur(rng.standard_normal((256, 256)), 1)) for _ in range(2))
    pair = align(source, moved(edited, zoom=1.05, angle=angle))
    assert np.abs(pair.edited - edited.astype(int))[pair.valid].mean() < 1.3


def test_a_fine_weave_in_a_large_photo_is_aligned():
    source = mesh(768, period=9)
    assert gap(align(source, noisy(moved(source, zoom=1.03, shift=(2, 1)), seed=1))).mean() < 3


def test_a_crop_to_other_proportions_is_found_and_the_rest_is_invalid():
    source = data.coffee()[50:306, 100:420]
    pair = align(source, resize(source[:, 32:-32], (384, 384)))
    assert gap(pair).mean() < 1
    assert pair.valid[2:-2, 34:-34].all()
    assert not pair.valid[:, :30].any()
    assert np.array_equal(pair.edited[~pair.valid], source[~pair.valid])


@pytest.mark.parametrize("scene", [gravel, blank, cat])
def test_a_defect_over_a_third_of_the_picture_is_not_taken_for_tone(scene):
    source, truth = scene(), np.zeros((256, 256), bool)
    truth[:, :88] = True
    difference = gap(align(source, drifted(marked(source, truth, -30))))
    assert difference[10:-10, 10:80].mean() > 24
    assert difference[:, 100:].mean() < 2.5


def test_a_coloured_stain_on_a_grey_part_keeps_its_colour():
    source = rgb(grey(gravel()))
    truth = disc(source.shape, 100, 100, 30)
    pair = align(source, drifted(marked(source, truth, [40, -20, -20])))
    assert (pair.edited.astype(int) - source)[truth].mean(axis=0) == pytest.approx([40, -20, -20], abs=6)


def test_a_nearly_blank_part_is_left_in_place():
    truth = disc((256, 256), 60, 200, 5)
    assert iou(gap(align(blank(), noisy(marked(blank(), truth), 3, seed=1))) > 30, truth) > 0.85


@pytest.mark.parametrize(
    ("bend", "start"), [(8, 0.5), (20, 0.5), (40, 0.6), (20, 0.3), (14, 0.3), (14, 0.15)]
)
@pytest.mark.parametrize("seed", range(2))
def test_a_bent_part_is_not_straightened(bend, start, seed):
    bent, bent_shape = pin(bend, start=start)
    pair = align(pin()[0], drifted(bent, seed))
    assert iou(grey(pair.edited) > 116, bent_shape) > 0.8


@pytest.mark.parametrize(
    ("source", "edited"),
    [
        (cat, gravel),
        (gravel, lambda: gravel()[::-1]),
        (washer, cat),
        (washer, lambda: pin()[0]),
        (mesh, gravel),
        (blank, cat),
        (cat, blank),
        (blank, lambda: blank(level=20)),
        (lambda: pin()[0], cat),
    ],
)
def test_an_unrelated_picture_is_rejected(source, edited):
    with pytest.raises(Rejected) as rejected:
        align(source(), edited())
    assert rejected.value.reason is Reason.UNALIGNED
    assert rejected.value.detail


def test_a_thumbnail_is_rejected_with_its_size():
    with pytest.raises(Rejected, match="edit is 1 x 1"):
        align(cat(), cat(1))


@settings(max_examples=15)
@given(st.integers(48, 150), st.integers(48, 150), st.booleans(), st.sampled_from([1, 3, 4]))
def test_the_result_has_the_shape_of_the_source(height, width, monochrome, channels):
    colour = resize(cat(), (height, width))
    source, edited = grey(colour) if monochrome else colour, drifted(colour)
    edited = {1: grey(edited), 3: edited, 4: cv2.cvtColor(edited, cv2.COLOR_RGB2RGBA)}[channels]
    pair = align(source, edited, ["dent"])
    assert (pair.edited.shape, pair.edited.dtype, pair.valid.shape) == (
        source.shape,
        np.uint8,
        (height, width),
    )
    assert pair.keywords == ("dent",)


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_perfectly_flat_picture_keeps_its_defect(level):
    source, truth = np.full((64, 64), level, np.uint8), disc((64, 64), 20, 30, 4)
    edited = to_pixels(np.where(truth, 60, source))
    assert np.array_equal(align(source, edited).edited, edited)


def test_an_edit_with_no_drift_is_not_resampled():
    truth = disc((256, 256), 100, 100, 20)
    edited = marked(cat(), truth)
    assert np.abs(align(cat(), edited).edited.astype(int) - edited).max() <= 1


def test_threads_get_the_same_pixels():
    edited = drifted(cat(128))
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: align(cat(128), edited).edited.tobytes(), range(3)))
    assert len(set(results)) == 1
