"""The region rule on SigLIP 2's real weights. No picture here is among those that it was fitted on."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

from mirage_ds.align.drift import jpeg
from mirage_ds.arrays import blur, rgb, to_pixels
from mirage_ds.bench.filter import DEFECTS, KINDS, WRONG_KINDS, cases
from mirage_ds.filters import clip, region
from mirage_ds.filters.evidence import words_for
from mirage_ds.filters.filter import Candidate
from mirage_ds.filters.region import PASS
from mirage_ds.settings import DEFAULT_CLIP
from mirage_ds.sources.pairs import read_pairs

SURFACE = to_pixels(rgb(data.moon()[140:460, 100:420]) * (1.45, 1.3, 1.1))


@pytest.fixture(scope="module")
def scorer(hub_model):
    hub_model(DEFAULT_CLIP.removeprefix("hf-hub:"))
    return clip.load_scorer(DEFAULT_CLIP, "cpu")


def thread(picture, start, length, jitter, colour):
    """A wandering line: a crack where it is jagged, a hair where it is smooth."""
    rng = np.random.default_rng(1)
    turns = np.cumsum(rng.normal(0.02, 0.03, 40)) + rng.normal(0, jitter, 40)
    points = start + np.cumsum(np.exp(1j * turns)) * length / 40
    cover = np.zeros(picture.shape[:2], np.uint8)
    cv2.polylines(
        cover, [np.int32(np.stack([points.real, points.imag], 1) * 16)], False, 255, 1, cv2.LINE_AA, 4
    )
    cover = blur(cover / np.float32(170), 0.6).clip(0, 1)
    return to_pixels(picture + cover[..., None] * (np.array(colour) - picture))


def candidate(source, image, defect="crack"):
    mask = cv2.dilate(cv2.absdiff(source, image).max(axis=2), np.ones((3, 3))) > 12
    return Candidate(source, image, "plaster", defect, mask)


def test_of_a_crack_a_caption_and_a_redrawn_patch_only_the_crack_passes(scorer):
    image = thread(SURFACE, 30 + 30j, 90, 0.5, (50, 40, 35))
    cv2.putText(image, "crack", (170, 270), cv2.FONT_HERSHEY_DUPLEX, 1.3, (200, 0, 0), 2, cv2.LINE_AA)
    item = candidate(SURFACE, image)
    image[220:280, 20:80], item.mask[220:280, 20:80] = jpeg(SURFACE, 60)[221:281, 20:80], True
    caption, crack, redrawn = scorer.score_parts([item])[0]
    assert max(caption, redrawn) < PASS < crack


def test_a_hair_across_a_large_photo_is_a_defect_whatever_it_is_called(scorer):
    source = cv2.resize(SURFACE, (1280, 1280), interpolation=cv2.INTER_CUBIC)
    item = candidate(source, thread(source, 200 + 300j, 900, 0, (60, 45, 30)), "Ausschuss")
    assert min(scorer.score_parts([item])[0]) > PASS


def test_a_crack_does_not_pass_for_a_stain(scorer):
    image = thread(SURFACE, 30 + 30j, 90, 0.5, (50, 40, 35))
    ((crack,), (stain,)) = scorer.score_parts(
        [candidate(SURFACE, image, name) for name in ("crack", "stain")]
    )
    assert stain < PASS < crack


def test_a_label_is_a_defect_only_where_one_is_asked_for(scorer):
    image = SURFACE.copy()
    image[120:190, 90:230] = 245
    cv2.putText(image, "B-17", (105, 170), cv2.FONT_HERSHEY_DUPLEX, 1.3, (20, 20, 20), 2, cv2.LINE_AA)
    ((asked,), (not_asked,)) = scorer.score_parts(
        [candidate(SURFACE, image, n) for n in ("wrong_label", "crack")]
    )
    assert not_asked < PASS < asked
    assert not any(words_for(scorer._model, name).unusual for name in ("bad", "defective", "Kratzer"))


def test_the_shipped_weights_are_those_of_the_default_model(scorer):
    assert scorer.name == DEFAULT_CLIP and scorer._model.fingerprint in region._weights()


def test_the_whole_frame_comes_closer_to_its_prompt_with_a_stain(scorer):
    stained, (rows, columns) = SURFACE.copy(), np.ogrid[:320, :320]
    stained[np.hypot(rows - 150, columns - 160) < 60 + 15 * np.sin(rows / 11)] = (170, 10, 10)
    (found,) = scorer.score([Candidate(SURFACE, stained, "wall", "red paint stain")])
    assert found["edited_defect"] > found["source_defect"]


@pytest.fixture
def pairs(tmp_path):
    item = candidate(SURFACE, thread(SURFACE, 60 + 90j, 120, 0.5, (50, 40, 35)))
    for name, picture in (("source", item.source), ("edited", item.image), ("mask", item.mask)):
        Image.fromarray(picture).save(tmp_path / f"{name}.png")
    file = tmp_path / "pairs.csv"
    file.write_text(
        "id,source,edited,mask,defect\na,source.png,edited.png,mask.png,crack\n", encoding="utf-8"
    )
    return file


def test_the_benchmark_makes_every_kind_of_decoy(pairs):
    made = list(cases(read_pairs(pairs), 3 * len(KINDS), seed=0))
    assert {kind for kind, _ in made} == {DEFECTS, *KINDS}
    assert all(np.array_equal(item.image[~item.mask], item.source[~item.mask]) for _, item in made)


def test_the_benchmark_paints_another_kind_on_a_pair_without_a_defect(pairs):
    Image.new("L", SURFACE.shape[:2]).save(pairs.with_name("mask.png"))
    ((kind, item),) = cases(read_pairs(pairs), 0, seed=0)
    assert (kind, item.defect) == (WRONG_KINDS, "crack") and item.mask.any()


def test_the_benchmark_counts_what_each_rule_keeps(scorer, pairs, cli, monkeypatch):
    monkeypatch.setattr(clip, "load_scorer", lambda spec, device: scorer)
    counts = json.loads(cli("bench", "filter", pairs, "--decoys", 1, "--json").stdout)
    kept = [(each["kind"], each["edits"], each["region"]) for each in counts]
    assert kept == [(DEFECTS, 1, 1), ("all decoys", 1, 0), ("arrows", 1, 0)]
