import cv2
import numpy as np
import pytest

from mirage_ds.actions.demo_detector import washer
from mirage_ds.arrays import to_pixels
from mirage_ds.detector.harmless import nudged
from mirage_ds.detector.twins import grain_of, group_twins


def shot_again(photo, rng):
    return to_pixels(photo + rng.normal(0, 1, photo.shape))


def augmented(photo, rng):
    photo = np.rot90(photo[:: rng.choice([-1, 1])], rng.integers(4))
    return cv2.imdecode(cv2.imencode(".jpg", nudged(np.ascontiguousarray(photo), rng))[1], cv2.IMREAD_COLOR)


def groups(photos):
    return group_twins([grain_of(photo) for photo in photos]).tolist()


@pytest.mark.parametrize("repeat", [shot_again, augmented])
@pytest.mark.parametrize(("parts", "times"), [(2, 20), (6, 6)])
def test_shots_and_copies_of_a_part_count_once_however_many_there_are(repeat, parts, times):
    rng = np.random.default_rng(0)
    assert groups([repeat(washer(n % parts), rng) for n in range(parts * times)]) == [*range(parts)] * times


def test_parts_that_differ_only_in_their_grain_stay_apart_and_one_part_is_one():
    assert groups([washer(seed) for seed in range(30)]) == [*range(30)]
    assert groups([shot_again(washer(0), np.random.default_rng(seed)) for seed in range(9)]) == [0] * 9
    assert groups([np.zeros((1, 1), np.uint8), np.full((9, 500), 7, np.uint8), washer(0)]) == [0, 1, 2]
