"""Masks are known by their content, and photos that only resemble them stay photos."""

import cv2
import numpy as np
import pytest
from PIL import Image
from support.picture_files import SIDE, SPOT, grainy, scene

from mirage_ds.sources import looks
from mirage_ds.sources.discover import UnclearSource, find_photos

WHITE = SPOT * np.uint8(255)
SMALL = np.pad(np.full((12, 12), 255, np.uint8), 42)
DISC = cv2.circle(np.zeros((SIDE, SIDE), np.uint8), (48, 48), 30, 255, -1)


def taken(source):
    return " ".join(photo.file for photos in find_photos(source).categories.values() for photo in photos)


def indexed(ids):
    image = Image.fromarray(ids)
    image.putpalette([0, 0, 0, 128, 0, 0])
    return image


@pytest.mark.parametrize(
    ("good", "others"),
    [
        ("1.jpg", "1.png:empty 2.jpg:bad 2.png:mask"),
        ("1.bmp", "2.bmp:bad 2.tif:mask"),
        ("1.png", "2.png:bad 2_掩码.bmp:mask"),
        ("1.png", "2.png:bad maske-2.jpg:mask"),
        ("1.png", "2.png:bad 2.png.png:mask"),
        ("1.png", "2.png:bad 2_gtFine_labelIds.png:mask"),
        ("1.png", "2.png:bad 2_mask_1.png:mask 2_mask_2.png:mask"),
        ("img_01.png", "img_02.png:bad seg_02.png:mask"),
        ("a_rgb.png", "b_rgb.png:bad b_anno.png:mask"),
        ("Bilder/1.png", "Bilder/2.png:bad Masken/1.png:empty Masken/2.png:mask"),
        ("1.png", "2.png:bad вырезы/2.png:mask"),
        ("x/im/a/1.png", "x/im/a/2.png:bad x/an/a/2.png:mask"),
        ("images/1.png", "images/2.png:bad masks/scratch/2.png:mask"),
        (
            "images/train/1.png",
            "images/train/2.png:bad images/val/1.png:bad masks/train/2.png:mask masks/val/1.png:mask",
        ),
        ("images/1/1.png", "images/1/2.png:bad masks/1/2.png:mask"),
        ("bolt/2.png gear/1.png", "gear/2.png:bad gear/masks/2.png:mask"),
        ("good/1.png", "good/1.bmp:empty good/2.png:bad good/2.bmp:mask good/9.png:mask"),
        ("good/1.png", "bad/1.png:bad masks/1.png:mask"),
        ("train/good/1.png", "ground_truth/dent/1_mask.png:mask ground_truth/1.png:mask"),
        ("1.png", "1_GT.png:empty 2.png:bad 2_GT.png:mask unlabelled.png"),
        ("1.png 2.png", "misfire.png:empty"),
    ],
)
def test_masks_are_paired_with_their_photos(tmp_path, good, others):
    assert taken(scene(tmp_path, f"{good} {others}")) == good


MASKS = {
    "class ids.png": SPOT * np.uint8(2),
    "16-bit.png": SPOT * np.uint16(1),
    "1-bit.tif": SPOT,
    "float.tif": SPOT * np.float32(0.9),
    "palette.png": indexed(SPOT * np.uint8(1)),
    "colours.png": np.dstack([WHITE // 2, SMALL, 0 * WHITE]),
    "colours.jpg": np.dstack([WHITE // 2, SMALL, 0 * WHITE]),
    "colours.webp": np.dstack([WHITE, 0 * WHITE, 0 * WHITE]),
    "colour map.png": np.where(SMALL[..., None], (253, 231, 37), (68, 1, 84)).astype(np.uint8),
    "soft.png": cv2.GaussianBlur(WHITE, (0, 0), 4),
    "soft.jpg": cv2.GaussianBlur(WHITE, (0, 0), 3),
    "hairline.png": cv2.line(0 * WHITE, (5, 9), (80, 70), 255, 1, cv2.LINE_AA),
    "hairline id.png": cv2.line(0 * WHITE, (5, 9), (80, 70), 1, 1),
    "inverted.png": 255 - SMALL,
    "layer.png": np.dstack([0 * WHITE] * 3 + [WHITE]),
    "large.png": DISC,
}


@pytest.mark.parametrize("form", MASKS)
@pytest.mark.parametrize("name", ["a/2_x", "b/2"])
def test_masks_of_every_form(tmp_path, form, name):
    files = {f"{name}.{form.rpartition('.')[2]}": MASKS[form]}
    assert taken(scene(tmp_path, "a/1.png a/2.png:bad", files)) == "a/1.png"


@pytest.mark.parametrize(
    "others",
    ["1.png 2.png:bad xyz.png:mask", "a/1.png a/2.png:bad", "a/1.png a/2.png:bad a/3.png:bad b/2.png:mask"],
)
def test_a_mask_of_no_known_photo_stops_the_build(tmp_path, others):
    with pytest.raises(UnclearSource, match="look like masks"):
        find_photos(scene(tmp_path, others, {"b/xyz.png": SMALL}))


def test_masks_beside_source_count(tmp_path):
    scene(tmp_path, "Bilder/a.png Bilder/b.png:bad", {"Masken/b.png": SMALL})
    assert taken(tmp_path / "Bilder") == "a.png"
    scene(tmp_path, "images/1.png images/2.png:bad masks/2.png:mask")
    assert taken(tmp_path / "images") == "1.png"
    with pytest.raises(UnclearSource, match="a mask"):
        find_photos(tmp_path / "masks")


def test_masks_beside_source_that_are_of_other_photos_do_not(tmp_path):
    scene(tmp_path, "gear/1.png gear/IMG_2.png masks/2.png:mask", {"masks/1.png": WHITE[:40]})
    assert taken(tmp_path / "gear") == "1.png IMG_2.png"
    scene(tmp_path, "before/2.png images/2.png:bad")
    assert taken(tmp_path / "before") == "2.png"


PHOTOS = {
    "dark": lambda n: grainy(n, 2),
    "nearly black": lambda n: grainy(n, -9),
    "flat": lambda n: np.full((SIDE, SIDE), 120 + n, np.uint8),
    "backlit": lambda n: 255 - np.roll(DISC, n, 0),
    "backlit with grain": lambda n: np.where(DISC[..., None], grainy(n, 8), np.uint8(255)),
    "dark field": lambda n: np.where(DISC[..., None], grainy(n, 200), np.uint8(0)),
    "small on black": lambda n: np.where(SMALL[..., None], grainy(n), np.uint8(0)),
}


@pytest.mark.parametrize("kind", PHOTOS)
@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp"])
def test_photos_that_resemble_masks_are_taken_beside_a_product_of_the_same_names(tmp_path, kind, suffix):
    scene(tmp_path, "gear/0.png gear/1.png", {f"washer/{n}.{suffix}": PHOTOS[kind](n) for n in (0, 1)})
    assert taken(tmp_path) == f"gear/0.png gear/1.png washer/0.{suffix} washer/1.{suffix}"


def test_two_tone_photos_on_black_are_taken_where_they_are_no_photos_masks(tmp_path):
    scene(tmp_path, "gear/a.png", {f"washer/{n}.png": np.roll(DISC, n, 0) for n in (0, 1)})
    assert taken(tmp_path) == "gear/a.png washer/0.png washer/1.png"
    assert taken(tmp_path / "washer") == "0.png 1.png"


def boxed(name):
    return cv2.rectangle(grainy(name), (20, 30), (60, 50), (255, 0, 0), 1)


@pytest.mark.parametrize("name", ["a/2_vis.jpg", "a/2-overlay.png", "overlays/2.png", "a/heatmaps/2.png"])
def test_an_overlay_marks_its_photo(tmp_path, name):
    source = find_photos(scene(tmp_path, "a/1.png a/2.png", {name: boxed("a/2.png")}))
    assert [photo.file for photo in source.categories.pop("a")] == ["a/1.png"]
    assert not source.categories
    assert "drawing" in source.why(name)


@pytest.mark.parametrize("name", ["a/2.jpg", "a/2_检查.png", "a/checked 2.png"])
def test_what_may_be_an_overlay_stops_the_build(tmp_path, name):
    with pytest.raises(UnclearSource, match="share a name"):
        find_photos(scene(tmp_path, "a/1.png a/2.png", {name: boxed("a/2.png")}))


def test_labelmes_voc_export(tmp_path):
    def classes(ids):
        image = Image.fromarray(np.where(SMALL, 255, ids).astype(np.uint8))
        image.putpalette([0, 0, 0, 128, 0, 0, *[9] * 3 * 253, 224, 224, 192])
        return image

    files = {"class_names.txt": "_background_\nscratch"}
    for n, ids in ((1, 0 * SPOT), (2, SPOT)):
        files[f"SegmentationClass/{n}.png"] = classes(ids)
        files[f"SegmentationClassNpy/{n}.npy"] = b"\x93NUMPY"
        files[f"SegmentationClassVisualization/{n}.jpg"] = boxed(n)
    assert taken(scene(tmp_path, "JPEGImages/1.jpg JPEGImages/2.jpg:bad", files)) == "JPEGImages/1.jpg"


def test_a_product_called_mask_marks_no_other(tmp_path):
    assert taken(scene(tmp_path, "mask/train/good/1.png nut/train/good/1.png")) == "nut/train/good/1.png"


def test_copies_and_other_views_are_photos(tmp_path):
    copies = {"1 - Copy.png": grainy("1.png")}
    assert len(taken(scene(tmp_path, "1.png 1b.png 2_left.png 2_top.jpg", copies)).split(".")) == 6


def test_few_of_many_photos_are_decoded(tmp_path, monkeypatch):
    decoded, decode = [], looks.decode
    monkeypatch.setattr(looks, "decode", lambda path: decoded.append(path) or decode(path))
    files = {f"lot {n % 9}/{n}.png": 255 - np.roll(DISC, n % 9, 0) for n in range(90)}
    assert (
        len(taken(scene(tmp_path, " ".join(f"lot9/x{n}0000.png" for n in range(30)), files)).split("."))
        == 121
    )
    assert len(decoded) <= 3
