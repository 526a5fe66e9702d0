"""The study page, used in headless Chromium with a mouse and with a finger."""

import pytest
from support.pages import MARKUP, PHONE, click_twice, lose_reply, make_study, serving, swipe, visiting

from mirage_ds.study.study_app import study_app
from mirage_ds.study.voting import Voting

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def study(tmp_path):
    return make_study(tmp_path / "study.sqlite", {"glass": [MARKUP], "ours": [MARKUP]})


@pytest.fixture
def url(study):
    with serving(study_app(Voting(study, 3))) as url:
        yield url


@pytest.fixture
def page(browser, url):
    with visiting(browser, url) as page:
        ready(page, "Pair 1 of 3")
        yield page


def ready(page, count):
    expect(page.locator("#count")).to_have_text(count)
    expect(page.locator("#next")).to_be_enabled()


def choices(study):
    return [vote.choice for vote in study.votes()]


def test_a_voter_finishes_takes_back_the_last_vote_and_hands_over(page, study):
    expect(page.locator("#category")).to_have_text(MARKUP)
    click_twice(page, "#left", 420)
    ready(page, "Pair 2 of 3")
    pair = page.inner_html("#pair")
    page.reload()
    ready(page, "Pair 2 of 3")
    assert page.inner_html("#pair") == pair
    page.keyboard.press("ArrowDown")
    ready(page, "Pair 3 of 3")
    page.click("#good-picture")
    page.click("#left-picture")
    ready(page, "Done")
    assert choices(study) == ["left", "tie", "left"]
    page.keyboard.press("u")
    ready(page, "Pair 3 of 3")
    page.click("#right-picture")
    page.click("#next")
    ready(page, "Pair 1 of 3")
    expect(page.locator("#undo")).to_be_disabled()
    assert choices(study) == ["left", "tie", "right"]


def test_a_new_person_starts_midway_if_that_is_confirmed(page, study):
    page.click("#left")
    page.click("#next")
    ready(page, "Pair 2 of 3")
    page.once("dialog", lambda dialog: dialog.accept())
    page.click("#next")
    ready(page, "Pair 1 of 3")
    page.click("#tie")
    ready(page, "Pair 2 of 3")
    assert study.report().voters == 2


def test_after_a_lost_reply_the_second_try_is_the_vote(page, study):
    lose_reply(page, "api/votes")
    page.click("#left")
    expect(page.locator("#trouble")).to_contain_text("may not be saved")
    assert choices(study) == ["left"]
    page.click("#right")
    ready(page, "Pair 2 of 3")
    expect(page.locator("#trouble")).to_be_hidden()
    assert choices(study) == ["right"]


@pytest.mark.parametrize(
    ("lost", "said"), [("api/turn", "did not answer"), ("right", "did not load"), ("study.js", "Loading")]
)
def test_a_failed_load_offers_another(page, lost, said):
    page.route(f"**/{lost}", lambda route: route.abort(), times=1)
    page.reload()
    expect(page.locator("#trouble")).to_contain_text(said)
    page.click("text=Reload")
    expect(page.locator("#count")).to_have_text("Pair 1 of 3")


def test_on_a_phone_the_pictures_are_stacked_and_a_tap_zooms_without_voting(browser, url, study):
    with visiting(browser, url, PHONE) as page:
        ready(page, "Pair 1 of 3")
        top, bottom = (page.locator(f"#{side}-picture").bounding_box() for side in ("left", "right"))
        assert top["width"] == bottom["width"] > 330 and top["y"] + top["height"] <= bottom["y"]
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        image = page.locator("#left-picture img")
        page.tap("#left-picture")
        zoomed = image.bounding_box()
        assert zoomed["width"] == pytest.approx(2.5 * top["width"])
        swipe(page, [(x, top["y"] + 100) for x in (200, 250, 300)])
        assert image.bounding_box()["x"] == pytest.approx(zoomed["x"] + 100, abs=5)
        page.tap("#left-picture")
        expect(image).not_to_have_class("close")
        page.tap("text=Bottom")
        ready(page, "Pair 2 of 3")
        assert choices(study) == ["right"]


@pytest.mark.parametrize("height", [664, 844])
def test_on_a_phone_both_pictures_fit_above_the_choices(browser, url, height):
    with visiting(browser, url, PHONE | {"viewport": {"width": 390, "height": height}}) as page:
        ready(page, "Pair 1 of 3")
        page.evaluate("document.getElementById('pair').style.setProperty('--aspect', 1)")
        page.evaluate("scrollTo(0, document.body.scrollHeight)")
        assert page.locator("#left-picture").bounding_box()["y"] >= 0


def test_undo_after_a_lost_reply_takes_back_that_vote(page, study):
    page.click("#right")
    ready(page, "Pair 2 of 3")
    lose_reply(page, "api/votes")
    page.click("#left")
    expect(page.locator("#trouble")).to_contain_text("may not be saved")
    page.click("#undo")
    expect(page.locator("#trouble")).to_be_hidden()
    assert choices(study) == ["right"]
