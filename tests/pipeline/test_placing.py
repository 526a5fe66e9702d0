"""Where, how large and how often each defect is, and what lies off the product."""

from collections import Counter

import cv2
import numpy as np
import pytest
from PIL import Image
from support import service_replies
from support.builds import accept, decoded, photo, quicken, rows

from mirage_ds import MirageError, build
from mirage_ds.store.workspace import Workspace

SIDE = 192
TURNS = (0, 70, 150, 230, 300)


def turned(picture, degrees):
    matrix = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), degrees, 1)
    matrix[:, 2] += degrees / 30
    return cv2.warpAffine(picture, matrix, (SIDE, SIDE))


def bolt():
    """Masks of a bolt and of its head."""
    head = np.zeros((SIDE, SIDE), np.uint8)
    head[64:128, 30:72] = 255
    whole = head.copy()
    whole[82:110, 72:160] = 255
    return whole, head


@pytest.fixture
def bolts(tmp_path):
    folder = tmp_path / "cap"
    folder.mkdir()
    for number, degrees in enumerate(TURNS):
        inside = turned(bolt()[0], degrees)[..., None] > 127
        ground = np.random.default_rng(number).normal(40, 1.5, (SIDE, SIDE, 3)).astype(np.uint8)
        Image.fromarray(np.where(inside, photo(number, (SIDE, SIDE)), ground)).save(folder / f"{number}.png")
    return folder


def entry(name, **fields):
    lines = [f'[[cap]]\nname = "{name}"\ndescription = "x"', *(f"{k} = {v!r}" for k, v in fields.items())]
    return "\n".join(lines) + "\n"


def on_head(row):
    head = cv2.dilate(turned(bolt()[1], TURNS[int(row["source_file"][0])]), np.ones((7, 7), np.uint8))
    return head[decoded(row["mask"]) > 0].all()


@pytest.mark.parametrize(
    ("file", "drawn_on", "named"), [("head", 0, {}), ("2_roi", 2, {}), ("head", 3, {"roi_photo": "3.png"})]
)
def test_a_region_that_is_drawn_on_one_photo_follows_the_part(bolts, out, catalogue, file, drawn_on, named):
    Image.fromarray(turned(bolt()[1], TURNS[drawn_on])).save(f"{file}.png")
    catalogue.write_text(entry("stain", roi=f"{file}.png", **named) + entry("hole"), "utf-8")
    build(bolts, out=out, count=20, defects=catalogue)
    stains = [row for row in rows(out).values() if row["defect_type"] == "stain"]
    assert len(stains) == 10 and all(map(on_head, stains)) and len({row["source_id"] for row in stains}) == 5
    assert not all(map(on_head, rows(out).values()))
    assert f"{file}.png" not in (out / "mirage.json").read_text("utf-8")


def test_a_named_part_can_go_missing_only_where_a_region_shows_it(bolts, out, catalogue):
    catalogue.write_text(entry("missing head"), "utf-8")
    with pytest.raises(MirageError, match="cannot paint"):
        build(bolts, out=out, count=2, defects=catalogue)
    Image.fromarray(cv2.dilate(bolt()[1], np.ones((5, 5), np.uint8))).save("head.png")
    catalogue.write_text(entry("missing head", roi="head.png"), "utf-8")
    assert build(bolts, out=out, count=2, defects=catalogue).manifest.samples == 2


def test_a_region_that_was_drawn_on_another_photo_is_an_error(bolts, out, catalogue):
    Image.fromarray(turned(bolt()[1], TURNS[1])).save("head.png")
    catalogue.write_text(entry("stain", roi="head.png"), "utf-8")
    with pytest.raises(MirageError, match=r"beside the product in 0\.png.*roi_photo"):
        build(bolts, out=out, count=2, defects=catalogue)


def test_a_region_from_the_review_page_moves_all_but_the_reviewed_samples(bolts, out, catalogue):
    catalogue.write_text(entry("stain"), "utf-8")
    build(bolts, out=out, count=12, defects=catalogue)
    stray, workspace = next(row for row in rows(out).values() if not on_head(row)), Workspace(out)
    accept(out, stray["id"])
    first = next(each.source for each in workspace.outcomes() if each.sample.source_file == "0.png")
    workspace.save_region("cap", "stain", first, bolt()[1] > 0)
    build(out=out)
    assert [row for row in rows(out).values() if not on_head(row)] == [stray | {"reviewed": True}]
    assert len(rows(out)) >= 12


def test_shares_and_areas_hold_for_each_defect_and_the_unpaintable_are_listed(bolts, out, catalogue, capsys):
    entries = (
        entry("stain", share=3, min_area=0.004, max_area=0.02),
        entry("hole", max_area=0.001),
        entry("wrong label"),
    )
    catalogue.write_text("".join(entries), "utf-8")
    build(bolts, out=out, count=16, defects=catalogue)
    assert Counter(row["defect_type"] for row in rows(out).values()) == {"stain": 12, "hole": 4}
    for row in rows(out).values():
        assert (
            0.004 <= row["mask_area"] <= 0.02 if row["defect_type"] == "stain" else row["mask_area"] <= 0.001
        )
    assert "cannot paint these defects of 'cap': 'wrong label'" in capsys.readouterr().err
    catalogue.write_text("".join(entries).replace("share = 3", "share = 1"), "utf-8")
    build(out=out)
    assert Counter(row["defect_type"] for row in rows(out).values()) == {"stain": 8, "hole": 8}


def test_a_defect_that_finds_no_place_says_why(bolts, out, catalogue):
    catalogue.write_text(entry("stain") + entry("hole", min_area=0.9), "utf-8")
    assert "hole found no place in" in build(bolts, out=out, count=6, defects=catalogue).shortfall


@pytest.mark.parametrize(
    "line", ["share = 0", "share = true", 'max_area = "1%"', "max_area = 5", "min_area = nan"]
)
def test_a_number_that_cannot_be_meant_is_named(bolts, catalogue, line):
    catalogue.write_text(entry("stain") + line, "utf-8")
    with pytest.raises(MirageError, match=f"Defect 1: {line.split()[0]} cannot be"):
        build(bolts, defects=catalogue, dry_run=True)


def test_nothing_is_bought_for_a_photo_that_lacks_the_region(bolts, out, catalogue, server, monkeypatch):
    Image.fromarray(np.full((SIDE, SIDE, 3), 40, np.uint8)).save(bolts / "5.png")
    Image.fromarray(cv2.dilate(bolt()[0], np.ones((25, 25), np.uint8))).save("bolt.png")
    catalogue.write_text(entry("stain", roi="bolt.png", roi_photo="0.png"), "utf-8")
    quicken(monkeypatch.setattr)
    monkeypatch.setattr(
        service_replies,
        "paint_blob",
        lambda old, *_: (cv2.circle(old.copy(), (100, 100), 7, (255, 0, 0), -1), None),
    )
    options = {"editor": "gemini", "defects": catalogue, "clip": "none", "max_cost": 5}
    build(bolts, out=out, count=6, **options)
    empty = [each for each in Workspace(out).outcomes() if each.sample.source_file == "5.png"]
    assert empty and {each.reason for each in empty} == {"no_place"}
    assert server.log and all(seen.picture.std() > 5 for seen in server.log)
    bought = len(server.log)
    build(out=out, max_cost=5)
    assert len(server.log) == bought


def test_an_image_models_edit_beside_the_product_is_rejected(bolts, out, catalogue, server, monkeypatch):
    places = [(8, 8), (96, 96), (96, 96)]

    def paint(picture, *_):
        x, y = places.pop(0)
        return cv2.circle(picture.copy(), (x + 4, y + 4), 7, (255, 0, 0), -1), None

    quicken(monkeypatch.setattr)
    monkeypatch.setattr(service_replies, "paint_blob", paint)
    options = {"editor": "gemini", "defects": catalogue, "clip": "none", "max_cost": 5, "concurrency": 1}
    assert build(bolts, out=out, count=2, **options).manifest.categories["cap"].making.rejects == {
        "off_product": 1
    }


def test_a_build_leaves_pictures_of_its_photos_and_of_its_product(bolts, out):
    build(bolts, out=out, count=1)
    photos, product = (
        np.array(Image.open(out / f"work/sheets/cap-{each}.jpg")) for each in ("photos", "product")
    )
    assert np.count_nonzero(photos.max(axis=2) < 60) > len(TURNS) * 0.6 * 128**2
    assert np.count_nonzero(product[..., 1].astype(int) - product[..., 0] > 80) > len(TURNS) * 200
