import io

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support.picture_files import saved, tiff

from mirage_ds.errors import MirageError
from mirage_ds.sources.images import bit_depth, read_image, read_mask

RGB = np.random.default_rng(0).integers(0, 256, (18, 36, 3), np.uint8)
RGB[-1, -1] = 255
GREY = RGB[..., 0]
ALPHA = np.where(np.arange(18)[:, None] < 5, 0, 255 + 0 * GREY).astype(np.uint8)
OVER_WHITE = RGB | ~ALPHA[..., None]
COLOURS = np.stack([np.arange(256), 255 - np.arange(256), np.arange(256) // 2])

# The samples, how they are described, and the photo that they mean.
KINDS = {
    "grey": (GREY, {"photometric": "minisblack"}, GREY),
    "zero is white": (~GREY, {"photometric": "miniswhite"}, GREY),
    "RGB": (RGB, {"photometric": "rgb"}, RGB),
    "grey and alpha": (
        np.dstack([GREY, ALPHA]),
        {"photometric": "minisblack", "extrasamples": [2]},
        OVER_WHITE[..., 0],
    ),
    "RGBA": (np.dstack([RGB, ALPHA]), {"photometric": "rgb", "extrasamples": [2]}, OVER_WHITE),
    "premultiplied": (
        np.dstack([RGB & ALPHA[..., None], ALPHA]),
        {"photometric": "rgb", "extrasamples": [1]},
        OVER_WHITE,
    ),
    "a spare channel": (np.dstack([RGB, ALPHA]), {"photometric": "rgb", "extrasamples": [0]}, RGB),
}
KINDS |= {f"16-bit {name}": (it[0] * np.uint16(257), *it[1:]) for name, it in KINDS.items()}
KINDS |= {
    "palette": (GREY, {"colormap": (COLOURS * 257).astype(np.uint16)}, COLOURS.T[GREY]),
    "palette of bytes": (GREY, {"colormap": COLOURS.astype(np.uint16)}, COLOURS.T[GREY]),
    "CMYK": (np.dstack([~RGB, 0 * GREY]), {"photometric": "separated"}, RGB),
    "signed 8-bit": ((GREY // 2).astype(np.int8), {}, GREY // 2),
    "signed 16-bit RGB": (RGB.astype(np.int16), {"photometric": "rgb"}, RGB),
    "32-bit": (GREY * np.uint32(257), {}, GREY),
}
STORAGE = st.tuples(
    st.sampled_from([{}, {"compression": "lzw"}, {"compression": "zlib", "predictor": 2}]),
    st.sampled_from([{}, {"rowsperstrip": 4}, {"tile": (16, 16)}]),
    st.sampled_from([{"byteorder": "<"}, {"byteorder": ">"}]),
).map(lambda parts: parts[0] | parts[1] | parts[2])


def as_stored(upright, orientation):
    samples = upright[::-1] if orientation in (3, 4, 7, 8) else upright
    samples = samples[:, ::-1] if orientation in (2, 3, 6, 7) else samples
    return np.ascontiguousarray(samples.swapaxes(0, 1) if orientation > 4 else samples)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tiff") / "a.tif"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=25)
@given(st.integers(1, 8), STORAGE, st.booleans())
def test_every_way_to_store_a_photo_gives_the_same_pixels(path, kind, orientation, storage, planes):
    samples, options, expected = KINDS[kind]
    samples, options = as_stored(samples, orientation), options | storage
    if samples.ndim == 3:
        options["planarconfig"] = "separate" if planes else "contig"
        samples = samples.transpose(2, 0, 1) if planes else samples
    path.write_bytes(tiff(samples, extratags=[(274, "H", 1, orientation, True)], **options))
    assert np.array_equal(read_image(path), expected)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw", "packbits"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int32])
def test_turned_files_as_pillow_writes_them(path, orientation, compression, dtype):
    samples = as_stored(GREY, orientation).astype(dtype)
    path.write_bytes(saved(samples, "TIFF", compression=compression, tiffinfo={274: orientation}))
    assert np.array_equal(read_image(path), GREY)
    mask = (samples > 99).astype(np.float32 if dtype is np.int32 else dtype)
    path.write_bytes(saved(mask, "TIFF", compression=compression, tiffinfo={274: orientation}))
    assert np.array_equal(read_mask(path), GREY > 99)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("1", "group4"), ("1", "raw"), ("RGB", "jpeg"), ("YCbCr", "jpeg"), ("YCbCr", "raw")],
)
def test_fax_and_jpeg_files_give_what_pillow_sees(mode, compression):
    image = Image.fromarray(cv2.GaussianBlur(RGB, (0, 0), 3)).convert(mode)
    expected = np.array(image.convert("L" if mode == "1" else "RGB"), int)
    assert np.abs(read_image(saved(image, "TIFF", compression=compression)) - expected).mean() < 3


def retagged(file, **tags):
    buffer = io.BytesIO(file)
    with tifffile.TiffFile(buffer) as opened:
        for name, value in tags.items():
            opened.pages.first.tags[name].overwrite(value)
    return buffer.getvalue()


@pytest.mark.parametrize("bits", [10, 12, 14])
@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "rgb"])
@pytest.mark.parametrize("order", "<>")
def test_packed_samples(bits, pixels, order):
    values = np.rint(pixels / 255 * (2**bits - 1)).astype(">u2")
    rows = np.packbits(
        np.unpackbits(values[..., None].view(np.uint8), axis=-1)[..., -bits:].reshape(18, -1), axis=1
    )
    rows = rows.reshape(18, -1, 3) if pixels is RGB else rows
    file = retagged(
        tiff(rows, byteorder=order), ImageWidth=36, BitsPerSample=(bits,) * (3 if pixels is RGB else 1)
    )
    assert bit_depth(file) == bits
    assert np.array_equal(read_image(file), pixels)


@pytest.mark.parametrize("dtype", ["i1", "i2", "f2", "f4", "f8"])
@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "rgb"])
def test_negative_and_floating_point_values_are_named(dtype, pixels):
    samples = (pixels // 2).astype(dtype) - np.array(1, dtype)
    samples.flat[0] = -1
    files = [tiff(samples, photometric="rgb" if pixels is RGB else "minisblack")]
    if dtype != "f2":
        files.append(cv2.imencode(".tif", samples, [cv2.IMWRITE_TIFF_COMPRESSION, 5])[1].tobytes())
    for file in files:
        with pytest.raises(MirageError, match="floating-point, negative"):
            read_image(file)


def test_a_sound_file_that_is_not_read_is_not_called_damaged():
    planes = tiff(RGB.transpose(2, 0, 1) * np.uint16(257), photometric="rgb", planarconfig="separate")
    with pytest.raises(MirageError, match=r"16 bits \(CMYK"):
        read_image(tiff(np.zeros((4, 4, 4), np.uint16), photometric="separated"))
    with pytest.raises(MirageError, match="limit is 80 megapixels"):
        read_image(retagged(planes, ImageWidth=60000, ImageLength=60000))
