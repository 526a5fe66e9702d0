import io
import json
import zipfile

import pytest
from support.picture_files import coco, labelme, scene

from mirage_ds.sources.discover import UnclearSource, find_photos

BOX = {"bbox": [20, 30, 40, 20]}
YOLO = "0 0.417 0.417 0.417 0.208\n"
VOC = """<annotation><filename>2.jpg</filename><object><name>dent</name>
<bndbox><xmin>20</xmin><ymin>30</ymin><xmax>60</xmax><ymax>50</ymax></bndbox></object></annotation>"""
CVAT = """<annotations><version>1.1</version><image id="0" name="1.jpg"/>
<image id="1" name="2.jpg"><box label="dent" xtl="20" ytl="30" xbr="60" ybr="50"/></image></annotations>"""


def zipped(name, text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, text)
    return buffer.getvalue()


def names(source):
    return [photo.path.name for photos in find_photos(source).categories.values() for photo in photos]


@pytest.fixture
def two(tmp_path):
    return lambda files: scene(tmp_path / "set", "images/1.jpg images/2.jpg:bad", files)


MARKING = [
    ("images/2.json", labelme("renamed.jpg", "scratch")),
    ("images/2.jpg.json", labelme("2.jpg", flags={"good": False, "stain": True})),
    ("images/json/2.json", labelme("..\\2.jpg", "划痕")),
    ("annotations/other.json", labelme("../images/2.jpg", "scratch")),
    ("images/2.txt", YOLO),
    ("images/2.TXT", "\ufeff1 0.1 0.1 0.5 0.1 0.5 0.5\r\n"),
    ("labels/2.txt", YOLO),
    ("Annotations/2.xml", VOC),
    ("images/2.xml", VOC.encode("utf-16")),
    ("annotations.xml", CVAT),
    ("annotations/instances_default.json", coco(["1.jpg", "2.jpg"], ("2.jpg", BOX))),
    ("result.json", coco(["C:\\x\\images\\1.jpg", "C:\\x\\images\\2.jpg"], ("C:\\x\\images\\2.jpg", BOX))),
    ("images/_annotations.coco.json", coco(["1.jpg", "2.jpg"], ("2.jpg", {}))),
    ("labels.csv", "file,label\nimages/1.jpg,good\nimages/2.jpg,stain\n"),
    (
        "images/Prüfung.csv",
        "\ufeffWoche 3\n\nBild;Ergebnis;Prüfer\r\n1.JPG;i.O.;Anna\r\n2.JPG;Fleck;Ben\r\n;;\r\n",
    ),
    ("images/a.csv", "id,has_defect\n1,0\n2,1\n"),
    ("images/a.tsv", "is_good\tname\nTRUE\t1.jpg\nFALSE\t2.jpg\n"),
    ("images/a.csv", "image,defect type\n1.jpg,\n2.jpg,Grat\n"),
    ("images/_classes.csv", "filename, good, stain\n1.jpg, 1, 0\n2.jpg, 0, 1\n"),
    ("train.csv", "ImageId,ClassId,EncodedPixels\n2.jpg,3,100 5\n"),
    ("images/_annotations.csv", "filename,width,class,xmin,ymin\n2.jpg,96,burr,1,2\n"),
    ("a.json", {"1.jpg": "ok", "2.jpg": "stain"}),
    (
        "metadata.jsonl",
        '{"file_name": "images/1.jpg", "ok": true}\n{"file_name": "images/2.jpg", "ok": false}',
    ),
    ("images/list.txt", "1.jpg OK\n2.jpg NG\n"),
    ("images/rejects.txt", "2.jpg\n"),
    ("images/good.txt", "1.jpg\n"),
    ("ImageSets/Main/val.txt", "2\n"),
    ("ImageSets/Main/scratch_train.txt", "1 -1\n2  1\n"),
    ("ImageSets/Main/ok_default.txt", "1  1\n2 -1\n"),
    ("ImageSets/Main/missing_screw_default.txt", "1 -1\n2  1\n"),
    ("Etiketten/2.txt", YOLO),
    ("a.yaml", "clean: [1.jpg]\nscratch: [2.jpg]\n"),
    ("split.csv", "file,split\n1.jpg,train\n2.jpg,test\n"),
]


@pytest.mark.parametrize(("file", "content"), MARKING, ids=[file for file, _ in MARKING])
@pytest.mark.parametrize("below", ["", "images"])
def test_a_marked_photo_is_left_out_wherever_the_label_lies(two, file, content, below):
    assert names(two({file: content}) / below) == ["1.jpg"]


@pytest.mark.parametrize(
    "files",
    [
        {"labels/1.txt": "", "labels/2.txt": "\n"},
        {"images/1.json": labelme("1.jpg", "OK"), "images/2.json": labelme("2.jpg", "__ignore__")},
        {"labels/1.txt": YOLO, "labels/2.txt": YOLO, "data.yaml": "names: [good, dent]"},
        {"images/log.csv": "file,time,exposure,camera\n1.jpg,2024-05-01T10:00,4.5,top\n2.jpg,10:01,4,left\n"},
        {"images/log.csv": "Datei;Größe\n1.jpg;45\n2.jpg;46\n".encode("cp1252")},
        {f"images/{n}.json": {"exposure": 4.5, "gain": n} for n in (1, 2)},
        {"images/1.xmp": "<x/>", "images/notes.txt": "Taken under the ring light.", "images/a.json": "{"},
        {"sums.txt": f"{'a1' * 16}  1.jpg\n{'b2' * 16}  2.jpg\n", "train.txt": "images/1.jpg\n"},
        {"images/classes.txt": "dent\n", "stock.csv": "row,item\n7,nut\n8,bolt\n"},
        {"found/heatmaps/.mirage": "", "found/predictions.csv": "file,defective\n1.jpg,1\n2.jpg,0\n"},
        {"images/gone.json": labelme("gone.jpg", "dent")},
    ],
)
def test_clean_labels_and_other_files_ask_no_question(two, files):
    assert names(two(files)) == ["1.jpg", "2.jpg"]


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("via.json", {"2.jpg123": {"filename": "2.jpg", "regions": [{}]}}, "its format"),
        ("export.json", [{"image": "/data/upload/1/8f2a-2.jpg", "annotations": []}], "its format"),
        ("ann/2.jpg.json", {"objects": [{"classTitle": "x"}]}, "its format"),
        ("images/2.txt", "Kratzer am Rand", "its format"),
        ("labels/2.txt", "dent 20 30 60 50", "its format"),
        ("images/2.xml", "<annotation><rect/></annotation>", "its format"),
        ("images/2_mask.gif", b"GIF89a", "Convert it to PNG"),
        ("images/2.anno", "Fleck 3", "its format"),
        ("a.csv", "Bild,x,y,b,h\n2.jpg,1,2,3,4\n", "without saying what for"),
        ("a.csv", "image,état\n1,bon\n2,rayé\n", "which of its values mean good"),
        ("images/2.npy", b"\x93NUMPY", "its format"),
        ("metadata.jsonl", '{"file_name": "images/2.jpg", "label": 1}\n', "which of its values mean good"),
        ("a.json", {"1.jpg": "bon", "2.jpg": "rayé"}, "which of its values mean good"),
        ("a.csv", "file,status,Befund\n1.jpg,OK,\n2.jpg,OK,Fleck\n", "'befund' does not say"),
        ("images/notes.txt", "Somebody dropped 2.jpg on the floor.", "without saying what for"),
        ("a.csv", "file,bin\n1.jpg,left\n2.jpg,right\n", "'bin' does not say"),
        ("images/Nacharbeit.txt", "2.jpg\n", "without saying what for"),
        ("Prüfung.xlsx", zipped("xl/sharedStrings.xml", "<t>1.jpg</t><t>2.jpg</t><t>NG</t>"), "its format"),
        ("task.zip", zipped("annotations.xml", CVAT), "its format"),
        ("images/2.json", json.dumps(labelme("2.jpg", "dent"))[:40], "damaged"),
        ("a.csv", "file,label\n1.jpg,0\n2.jpg,1\n", "which of its values mean good"),
        ("a.csv", "fichier,état\n1.jpg,bon\n2.jpg,rayé\n", "which of its values mean good"),
        ("a.txt", "1.jpg 0\n2.jpg 1\n", "which of its values mean good"),
        ("a.csv", "file,crack,stain\n1.jpg,0,0\n2.jpg,0,1\n", "'stain' does not say"),
        ("a.csv", "file,label\n1.jpg,good\n2.jpg,bad\n".encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda it: it if isinstance(it, str) and len(it) < 20 else "",
)
def test_labels_that_cannot_be_understood_stop_the_build(two, file, content, cause):
    source = two({file: content})
    with pytest.raises(UnclearSource, match=f"{file} may say.*{cause}") as stop:
        find_photos(source)
    assert stop.value.source.why("images/2.jpg") == f"not known to be good ({file})"
    (source / "images").rename(source / "good")
    assert names(source)


@pytest.mark.parametrize("texts", [("0", "1"), ("sauber", "Fleck")])
def test_files_that_say_something_else_for_each_photo_stop_the_build(two, texts):
    with pytest.raises(UnclearSource, match="its format"):
        find_photos(two(dict(zip(["images/1.txt", "images/2.txt"], texts, strict=True))))


def test_a_photo_that_a_complete_list_lacks_is_not_vouched_for(two):
    source = find_photos(two({"coco.json": coco(["1.jpg"])}))
    assert source.reasons == {"images/2.jpg": "without a label, where others have one"}
    with pytest.raises(UnclearSource, match="without a label"):
        find_photos(two({"coco.json": coco(["renamed.jpg"], ("renamed.jpg", BOX))}))


def test_names_that_repeat_go_to_the_right_folder(tmp_path):
    files = {
        "annotations/instances_train2017.json": coco(["1.jpg", "2.jpg"], ("2.jpg", BOX)),
        "annotations/instances_val2017.json": coco(["1.jpg"], ("1.jpg", BOX)),
    }
    scene(tmp_path / "a", "train2017/1.jpg train2017/2.jpg val2017/1.jpg", files)
    assert names(tmp_path / "a") == names(tmp_path / "a/train2017") == ["1.jpg"]
    rows = "path,label\ngear/1.jpg,ok\nbolt/1.jpg,burr\nbolt/2.jpg,ok\ngone/2.jpg,burr\n"
    scene(tmp_path / "b", "gear/1.jpg bolt/1.jpg bolt/2.jpg", {"labels.csv": rows})
    assert names(tmp_path / "b") == ["2.jpg", "1.jpg"]
    assert names(tmp_path / "b/bolt") == ["2.jpg"]


def test_a_table_may_give_the_folder_in_a_column_or_lie_far_above(tmp_path):
    scene(
        tmp_path / "a", "lot1/1.jpg lot2/1.jpg", {"a.csv": "lot,file,result\nlot1,1.jpg,ok\nlot2,1.jpg,ng\n"}
    )
    assert list(find_photos(tmp_path / "a").categories) == ["lot1"]
    scene(tmp_path / "b", "x/y/1.jpg x/y/2.jpg", {"a.csv": "x/y/1.jpg,ok\nx/y/2.jpg,ng\n"})
    assert names(tmp_path / "b/x/y") == ["1.jpg"]


def test_labels_of_other_photos_beside_source_are_ignored(tmp_path):
    rows = "file,label\n" + "".join(f"{n}.jpg,bad\n" for n in range(9))
    scene(tmp_path, "gear/1.jpg", {"labels.csv": rows, "annotations.json": "{", "1.txt": "Buy milk"})
    assert names(tmp_path / "gear") == ["1.jpg"]


def test_a_label_outweighs_a_good_folder_and_the_build_can_say_why(tmp_path):
    files = {"good/2.json": labelme("2.jpg", "dent"), "good/3.HEIC": "", "4.gif": ""}
    source = find_photos(scene(tmp_path, "good/1.jpg good/2.jpg test/1.jpg", files))
    assert source.why("good/2.jpg") == "marked by a mask or a label file (good/2.json)"
    assert (source.why("good/1.jpg"), source.why("test/1.jpg")) == (None, "in a test split")
    assert (source.left_out, source.skipped) == (("good/2.jpg",), ("4.gif", "good/3.HEIC"))
    assert "good/2.jpg" in source.notes[0] and "4.gif, good/3.HEIC" in source.notes[-1]
