import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mirage_ds.editors.framing import Frame, from_editor, nearest_size, plan_frame, to_editor
from mirage_ds.editors.registry import load_editor
from mirage_ds.providers.options import Options

SIZES = load_editor("gemini", Options()).sizes
SMALL = tuple((width // 8, height // 8) for width, height in SIZES)
sides = st.integers(1, 400)


def plan(shape, focus=None, sizes=SIZES, seed=0):
    return plan_frame(shape, sizes, lambda: focus, np.random.default_rng(seed))


@pytest.mark.parametrize(
    "shape", [(256, 256), (900, 900), (1024, 1024), (1200, 1200), (1000, 1500), (1070, 1404)]
)
def test_photos_up_to_slightly_over_the_output_go_whole_without_looking_for_the_product(shape):
    assert plan(shape).window == (0, 0, shape[1], shape[0])


def test_an_editor_without_sizes_gets_the_photo_as_it_is():
    assert plan((3000, 170), sizes=()) == Frame(window=(0, 0, 170, 3000), canvas=(170, 3000))


def test_a_small_product_in_a_large_photo_is_sent_whole_at_native_resolution():
    focus = np.zeros((3000, 4000), bool)
    focus[2000:2800, 100:1100] = True
    x, y, width, height = plan(focus.shape, focus).window
    assert (width, height) == (1200, 896)
    assert focus[y : y + height, x : x + width].sum() == focus.sum()


def test_windows_wander_over_a_large_product_and_stay_on_it():
    focus = np.zeros((600, 600), bool)
    focus[100:500, 100:500] = True
    windows = {plan(focus.shape, focus, SMALL, seed).window for seed in range(20)}
    assert len(windows) > 10
    assert all(focus[y : y + height, x : x + width].all() for x, y, width, height in windows)


@given(sides, sides, st.booleans(), st.integers(0, 99))
def test_the_window_shows_the_focus_and_comes_back_exactly(height, width, grey, seed):
    rng = np.random.default_rng(seed)
    photo = rng.integers(0, 256, (height, width) if grey else (height, width, 3), np.uint8)
    focus = np.zeros((height, width), bool)
    focus[rng.integers(height, size=seed % 3), rng.integers(width, size=seed % 3)] = True
    frame = Frame.model_validate_json(plan(photo.shape, focus, SMALL, seed).model_dump_json())
    x, y, across, down = frame.window
    window = np.s_[y : y + down, x : x + across]
    sent = to_editor(photo, frame)
    assert photo[window].shape[:2] == (down, across)
    assert focus[window].any() == focus.any()
    assert np.array_equal(from_editor(sent, frame), photo[window])
    assert np.array_equal(from_editor(sent.repeat(2, 0).repeat(2, 1), frame)[::2, ::2], photo[window])
    assert from_editor(sent[:1, :1], frame).shape[:2] == (1, 1)
    wide, high = nearest_size(sent.shape, SMALL)
    assert abs(sent.shape[1] * high - sent.shape[0] * wide) <= max(wide, high)
