"""What the review page says of a sample is what the next push or paid build does with it."""

import numpy as np
import pytest
from support.builds import decoded, photo, rows, save_photos
from support.detectors import part
from support.pages import OWN_PAGE, cards, decide, draw_region, serving, undo, upload, visiting

from mirage_ds import build, load
from mirage_ds.review.review_app import review_app
from mirage_ds.review.reviews import Reviews
from mirage_ds.sources.images import encode_png
from mirage_ds.store.lock import locked
from mirage_ds.store.workspace import Workspace


def opened(out):
    return review_app(Reviews(out)).test_client()


def kept(client):
    return {name for name, card in cards(client).items() if not card["reason"]}


def correct(client, name, mask):
    return decide(client, name, **upload(client, name, encode_png(mask)).json)


def mask_in(row):
    return decoded(row["mask"]) > 0


@pytest.mark.parametrize("full_frame", [False, True])
def test_decisions_outlast_a_push_and_a_paid_build(paid, server, out, hub, cli, full_frame):
    paid(full_frame=full_frame)
    before = rows(out)
    *others, largest = sorted(before, key=lambda name: before[name]["mask_area"])
    paid(full_frame=full_frame, max_area=before[largest]["mask_area"] * 0.999)
    client, bought = opened(out), len(server.log)
    assert cards(client)[largest]["reason"] == "too_large"
    dropped, accepted, grown, *_ = others
    masks = {grown: np.ones_like(mask_in(before[grown])), largest: mask_in(before[largest])}
    masks[largest][: np.nonzero(masks[largest])[0].min() + 3] = False
    for name, mask in masks.items():
        correct(client, name, mask)
    decide(client, dropped, verdict="reject")
    decide(client, accepted, verdict="accept")
    promised = kept(client)
    previews = {name: decoded({"bytes": client.get(f"/previews/{name}").data}) for name in masks}
    assert {grown, largest} <= promised and dropped not in promised

    assert cli("push", out, "--repo", "mirage/caps").exit_code == 0 and len(server.log) == bought
    assert set(load("mirage/caps")["id"]) == promised == kept(client)
    paid(full_frame=full_frame, threshold=0.2, max_area=0.9)
    after = rows(out)
    assert after.keys() == kept(client) >= promised and dropped not in after
    assert len(server.log) == bought + len(after) - len(promised) <= bought + 1
    assert [name for name, row in after.items() if row["reviewed"]] == [accepted]
    for name, mask in (masks | {accepted: mask_in(before[accepted])}).items():
        assert np.array_equal(mask_in(after[name]), mask)
    assert all(np.array_equal(decoded(after[name]["image"]), previews[name]) for name in masks)


def test_a_correction_can_be_taken_back_after_a_build(paid, out):
    paid(count=2)
    before, client = rows(out), opened(out)
    cleared, undone = before
    decide(client, undone, verdict="accept")
    steps = {name: correct(client, name, np.ones_like(mask_in(row))) for name, row in before.items()}
    paid(count=2)
    assert {row["masker"] for row in rows(out).values()} == {"user-corrected"}
    undo(client, steps[undone])
    decide(client, cleared, verdict=None, mask=None)
    assert [client.get(f"/api/samples/{name}").json["withdrawn"] for name in before] == [True, False]
    assert "was cleared" in decide(client, cleared, verdict="accept").json["error"]
    paid(count=2)
    assert rows(out) == before | {undone: before[undone] | {"reviewed": True}}


def test_a_drawn_region_moves_the_unreviewed_samples_of_its_type(photos, out, catalogue):
    catalogue.write_text('[[cap]]\nname = "stain"\ndescription = "A stain."', "utf-8")
    build(photos, out=out, count=4, defects=catalogue)
    before, client, region = rows(out), opened(out), np.zeros((64, 64), bool)
    region[:, 36:] = True
    accepted = next(name for name, row in before.items() if mask_in(row)[:, :30].any())
    decide(client, accepted, verdict="accept")
    draw_region(client, accepted, region)
    build(out=out)
    outside = [name for name, row in rows(out).items() if (mask_in(row) & ~region).any()]
    assert outside == [accepted] and len(rows(out)) >= 4


def test_a_real_example_with_a_corrected_mask_is_shown_and_published_whole(photos, out, tmp_path):
    folder, mask = save_photos(tmp_path / "real" / "pit", [20]), np.zeros((64, 64), bool)
    mask[20:30, 20:30] = True
    (folder / "20_mask.png").write_bytes(encode_png(mask))
    build(photos, out=out, count=1, examples=folder.parent)
    client, [name] = opened(out), [name for name, row in rows(out).items() if row["real"]]
    correct(client, name, np.roll(mask, 3, 0))
    preview = decoded({"bytes": client.get(f"/previews/{name}").data})
    build(out=out)
    assert np.array_equal(mask_in(rows(out)[name]), np.roll(mask, 3, 0))
    assert np.array_equal(preview, photo(20)) and np.array_equal(decoded(rows(out)[name]["image"]), preview)


def test_a_removed_defect_type_is_not_bought_again(paid, server, out):
    paid(count=4)
    client, removal = opened(out), {"category": "cap", "defect_type": "rim chip"}
    with locked(out):
        assert "is writing" in client.post("/api/removals", json=removal, headers=OWN_PAGE).json["error"]
    assert client.post("/api/removals", json=removal, headers=OWN_PAGE).status_code == 200
    assert kept(client) == rows(out).keys() and len(rows(out)) == 2 and len(server.log) == 4
    paid(count=4)
    assert {card["defect_type"] for card in cards(client).values()} == {"dark spot"}


def of_type(out, name):
    return {key: row for key, row in rows(out).items() if row["defect_type"] == name}


def test_a_type_whose_samples_are_all_rejected_gets_new_ones(paid, out):
    paid(count=10)
    client, rejected = opened(out), of_type(out, "rim chip")
    for name in rejected:
        decide(client, name, verdict="reject")
    paid(count=10)
    assert len(of_type(out, "rim chip")) == 5 and rejected.keys().isdisjoint(rows(out))


@pytest.fixture
def painted(photos, out, catalogue):
    entries = (f'[[cap]]\nname = "{name}"\ndescription = "A {name}."\n' for name in ("stain", "scratch"))
    catalogue.write_text("".join(entries), "utf-8")
    build(photos, out=out, count=10, defects=catalogue)
    return opened(out)


@pytest.mark.parametrize("verdicts", [("accept", None), ("reject",)])
def test_a_region_is_painted_whatever_was_decided_before(painted, out, verdicts):
    stains, region = of_type(out, "stain"), np.zeros((64, 64), bool)
    region[:, 36:] = True
    for verdict in verdicts:
        for name in stains:
            decide(painted, name, verdict=verdict)
    draw_region(painted, min(stains), region)
    build(out=out)
    assert [(mask_in(row) & ~region).any() for row in of_type(out, "stain").values()] == [False] * 5


def test_a_type_comes_back_when_a_region_without_room_is_erased(painted, out):
    workspace, speck = Workspace(out), np.zeros((64, 64), bool)
    speck[0, 0] = True
    workspace.save_region("cap", "stain", workspace.outcomes()[0].source, speck)
    build(out=out)
    assert not of_type(out, "stain")
    workspace.save_region("cap", "stain", "", None)
    build(out=out)
    assert len(of_type(out, "stain")) == 5


def test_the_page_asks_before_it_saves_a_region_on_the_background(browser, out, tmp_path):
    from support.reviewing import confirm, expect, says

    (tmp_path / "disc").mkdir()
    for seed in range(4):
        (tmp_path / f"disc/{seed}.png").write_bytes(
            encode_png(np.pad(part(seed), [(40,), (40,), (0,)], "edge"))
        )
    build(tmp_path / "disc", out=out, count=2)
    with serving(review_app(Reviews(out))) as url, visiting(browser, url) as page:
        page.click("#region")
        expect(page.locator("#tools")).to_be_visible()
        box = page.locator("#canvas").bounding_box()
        page.click(
            "#canvas",
            position={
                "x": box["width"] / 2,
                "y": box["height"] / 2 - min(box["width"], box["height"]) * 0.45,
            },
        )
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.click("#save")
        says(page, "beside the product")
        assert not Workspace(out).regions("disc")
        page.wait_for_timeout(600)
        assert "beside the product" in confirm(page, "#save")
        says(page, "is saved")
    assert Workspace(out).regions("disc")
