"""Zones, least sizes, regions, drift, and the way from a verdict back to the next model."""

import csv
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.builds import accept, correct, decoded, reject, rows
from support.detectors import part, spotted, table
from support.pages import OWN_PAGE, chromium, serving, visiting

import mirage_ds
from mirage_ds.detector.regions import outline
from mirage_ds.detector.threshold import calibrate, drift
from mirage_ds.masks.threshold import iou
from mirage_ds.review.findings import Findings
from mirage_ds.review.findings_app import findings_app
from mirage_ds.review.reviews import Reviews
from mirage_ds.sources.examples import find_examples


def save(folder, photos):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, photo in photos.items():
        Image.fromarray(photo).save(Path(folder, f"{name}.png"))
    return Path(folder)


def stamped(photo):
    return cv2.putText(photo.copy(), "L07", (2, 12), cv2.FONT_HERSHEY_PLAIN, 0.9, (255, 255, 255))


def test_nothing_outside_the_zone_changes_a_score_in_either_file(dataset, detector, out, cli):
    import onnxruntime

    report = mirage_ds.train(dataset, out, zone="product")["disc"]
    zoned, photo = mirage_ds.Detector.load(out), part(100)
    assert 0.3 < report.zone < 0.85 and detector.predict(stamped(photo)).defective
    found = zoned.predict(stamped(photo))
    assert found.score == zoned.predict(photo).score and not found.heatmap[:10, :25].any()
    assert zoned.predict(spotted(stamped(photo), 0)[0]).defective
    cli("export", out, "--format", "portable", "--out", "portable")
    session = onnxruntime.InferenceSession("portable/disc.onnx")
    inputs = (
        report.framing.resized(it).transpose(2, 0, 1)[None].astype("f4") for it in (photo, stamped(photo))
    )
    assert len({float(session.run(["score"], {"photo": each})[0][0]) for each in inputs}) == 1


@pytest.mark.parametrize(
    ("zone", "message"), [(np.zeros((9, 9), bool), "empty"), (np.ones((9, 30), bool), "30 x 9")]
)
def test_a_zone_that_cannot_be_meant_is_refused(dataset, out, zone, message):
    with pytest.raises(mirage_ds.MirageError, match=message):
        mirage_ds.train(dataset, out, zone=save(".", {"zone": zone}) / "zone.png")


def test_regions_are_listed_and_small_ones_need_not_reject(model, detector, out, cli):
    (small, speck), (large, blot) = spotted(part(100), 0, 4), spotted(part(101), 1, 30)
    save("new", {"=small": small, "large": large, "empty": 0 * small + 200})
    cli("predict", model, "new", "--out", out)
    with (out / "regions.csv").open(newline="") as file:
        regions = {row["file"]: row for row in reversed(list(csv.DictReader(file)))}
    assert regions.keys() == {"./=small.png", "large.png"} and regions["./=small.png"]["cause"] == "surface"
    for name, mask in (("./=small.png", speck), ("large.png", blot)):
        x, y, width, height = (int(regions[name][key]) for key in ("x", "y", "width", "height"))
        assert mask[y : y + height, x : x + width].sum() > 0.7 * mask.sum() and width < mask.any(0).sum() + 16
        assert regions[name]["score"] == table(out)[name]["score"]
    least = max(int(regions["large.png"][side]) for side in ("width", "height"))
    assert "under --min-size: 1" in cli("predict", model, "new", "--out", out, "--min-size", least).output
    assert [row["defective"] for row in table(out).values()] == ["false", "true", "true"]
    assert "length in pixels" in cli("predict", model, "new", "--out", out, "--min-size", "nan").stderr


@given(st.integers(0, 999))
def test_every_spot_above_the_threshold_has_a_region_however_strong_the_others(seed):
    heat = cv2.GaussianBlur(np.random.default_rng(seed).random((40, 40), np.float32) ** 30, (0, 0), 1)
    heat *= 0.99 / heat.max()
    marked, pieces = outline(heat)
    count, spots = cv2.connectedComponents((heat >= 0.5 - 0.175 / 2.35).view(np.uint8))
    hot = [n for n in range(1, count) if heat[spots == n].max() >= 0.5]
    assert len(pieces) == len(hot) and sum(area for _, area, _ in pieces) == marked.sum()


def test_drift_is_said_of_shifted_scores_and_not_of_defects():
    rng = np.random.default_rng(0)
    found = calibrate(rng.normal(size=200), 0.05)
    runs = [np.r_[rng.normal(size=count), 9 + rng.random(2 * count)] for count in (5, 20, 80, 2000) * 25]
    assert sum(bool(drift(found, run, found.threshold)) for run in runs) <= 2
    assert all(
        "drifted" in drift(found, rng.normal(shift, size=100), found.threshold) for shift in (1.3, 2, 9)
    )


@pytest.fixture
def found(model, cli):
    photos = {
        "good": part(100),
        "stamp": stamped(part(101)),
        "spot": spotted(part(102), 0)[0],
        "blot": spotted(part(103), 1)[0],
    }
    cli("predict", model, save("line", photos), "--out", "found")
    return Path("found")


def saved(folder="examples"):
    return sorted(
        (it.defect, it.path.name.split("-")[0], bool(it.marks))
        for it in find_examples(Path(folder), ["disc"])["disc"]
    )


def test_a_person_judges_names_and_outlines_on_the_page(found):
    from support.reviewing import expect, press, says, shows

    def pick(name):
        page.click(f".tile:has-text('{name}')")
        shows(page, name)

    with chromium() as browser, serving(findings_app(Findings(found, Path("examples")), "key")) as url:
        with visiting(browser, url) as page:
            assert "with its token" in page.content()
        with visiting(browser, f"{url}?token=key") as page:
            shows(page, "good.png")
            expect(page.locator("#region")).to_be_hidden()
            pick("stamp.png")
            page.click("#reject:has-text('Good')")
            expect(page.locator("#counts")).to_contain_text("1 of 4")
            pick("spot.png")
            page.fill("#type", "../up")
            press(page, "Enter", "a")
            says(page, "cannot name a defect type")
            page.fill("#type", "dark spot")
            press(page, "Enter", "a")
            expect(page.locator("#counts")).to_contain_text("2 of 4")
            pick("good.png")
            press(page, "b")
            expect(page.locator("#tools")).to_be_visible()
            page.click("#canvas")
            press(page, "Enter")
            says(page, "Saved as defective")
            assert saved() == [
                ("dark spot", "good", True),
                ("dark spot", "spot", True),
                ("good", "stamp", False),
            ]
            press(page, "u")
            says(page, "Undid")
            page.reload()
            expect(page.locator("#counts")).to_contain_text("2 of 4")
    mask = np.array(Image.open(next(Path("examples/dark spot").glob("*_mask.png")))) > 0
    spot = spotted(part(102), 0)[1]
    assert mask[spot].mean() > 0.9 and mask.sum() < 5 * spot.sum() and len(saved()) == 2


def test_a_changed_verdict_moves_the_photo_and_a_changed_photo_is_not_shown(found, cli):
    save("line", {"blot": part(7)})
    client = findings_app(Findings(found, Path("examples"))).test_client()
    cards = {card["file"]: card for card in client.get("/api/samples").json["cards"]}
    assert cards.keys() == {"good.png", "stamp.png", "spot.png"}
    seen = [{key: cards["spot.png"][key] for key in ("id", "picture", "mask")}]
    for decision, expected in (
        ({"verdict": "accept"}, ("defect", "spot", True)),
        ({"verdict": "reject"}, ("good", "spot", False)),
    ):
        client.post("/api/decisions", json={"samples": seen, "decision": decision}, headers=OWN_PAGE)
        assert saved() == [expected]
    assert [file.read_bytes() for file in Path("examples").glob("*/*")] == [
        Path("line/spot.png").read_bytes()
    ]
    assert "--into EXAMPLES" in cli("review", found).stderr


@pytest.fixture
def discs():
    return save("disc", {seed: part(seed) for seed in range(20)})


def test_false_alarms_pass_afterwards_and_set_no_threshold(discs, detector, out):
    alarms = {seed: stamped(part(seed)) for seed in (100, 101)} | {102: spotted(part(102), 0, 5)[0]}
    save("examples/good", alarms)
    assert all(detector.predict(photo).defective for photo in alarms.values())
    mirage_ds.build(discs, out=out, count=12, examples="examples")
    assert sum(row["reviewed"] for row in rows(out, "normal").values()) == 3
    report = mirage_ds.train(out, "model")["disc"]
    assert (report.picked, report.suspects) == (3, ()) and report.calibration.photos <= 20
    retrained = mirage_ds.Detector.load("model")
    assert not any(retrained.predict(photo).defective for photo in alarms.values())
    assert retrained.predict(spotted(part(103), 3, 20)[0]).defective
    save("examples/good", {seed: part(seed) for seed in range(20)})
    with pytest.raises(mirage_ds.MirageError, match="folder of its own"):
        mirage_ds.build(discs, out=out)


def test_a_defect_without_an_outline_gets_a_draft_that_says_so_and_that_a_review_overrules(
    discs, out, capsys
):
    photo, truth = spotted(part(100), 0, 16)
    save("examples/spot", {"clear": photo, "nothing": np.clip(part(5).astype(int) + 1, 0, 255).astype("u1")})
    mirage_ds.build(discs, out=out, count=8, examples="examples")
    assert "spot/nothing.png" in capsys.readouterr().err
    before = rows(out)
    (real,) = (row for row in before.values() if row["real"])
    assert real["masker"] == "model-labelled" and iou(decoded(real["mask"]) > 0, truth) > 0.4
    assert "**model-labelled** mask" in (out / "README.md").read_text(encoding="utf-8")
    assert max(Reviews(out).listing()[1], key=lambda each: each[1])[0].sample.id == real["id"]
    accept(out, real["id"])
    correct(out, real["id"])
    mirage_ds.build(out=out)
    assert "drafting" not in capsys.readouterr().err
    grafts = [name for name, row in before.items() if row["donor_id"]]
    assert len(grafts) == 6 and any(rows(out)[name] != before[name] for name in grafts)
    reject(out, real["id"])
    mirage_ds.build(out=out)
    assert len(rows(out)) == 8 and rows(out).keys().isdisjoint(grafts)
    assert json.loads((out / "mirage.json").read_bytes())["categories"]["disc"]["grafts"] == 0
