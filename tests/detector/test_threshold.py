import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mirage_ds.detector.threshold import calibrate, odd_ones, room_above, separating


@pytest.mark.parametrize("photos", [19, 40, 80])
def test_the_rate_and_its_bound_hold_over_many_calibrations(photos):
    rng = np.random.default_rng(0)
    found = [calibrate(rng.random(photos).tolist(), 0.05) for _ in range(1500)]
    true_rates = np.array([1 - each.threshold for each in found])
    assert true_rates.mean() == pytest.approx(found[0].expected, abs=0.003)
    assert (true_rates > found[0].bound).mean() == pytest.approx(0.05, abs=0.015)


@given(st.integers(2, 400), st.floats(0.001, 0.5))
def test_the_rate_asked_is_met_exactly_when_there_are_enough_photos(photos, rate):
    found = calibrate(np.arange(photos) / photos, rate)
    assert (found.expected <= rate + 1e-3 / photos) == (photos >= found.needed)
    assert found.expected < found.bound


@given(st.integers(16, 200), st.floats(9, 1e6), st.integers(1, 2))
def test_one_or_two_odd_photos_never_decide_it(photos, odd, count):
    scores = np.random.default_rng(photos).random((photos, 2))
    assert not odd_ones(scores, 0.05).size
    scores[:count, 1] = odd
    assert sorted(odd_ones(scores, 0.05)) == [*range(count)]


@given(st.integers(1, 400), st.floats(0.001, 0.5))
def test_however_long_the_tail_few_photos_are_set_aside(photos, rate):
    scores = np.random.default_rng(photos).standard_cauchy((photos, 3))
    assert len(odd_ones(scores, rate)) <= min(photos / 8, max(2, rate * (photos + 1)))


def test_only_a_wide_gap_to_the_samples_lifts_it_and_not_without_end():
    good = np.linspace(-2, 2, 99)
    hugging = calibrate(good, 0.05).threshold
    lifts = [room_above(good, [gap + hugging] * 9) for gap in (-1, 1, 2, 500)]
    assert lifts == pytest.approx([0, 0, 0.5, 1], abs=1e-5)


@given(*[st.lists(st.integers(-9, 9), min_size=1, max_size=9)] * 2)
def test_no_threshold_separates_real_photos_better(good, defective):
    def cost(threshold):
        return np.mean(np.array(good) > threshold) + np.mean(np.array(defective) <= threshold)

    assert cost(separating(good, defective)) == pytest.approx(min(map(cost, range(-10, 10))))
