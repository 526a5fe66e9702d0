import base64

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from pycocotools import mask as rle
from support.picture_files import SPOT, coco, grainy, labelme, saved, scene

from mirage_ds.errors import MirageError
from mirage_ds.sources.examples import find_examples
from mirage_ds.sources.labels.json_labels import read_json_labels

CORNERS = [20, 30, 60, 30, 60, 50, 20, 50]
RUNS = np.diff(np.flatnonzero(np.diff(SPOT.T.ravel(), prepend=True, append=True))).tolist()
PATCH = {"label": "scratch", "shape_type": "mask", "points": [[20, 30], [59, 49]]}
PATCH["mask"] = base64.b64encode(saved(SPOT[30:50, 20:60])).decode()


def packed(region):
    encoded = rle.encode(np.asfortranarray(region, np.uint8))
    return {"size": encoded["size"], "counts": encoded["counts"].decode()}


def in_coco(**region):
    return {"coco.json": coco(["scratch/a.png"], ("scratch/a.png", region))}


def cvat(shape):
    return {"annotations.xml": f'<annotations><image name="a.png">{shape}</image></annotations>'}


def described(folder, categories):
    found = find_examples(folder, categories)
    return {name: [(it.file, it.defect) for it in examples] for name, examples in found.items()}


@pytest.mark.parametrize(
    "files",
    [
        {"scratch/a_mask.png": SPOT},
        {"scratch/a.json": labelme("a.png", "defect")},
        {"scratch/a.json": labelme("a.png", ("1", "polygon", np.reshape(CORNERS, (4, 2)).tolist()))},
        {"scratch/a.json": labelme("a.png") | {"shapes": [PATCH]}},
        in_coco(bbox=[20, 30, 40, 20], segmentation=[]),
        in_coco(bbox=[0, 0, 9, 9], segmentation=[CORNERS]),
        in_coco(segmentation={"size": [96, 96], "counts": RUNS}),
        in_coco(segmentation=packed(SPOT)),
        {"scratch/a.txt": f"0 {40 / 96} {40 / 96} {40 / 96} {20 / 96}"},
        cvat('<polygon label="x" points="20,30;60,30;60,50;20,50"/>'),
        cvat('<mask label="x" rle="0, 800" left="20" top="30" width="40" height="20"/>'),
    ],
)
def test_every_kind_of_label_gives_the_same_example(tmp_path, files):
    [example] = find_examples(scene(tmp_path, "scratch/a.png:bad", files), ["gear"])["gear"]
    assert (example.path, example.file, example.defect) == (
        tmp_path / "scratch/a.png",
        "scratch/a.png",
        "scratch",
    )
    assert np.array_equal(example.read_mask((96, 96, 3)), SPOT)


@given(arrays(bool, (9, 40)))
def test_packed_runs_are_read_as_pycocotools_writes_them(region):
    content = coco(["a"], ("a", {"segmentation": packed(region)}))
    assert np.array_equal(read_json_labels(None, content)[0].marks[0].draw(region.shape), region)


def test_a_photo_with_several_types_is_an_example_of_each(tmp_path):
    label = labelme("a.png", "scratch", ("dent", "circle", [[80, 80], [85, 80]]))
    dent, scratch = find_examples(scene(tmp_path, "a.png:bad", {"a.json": label}), ["gear"])["gear"]
    assert (dent.defect, scratch.defect) == ("dent", "scratch")
    assert dent.read_mask(SPOT.shape).sum() == pytest.approx(np.pi * 25, abs=3)
    assert np.array_equal(dent.read_whole_mask(SPOT.shape), dent.read_mask(SPOT.shape) | SPOT)


TURNED = {
    "instances_default.json": coco(
        ["a.png"], ("a.png", {"bbox": [18, 44, 60, 8], "attributes": {"rotation": 45}})
    ),
    "a.xml": """<annotation><object><name>scratch</name><bndbox><xmin>18</xmin><ymin>44</ymin><xmax>78</xmax>
        <ymax>52</ymax></bndbox><attributes><attribute><name>rotation</name><value>45.0</value></attribute>
        </attributes></object></annotation>""",
    **cvat('<box label="scratch" xtl="18" ytl="44" xbr="78" ybr="52" rotation="45"/>'),
}


@pytest.mark.parametrize("file", TURNED)
def test_a_turned_box_is_turned_and_keeps_its_class(tmp_path, file):
    folder = scene(tmp_path, "images/default/a.png", {f"annotations/{file}": TURNED[file]})
    (example,) = find_examples(folder, ["gear"])["gear"]
    mask = example.read_mask(SPOT.shape)
    assert example.defect == "scratch" and mask[30, 30] and mask[66, 66] and not mask[48, 22]


def test_an_overlay_is_no_example(tmp_path):
    red = np.where(SPOT[..., None], np.uint8([255, 0, 0]), grainy("dent/a.png"))
    files = {"paint/a.png": red, "paint/a_mask.png": SPOT, "dent/a_mask.png": SPOT, "dent/a_overlay.bmp": red}
    assert described(scene(tmp_path, "dent/a.png", files), ["gear"]) == {
        "gear": [("dent/a.png", "dent"), ("paint/a.png", "paint")]
    }


def test_categories_and_types_may_have_any_name(tmp_path):
    photos = ["Normal/label/a", "nut/burr/lot 1/a", "nut/crack/a"]
    files = {f"{name}_mask.png": SPOT for name in photos} | {
        f"{name}.jpg": SPOT * np.uint8(99) for name in photos
    }
    assert described(scene(tmp_path, "", files), ["normal", "nut", "bolt"]) == {
        "normal": [("Normal/label/a.jpg", "label")],
        "nut": [("nut/burr/lot 1/a.jpg", "burr"), ("nut/crack/a.jpg", "crack")],
    }


@pytest.mark.parametrize(
    ("words", "files", "categories", "message"),
    [
        ("", {"a.txt": ""}, "gear", "has no photos"),
        ("dent/a.png", {"dent/a.json": labelme("a.png")}, "gear", r"shows no defect on .*a\.png"),
        ("dent/a.png dent/a_mask.png:empty", {}, "gear", r"a_mask\.png marks nothing"),
        ("dent/a.png", {"dent/a_mask.png": SPOT[:50]}, "gear", "96 x 50 pixels"),
        ("dent/a.png", {"dent/a.json": labelme("a.png", "x", imageWidth=48)}, "gear", "drawn on 48 x 96"),
        ("dent/a.png", {"dent/a.json": labelme("a.png", ("x", "polygon", []))}, "gear", "broken region"),
        ("dent/a.png", {"dent/a.json": "{"}, "gear", "damaged"),
        ("dent/a.png dent/a_mask.png:mask", {"dent/b.heic": ""}, "gear", r"Convert or remove .*b\.heic"),
        ("good/a.png good/a_mask.png:mask", {}, "gear", "among good photos, but has a label"),
        ("gaer/dent/a.png gaer/dent/a_mask.png:mask", {}, "gear", "'gaer'. Did you mean 'gear'"),
        ("dent/a.png dent/a_mask.png:mask", {}, "gear nut", "Unknown category 'dent'"),
        ("test/dent/a.png test/dent/a_mask.png:mask", {}, "gear", "Test photos must stay out"),
    ],
)
def test_bad_examples_are_named(tmp_path, words, files, categories, message):
    with pytest.raises(MirageError, match=message):
        find_examples(scene(tmp_path, words, files), categories.split())


def test_photos_need_neither_an_outline_nor_a_type_and_good_ones_are_false_alarms(tmp_path):
    found = find_examples(
        scene(tmp_path, "a.png dent/b.png dent/c.png dent/c_mask.png:mask good/d.png"), ["gear"]
    )
    assert [(it.defect, bool(it.marks)) for it in found["gear"]] == [
        ("defect", False),
        ("dent", False),
        ("dent", True),
        ("good", False),
    ]
