"""A product of many parts, trained on samples that are like none of its faults."""

from itertools import cycle

import cv2
import numpy as np
import pytest
from support.assemblies import bag, board
from support.detectors import spotted, write_product
from support.products import surface

import mirage_ds
from mirage_ds.arrays import to_pixels
from mirage_ds.detector import fitting, framing
from mirage_ds.detector.checks.surface import Surface, teaching

NEW = range(100, 120)


def trained(folder, photos, patches=256, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(framing, "FEWEST_PATCHES", patches)
        patch.setattr(fitting, "NUDGED_TILES", 64)
        patch.setattr(teaching, "STEPS", 60)
        dataset = folder / "data"
        dataset.exists() or write_product(dataset, photos, samples=24)
        mirage_ds.train(dataset, folder / "model", **options)
    return mirage_ds.Detector.load(folder / "model")


@pytest.fixture(scope="module")
def boards(tmp_path_factory):
    folder, photos = tmp_path_factory.mktemp("board"), [board(seed)[0] for seed in range(30)]
    return folder, photos


@pytest.fixture(scope="module")
def inspector(boards):
    return trained(*boards)


def flagged(detector, photos):
    return np.mean([detector.predict(photo).defective for photo in photos])


@pytest.mark.parametrize("fault", ["missing", "doubled", "misplaced", "exchanged", "recoloured"])
def test_a_wrong_part_is_flagged_where_it_is_or_should_be(inspector, fault):
    for seed in range(200, 205):
        photo, mask = board(seed, fault)
        found = inspector.predict(photo)
        peak = np.unravel_index(found.heatmap.argmax(), mask.shape)
        assert found.defective and not found.unlike and found.heatmap.max() > 0.5
        assert np.hypot(*(np.argwhere(mask) - peak).T).min() < 24


def test_loose_parts_are_counted(tmp_path):
    detector = trained(tmp_path, [bag(seed)[0] for seed in range(30)], 441, good_only=True)
    good = [detector.predict(bag(seed)[0]).checks["amounts"] for seed in NEW]
    faults = [bag(seed, fault)[0] for seed in NEW for fault in ("missing", "doubled")]
    assert max(good) < min(detector.threshold, *(detector.predict(it).checks["amounts"] for it in faults))
    # One part of the smaller kind lies about at the threshold, as the manual says.
    assert (
        max(flagged(detector, faults[::4] + faults[1::4]), flagged(detector, faults[2::4] + faults[3::4]))
        == 1
    )


def test_a_nudge_or_a_tenth_of_the_light_is_harmless(inspector):
    photos = [board(seed)[0] for seed in NEW]
    nudges = cycle([{"shift": (8, 0)}, {"shift": (0, -8)}, {"shift": (-8, 8)}, {"turn": 5}])
    assert flagged(inspector, [board(seed, **next(nudges))[0] for seed in range(100, 140)]) <= 0.15
    for gain in (0.9, 1, 1.1):
        assert flagged(inspector, [to_pixels(photo * gain) for photo in photos]) <= 0.15


def test_a_photo_that_was_taken_or_read_wrongly_is_flagged_with_its_cause(inspector):
    photo = board(100)[0]
    causes = {
        "too dark": photo // 4,
        "grey": cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY),
        "BGR": photo[..., ::-1],
        "unlike the product": surface(contrast=30),
    }
    for cause, wrong in causes.items():
        found = inspector.predict(wrong)
        assert found.defective and found.unlike and cause in found.cause
    assert not inspector.predict(spotted(photo, 0, 110)[0]).unlike


def scratched(seed):
    rng, photo = np.random.default_rng(seed), board(seed)[0]
    start = rng.integers((130, 235), (240, 260))
    return cv2.line(photo, start, start + rng.integers(10, 30, 2), (150, 190, 160), 2, cv2.LINE_AA)


def test_the_samples_lose_no_defect_that_the_good_photos_alone_find(boards, inspector, monkeypatch):
    """Neither with the heads as they are, nor with heads that explain all surprise away."""
    faults = [scratched(seed) for seed in NEW]
    alone = flagged(trained(*boards, good_only=True), faults)
    assert flagged(inspector, faults) >= alone - 0.1 and alone >= 0.8
    weigh = Surface._weigh

    def deaf(self, evidence, cells, origin):
        found = weigh(self, evidence, cells, origin)
        return found._replace(scores=found.scores * found.scores.new_tensor([0, 1]))

    monkeypatch.setattr(Surface, "_weigh", deaf)
    assert flagged(trained(*boards, seed=1), faults) >= alone - 0.1
