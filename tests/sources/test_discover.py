import os
import shutil
import sys
import uuid
from pathlib import Path

import pytest
from support.picture_files import tree

from mirage_ds.errors import MirageError
from mirage_ds.sources.discover import find_photos
from mirage_ds.sources.names import Kind, kind_of
from mirage_ds.sources.public_sets import MVTEC, VISA
from mirage_ds.sources.real_defects import find_test_photos

BOTTLE = (
    "bottle/train/good/000.png bottle/test/good/000.png "
    "bottle/test/leak/000.png bottle/ground_truth/leak/000_mask.png"
)
SPLIT = """object,split,label,image,mask
candle,train,normal,candle/Data/Images/Normal/1.JPG,
candle,test,normal,candle/Data/Images/Normal/2.JPG,
candle,test,anomaly,candle/Data/Images/Anomaly/1.JPG,candle/Data/Masks/Anomaly/1.png
pcb1,train,normal,pcb1/Data/Images/Normal/1.JPG,
"""
linux_names = pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")


@pytest.fixture
def parts(tmp_path):
    return tmp_path / ".hidden" / "parts"


@pytest.fixture
def visa(parts):
    tree(parts / "candle/Data", "Images/Normal/1.JPG Images/Normal/2.JPG Images/Anomaly/1.JPG")
    tree(parts, "candle/Data/Masks/Anomaly/1.png split_csv/1cls.csv")
    (parts / "split_csv/1cls.csv").write_text(SPLIT, encoding="utf-8")
    return parts


def found(source, **options):
    categories = find_photos(source, **options).categories
    assert all(photo.path.is_relative_to(source) for photos in categories.values() for photo in photos)
    return {name: " ".join(photo.file for photo in photos) for name, photos in categories.items()}


# The photos expected in each category, then the files that must not be used.
LAYOUTS = [
    ({"parts": "B.JPG a.png c.TiFf d.webp"}, "notes.txt Thumbs.db ._a.png __MACOSX/a.png @eaDir/a.png/s.jpg"),
    ({"parts": "a.png"}, ".ipynb_checkpoints/a-checkpoint.png bad/a.png test/a.png"),
    ({"bolt": "bolt/a.png", "gear": "gear/a.png gear/monday/a.png"}, "gear/NG/a.png empty/notes.txt"),
    ({"all": "all/a.png", "歯車[1]": "歯車[1]/写真(1).png", "test_tube": "test_tube/a.png"}, ""),
    ({"2024-05-01": "2024-05-01/a.png", "parts": "a.png"}, ""),
    ({"parts": "good/a.png"}, "bad/a.png ng/a.png test/a.png test/good/a.png"),
    ({"parts": "OK/a.png"}, "burr/a.png unsorted.png all/a.png"),
    ({"parts": "normal/a.png"}, "abnormal/a.png"),
    ({"parts": "good_1/a.png good_2/a.png"}, "not_good/a.png"),
    ({"bolt": "bolt/normal/a.png", "gear": "gear/ok/a.png"}, "gear/burr/a.png bolt/anomaly/a.png"),
    ({"bolt": "good/bolt/a.png", "gear": "good/gear/a.png"}, "bad/bolt/a.png"),
    ({"bolt": "train/bolt/a.png", "gear": "train/gear/good/a.png"}, "test/gear/good/a.png"),
    ({"bolt": "images/bolt/a.png", "gear": "images/gear/a.png"}, ""),
    ({"gear_ok": "gear_ok/a.png"}, "gear_ng/a.png gear_burr/a.png"),
    ({"parts": "good/train/a.png"}, "good/test/a.png burr/train/a.png"),
    ({"parts": "train/a.png"}, "val/a.png test/a.png"),
    ({"parts": "train/good/a.png train/good/monday/a.png"}, "train/burr/a.png test/good/a.png"),
    ({"parts": "train/good/a.png"}, "test_public/good/a.png validation/good/a.png later/good/a.png"),
    ({"01": "01/train/ok/a.bmp"}, "01/test/ok/a.bmp 01/test/ko/a.bmp overview.png"),
    ({"normal": "normal/train/good/a.png", "all": "all/train/good/a.png"}, "normal/test/good/a.png"),
    ({"normal": "normal/good/a.png", "gear": "gear/good/a.png"}, "normal/burr/a.png"),
    ({"train": "train/train/good/a.png", "car": "car/train/good/a.png"}, ""),
    ({"gear": "anomaly_detection/1cls/gear/train/good/a.png"}, "anomaly_detection/1cls/gear/test/bad/a.png"),
    ({"parts": "ok_1.png"}, "ng_1.png"),
    ({"parts": "b.png"}, "a.png a_mask.png"),
    ({"parts": "good/scratch_test_rig.png"}, ""),
    ({"parts": "a.png"}, "ds/mirage.json ds/p.png old/work/.mirage old/work/pictures/p.png"),
]


@pytest.mark.parametrize(("expected", "others"), LAYOUTS)
def test_layouts(parts, expected, others):
    assert found(tree(parts, " ".join([*expected.values(), others]))) == expected


@pytest.mark.parametrize(
    ("files", "source", "message"),
    [
        ("a.png", "gone", "does not exist"),
        ("a.png", "a.png", "is a file"),
        ("a.heic", "", "No defect-free training photos.*PNG, JPEG"),
        ("bad/a.png", "", "Left out as possible defects: bad"),
        ("good/notes.txt burr/a.png", "", "Left out as possible defects: burr"),
        ("images/a.png masks/a.png", "", "possible defects: images"),
        ("images/train/a.png labels/train/b.txt", "", "possible defects: images"),
        ("train/a.png train/_annotations.coco.json", "", "coco.json may say which photos show defects"),
        ("a.png gear/a.png", "", "the photos in gear are set apart.*folder named good"),
        ("a.png a_scratched.png", "", r"show defects: .*a_scratched\.png"),
        ("good/a.png bad/a.png", "bad", "holds defects"),
        (BOTTLE, "bottle/test", "test data"),
        (BOTTLE, "bottle/test/leak", "test data"),
        ("mirage.json preview.png", "", "mirage-ds made"),
        ("a/gear/train/good/a.png b/gear/train/good/a.png", "", "a/gear and .*b/gear"),
    ],
)
def test_refusals(parts, files, source, message):
    with pytest.raises(MirageError, match=message):
        find_photos(tree(parts, files) / source)


def test_what_was_left_out_is_listed(parts):
    tree(parts, "normal/a.png gear/a.png gear/b.png loose.png test/a.png")
    assert find_photos(parts).left_out == ("gear", "loose.png")


@pytest.mark.parametrize("name", ["good", "normal", "all", "test", "my parts [v2]"])
def test_a_plain_source_is_named_after_itself_wherever_it_is(parts, name, monkeypatch):
    tree(parts / name, "a.png")
    shutil.move(parts / name, parts.parent / name)
    assert found(parts.parent / name) == {name: "a.png"}
    monkeypatch.chdir(parts.parent / name)
    assert list(find_photos(Path()).categories) == [name]


@pytest.mark.parametrize("below", ["", "bottle", "bottle/train", "bottle/train/good"])
def test_every_level_of_mvtec_gives_the_category_and_its_terms(parts, below):
    source = find_photos(tree(parts, BOTTLE) / below)
    assert [photo.path for photo in source.categories["bottle"]] == [parts / "bottle/train/good/000.png"]
    assert (source.terms, source.left_out) == ({"bottle": MVTEC}, ())


def test_terms_need_more_than_the_layout_or_a_name(parts):
    own = BOTTLE.replace("bottle", "gear") + " " + BOTTLE.replace("bottle", "screw").replace("000", "IMG_1")
    tree(parts, f"{own} tile/000.png {BOTTLE.replace('bottle', 'pcb1')} renamed/train/good/a.png")
    (parts / "renamed/readme.txt").write_text("Copyright 2019 MVTec Software GmbH", encoding="utf-8")
    (parts / "gear/readme.txt").write_text("Laid out like MVTec AD.", encoding="utf-8")
    assert find_photos(parts).terms == {"pcb1": VISA, "renamed": MVTEC}


@pytest.mark.parametrize("below", ["..", "", "candle", "candle/Data/Images/Normal"])
def test_the_visa_split_decides(visa, below):
    source = find_photos(visa / below)
    assert {name: [photo.path for photo in photos] for name, photos in source.categories.items()} == {
        "candle": [visa / "candle/Data/Images/Normal/1.JPG"]
    }
    assert source.terms == {"candle": VISA}


def test_visa_without_a_usable_split_is_refused(visa):
    split = visa / "split_csv/1cls.csv"
    split.write_text(SPLIT.replace("pcb1/Data", "../Data"), encoding="utf-8")
    with pytest.raises(MirageError, match=r"line 5.*not a path inside"):
        find_photos(visa)
    split.unlink()
    with pytest.raises(MirageError, match=r"1cls\.csv"):
        find_photos(visa)


def test_the_real_visa_split(parts, real_data):
    rows = (real_data / "visa_1cls.csv").read_text(encoding="utf-8").splitlines()
    tree(parts, [cell for row in rows if row.startswith("cashew") for cell in row.split(",")[3:] if cell])
    shutil.copy(real_data / "visa_1cls.csv", tree(parts, "split_csv/1cls.csv") / "split_csv/1cls.csv")
    train = {photo.path for photo in find_photos(parts).categories["cashew"]}
    test = {photo.path for photo in find_test_photos(parts)["cashew"]}
    assert (len(train), len(test), train & test) == (450, 150, set())


def test_the_output_folder_inside_the_source_is_skipped(parts):
    tree(parts, "a.png out/preview.png replies/a.png")
    assert found(parts, skip=[parts / "out", parts / "out/../replies"]) == {"parts": "a.png"}


def test_links_are_followed_but_never_named_or_looped(parts, tmp_path):
    tree(tmp_path, "store/gear/a.png store/b.png .hidden/secret.png")
    tree(parts, "bolt/good/a.png bolt/bad/a.png")
    links = {
        "gear": tmp_path / "store/gear",
        "bolt/good/b.png": tmp_path / "store/b.png",
        "bolt/good/more": parts / "bolt/bad",
        "bolt/good/up": parts.parent,
        "latest": parts / "bolt",
        "self": parts / "self",
    }
    for name, target in links.items():
        (parts / name).symlink_to(target)
    assert found(parts) == {"bolt": "bolt/good/a.png bolt/good/b.png", "gear": "gear/a.png"}


@linux_names
def test_names_that_differ_only_by_case(parts):
    assert found(tree(parts, "gear/a.png gear/A.png")) == {"gear": "gear/A.png gear/a.png"}
    with pytest.raises(MirageError, match=r"Gear and .*gear .*only by case"):
        find_photos(tree(parts, "Gear/a.png"))


@linux_names
def test_names_are_valid_and_composed_unicode(parts):
    tree(parts, [os.fsdecode(b"t\xfcr/\xe4.png"), "cafe\u0301/a.png"])
    assert found(parts) == {"t%FCr": "t%FCr/%E4.png", "caf\xe9": "cafe\u0301/a.png"}


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (Kind.GOOD, ["Good", "OK images", "defect-free", "no_defects", "NonDefective", "train_good", "良品"]),
        (Kind.DEFECT, ["NG", "n.i.O.", "not OK", "NoGood", "gear_bad_2", "Scratched parts", "不良品"]),
        (Kind.HELD_OUT, ["Test", "test_set", "val2", "gear_test", "test_good"]),
        (Kind.OTHER, ["ring", "badge", "test tube", "face mask", "2024", str(uuid.UUID(int=0x1BAD2))]),
    ],
)
def test_what_names_say(kind, names):
    assert {name: kind_of(name) for name in names} == dict.fromkeys(names, kind)


def described(root):
    return {
        category: [(it.defect, it.path.name, it.mask and it.mask.name) for it in photos]
        for category, photos in find_test_photos(root).items()
    }


def test_test_photos_pair_with_masks_by_name(parts):
    tree(parts / "bottle", "test/leak/10.png test/leak/9.jpg test/good/1.png train/good/1.png")
    tree(parts / "bottle/ground_truth/leak", "9.png 10_mask.png 0_mask.png")
    expected = [("good", "1.png", None), ("leak", "10.png", "10_mask.png"), ("leak", "9.jpg", "9.png")]
    assert described(parts) == described(parts / "bottle") == {"bottle": expected}
    with pytest.raises(MirageError, match=r"no photo has their names: .*0_mask\.png"):
        find_test_photos(tree(parts, "bottle/test/leak/11.png"))
    (parts / "bottle/ground_truth/leak/0_mask.png").unlink()
    with pytest.raises(MirageError, match=r"No mask .*leak/11\.png"):
        find_test_photos(parts)


def test_visa_gives_the_same_test_photos_downloaded_or_converted(visa, tmp_path):
    tree(tmp_path / "converted/1cls/candle", "test/good/2.JPG test/bad/1.JPG ground_truth/bad/1.png")
    expected = {"candle": [("bad", "1.JPG", "1.png"), ("good", "2.JPG", None)]}
    assert described(visa) == described(visa / "candle") == described(tmp_path / "converted") == expected
    (visa / "candle/Data/Masks/Anomaly/1.png").unlink()
    with pytest.raises(MirageError, match=r"No mask for .*1\.JPG"):
        find_test_photos(visa)


def test_a_folder_without_test_photos_is_an_error(parts):
    with pytest.raises(MirageError, match="No test photos"):
        find_test_photos(tree(parts, "train/good/a.png"))
