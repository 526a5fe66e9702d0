import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from support.picture_files import png_file, saved

from mirage_ds.errors import MirageError
from mirage_ds.sources.images import encode_png, read_image, read_mask
from mirage_ds.sources.real_defects import find_test_photos

IDS = np.zeros((40, 56), np.uint8)
IDS[5:18, 6:21], IDS[22:35, 30:47] = 1, 2
REGION = IDS > 0
WHITE = REGION.astype(np.uint8) * 255


def painted(*values, dtype=np.uint8):
    """The background and the two areas in the given values."""
    return np.array(values, dtype)[IDS]


def palette(*colours, indices=IDS, **options):
    image = Image.fromarray(indices)
    image.putpalette([channel for colour in colours for channel in colour])
    return saved(image, **options)


FORMS = {
    "0/1": saved(painted(0, 1, 1)),
    "0/255": saved(WHITE),
    "1-bit": saved(REGION),
    "class ids": saved(painted(0, 1, 7)),
    "class ids in RGB": saved(painted((0, 0, 0), (1, 1, 1), (4, 4, 4))),
    "class ids spread over the range": saved(painted(0, 85, 255)),
    "a class id beside 255": saved(painted(0, 1, 255)),
    "a dark grey background": saved(painted(12, 240, 240)),
    "grey edges": saved(np.where(REGION, 255, cv2.dilate(WHITE, np.ones((3, 3))) // 3).astype(np.uint8)),
    "soft edges": saved(np.where(REGION, WHITE, cv2.GaussianBlur(WHITE, (0, 0), 2))),
    "JPEG": saved(WHITE, "JPEG", quality=60),
    "JPEG saved again as PNG": saved(read_image(saved(WHITE, "JPEG", quality=60))),
    "lossy WebP": saved(WHITE, "WEBP"),
    "red and blue": saved(painted((0, 0, 0), (255, 0, 0), (0, 0, 255))),
    "dark and bright colours": saved(painted((0, 0, 0), (64, 0, 0), (192, 128, 0))),
    "a colour map": saved(painted((68, 1, 84), (253, 231, 37), (253, 231, 37))),
    "palette": palette((0, 0, 0), (128, 0, 0), (0, 128, 0)),
    "palette with white first": palette((255, 255, 255), (0, 0, 0), indices=(~REGION).astype(np.uint8)),
    "palette without black": palette((68, 1, 84), (33, 145, 140), (253, 231, 37)),
    "palette of only black": palette((0, 0, 0), (0, 0, 0), (0, 0, 0)),
    "palette with a clear background": palette((255, 255, 255), (255, 0, 0), (0, 255, 0), transparency=0),
    "opaque RGBA": saved(np.dstack([WHITE] * 3 + [WHITE | 255])),
    "white on a clear layer": saved(np.dstack([WHITE | 255] * 3 + [WHITE])),
    "black on a clear layer": saved(np.dstack([WHITE * 0, WHITE])),
    "black and red on a clear layer": saved(painted((0, 0, 0, 0), (0, 0, 0, 255), (255, 0, 0, 255))),
    "translucent red": saved(painted((9, 9, 9, 0), (255, 0, 0, 90), (255, 0, 0, 90))),
    "black and white with a clear margin": saved(
        np.dstack([WHITE, np.pad(WHITE[1:] | 255, ((1, 0), (0, 0)))])
    ),
    "16-bit ids": png_file(IDS.astype(np.uint16)),
    "16-bit white": png_file(WHITE * np.uint16(257)),
    "16-bit RGB ids": png_file(np.dstack([IDS] * 3).astype(np.uint16)),
    "probabilities": saved(painted(0.1, 0.9, 1, dtype=np.float32), "TIFF"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_means_the_same_region(form):
    mask = read_mask(FORMS[form], (40, 56, 3))
    assert mask.dtype == bool
    assert np.array_equal(mask, REGION)


@given(arrays(bool, (6, 7)), st.integers(1, 255))
def test_any_single_value_marks_the_region(region, value):
    assert np.array_equal(read_mask(saved(region * np.uint8(value))), region)
    assert np.array_equal(read_mask(encode_png(region)), region)


@pytest.mark.parametrize("level", [0, 255])
@pytest.mark.parametrize(
    ("mode", "kind"), [("L", "JPEG"), ("RGB", "PNG"), ("P", "PNG"), ("1", "BMP"), ("RGBA", "PNG")]
)
def test_empty_and_full_masks_are_valid(level, mode, kind):
    mask = read_mask(saved(Image.new("L", (9, 9), level).convert(mode), kind))
    assert np.array_equal(mask, np.full((9, 9), level > 0))


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("colour", [(48, 112, 32), (0, 0, 64), (85, 85, 85), (1, 1, 1)])
@pytest.mark.parametrize("start", [(3, 37), (20, 17)], ids=["apart", "touching"])
def test_a_hairline_in_a_darker_class_colour_is_kept(width, colour, start):
    pixels = painted((0, 0, 0), (250, 50, 80), (0, 0, 0))
    pixels[start[1] : start[1] + width, start[0] : 50] = colour
    pixels = cv2.line(pixels, (30, 2), (50, 12), colour)
    palette, indices = np.unique(pixels.reshape(-1, 3), axis=0, return_inverse=True)
    indexed = Image.fromarray(indices.reshape(pixels.shape[:2]).astype(np.uint8))
    indexed.putpalette(palette.tobytes())
    for file in (saved(pixels), saved(indexed)):
        assert np.array_equal(read_mask(file), pixels.any(axis=2))


def test_a_darker_class_is_kept_among_smoothed_edges():
    pixels = cv2.circle(painted(*[(0, 0, 0)] * 3), (14, 14), 9, (250, 50, 80), -1, cv2.LINE_AA)
    pixels[33:35, 5:50] = (48, 112, 32)
    assert read_mask(saved(pixels))[30:].sum() == 90


def test_an_untouched_clear_layer_is_empty_whatever_colour_it_hides():
    assert not read_mask(saved(Image.new("RGBA", (9, 9), (255, 255, 255, 0)))).any()


def test_another_size_is_an_error(tmp_path):
    (tmp_path / "m.png").write_bytes(saved(WHITE))
    with pytest.raises(MirageError, match=r"m\.png is 56 x 40 pixels, but its photo is 40 x 56"):
        read_mask(tmp_path / "m.png", (56, 40))


def test_what_cannot_be_told_is_an_error():
    with pytest.raises(MirageError, match="JPEG blurs"):
        read_mask(saved(IDS, "JPEG"))
    with pytest.raises(MirageError, match="no dark background"):
        read_mask(saved(painted((255, 255, 255), (255, 0, 0), (255, 0, 0))))


def test_published_masks_are_cut_at_half(real_data):
    for photos in find_test_photos(real_data / "inspection").values():
        for path in (photo.mask for photo in photos if photo.mask):
            assert np.array_equal(read_mask(path), np.array(Image.open(path).convert("L")) > 127), path
