"""The review page's viewer and brush, used in headless Chromium with a mouse and with fingers."""

import numpy as np
import pytest
from support.pages import (
    PHONE,
    rectangle,
    swipe,
    visiting,
)
from support.reviewing import dab, expect, on_canvas, pick, press, red, says, shows, toggle

from mirage_ds.store.workspace import Decision


def test_the_views_show_their_pictures(page):
    inside, outside = (25, 14), (70, 40)
    assert (red(page, *inside), red(page, *outside)) == (40, 200)
    toggle(page, "Space", "#flip")
    assert red(page, *inside) == 200
    toggle(page, "Space", "#flip", "false")
    toggle(page, "w", "#whole")
    assert red(page, *outside) == 190
    page.locator("#split").fill("0.5")
    assert (red(page, *inside), red(page, *outside)) == (200, 190)
    page.locator("#split").fill("0")
    press(page, "Escape")
    toggle(page, "h", "#heatmap")
    assert red(page, *inside) > 150 > red(page, *outside)
    toggle(page, "Space", "#flip")
    toggle(page, "ArrowRight", "#flip", "false")


def test_the_brush_adds_and_erases_where_it_points(page, work):
    dab(page)
    expect(page.locator("#mask-hint")).to_be_visible()
    toggle(page, "e", "#eraser")
    page.click("#canvas", position=on_canvas(page, 70, 40))
    press(page, "Enter")
    says(page, "Nothing changed")
    assert not work.decisions()
    dab(page, (70, 40), (5, 50))
    press(page, "u")
    toggle(page, "e", "#eraser")
    page.click("#canvas", position=on_canvas(page, 25, 14))
    press(page, "ArrowRight")
    says(page, "Save or cancel first.")
    added, untouched, erased = (70, 40), (5, 50), (25, 14)
    assert [red(page, *point) for point in (added, untouched, erased)] == [190, 200, 200]
    press(page, "Enter")
    says(page, "The build keeps this sample.")
    assert [red(page, *point) for point in (added, untouched, erased)] == [190, 200, 200]
    changed = work.mask(work.decisions()["narrow"].mask) ^ rectangle()
    assert changed[40, 70] and changed[14, 25]
    assert not (changed & ~rectangle(67, 37, 7, 7) & ~rectangle(22, 11, 7, 7)).any()
    press(page, "u")
    says(page, "Undid")
    assert work.decisions() == {"narrow": Decision()}


def test_an_attempt_without_a_mask_is_restored_by_drawing_one(page, work):
    pick(page, "blocked")
    expect(page.locator("#correct")).to_be_disabled()
    pick(page, "unchanged")
    press(page, "a")
    says(page, "Draw one with the brush")
    press(page, "b", "Enter")
    says(page, "Nothing changed")
    dab(page)
    assert red(page, 25, 14) == 40
    canvas = page.locator("#canvas")
    canvas.drag_to(canvas, source_position=on_canvas(page, 20, 14), target_position=on_canvas(page, 60, 14))
    press(page, "Enter", "a")
    shows(page, "painted")
    decision = work.decisions()["unchanged"]
    assert decision.verdict == "accept" and np.all(work.mask(decision.mask)[14, 20:61])


def test_a_region_is_drawn_for_a_defect_type_erased_and_brought_back(page, work):
    dab(page, (70, 40), key="g")
    press(page, "Enter")
    says(page, "The region of crack is saved.")
    region = work.regions("tile")["crack"]
    assert work.mask(region.mask)[40, 70] and not (work.mask(region.mask) & ~rectangle(67, 37, 7, 7)).any()
    pick(page, "plain")
    dab(page, key="g")
    page.click("#erase-all")
    press(page, "Enter")
    says(page, "The region of crack is removed.")
    assert not work.regions("tile")
    press(page, "u")
    says(page, "Undid")
    assert work.regions("tile") == {"crack": region} and not work.decisions()


def test_on_a_phone_one_finger_paints_and_two_zoom(browser, url, work):
    with visiting(browser, url, PHONE) as page:
        shows(page, "narrow")
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        page.tap("#correct")
        expect(page.locator("#tools")).to_be_visible()
        page.locator("#canvas").scroll_into_view_if_needed()
        box, centre = page.locator("#canvas").bounding_box(), on_canvas(page, 44.5, 29.5)
        x, y = box["x"] + centre["x"], box["y"] + centre["y"]
        swipe(page, [(x - gap, y) for gap in (40, 60, 80)], [(x + gap, y) for gap in (40, 60, 80)])
        swipe(page, [(x + step, y) for step in (0, 80, 160)])
        page.tap("#save")
        says(page, "Mask saved.")
        page.wait_for_timeout(600)
        page.tap("#reject")
        shows(page, "faint")
    columns = np.nonzero(work.mask(work.decision("narrow").mask) ^ rectangle())[1]
    # At twice the scale, 160 of the canvas's 358 points are 20 of the picture's 90 pixels.
    assert (columns.min(), columns.max()) == pytest.approx((44, 65), abs=2)
