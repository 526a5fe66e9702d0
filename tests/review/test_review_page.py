"""The review page, used in headless Chromium as a person would use it."""

import signal
import subprocess
import sys

import pytest
from support.pages import (
    MARKUP,
    attempt,
    click_twice,
    lose_reply,
    serving,
    visiting,
)
from support.reviewing import (
    confirm,
    dab,
    expect,
    order,
    pick,
    press,
    says,
    shows,
    verdicts,
)

import mirage_ds
from mirage_ds.review.review_app import review_app
from mirage_ds.review.reviews import Reviews
from mirage_ds.store.workspace import Decision

DOUBTFUL_FIRST = ["narrow", "faint", "near-miss", "plain", "unchanged", "painted", "blocked"]


def test_quick_keys_judge_in_turn_without_reordering_and_undo_goes_back(page, work):
    assert order(page) == DOUBTFUL_FIRST
    press(page, "a", "r", "a")
    shows(page, "plain")
    assert verdicts(work) == {"narrow": "accept", "faint": "reject", "near-miss": "accept"}
    expect(page.locator(".tile[title=faint] .badge")).to_have_text("✕ rejected")
    assert order(page) == DOUBTFUL_FIRST
    press(page, "u")
    shows(page, "near-miss")
    expect(page.locator("#accept")).to_contain_text("Restore")
    assert work.decisions()["near-miss"] == Decision()
    page.reload()
    shows(page, "near-miss")
    assert order(page) == DOUBTFUL_FIRST[2:] + DOUBTFUL_FIRST[:2]


def test_filters_narrow_the_gallery_and_text_stays_text(page):
    expect(page.locator("#texts")).to_contain_text(MARKUP)
    page.select_option("[name=defect_type]", MARKUP)
    shows(page, "faint")
    expect(page.locator("#title")).to_contain_text(MARKUP)
    assert page.locator("b").count() == 0
    page.select_option("[name=category]", "bottle")
    shows(page, "painted")
    expect(page.locator("#heatmap")).to_be_disabled()
    page.select_option("[name=status]", "clip_c2")
    expect(page.locator("#empty")).to_be_visible()
    page.select_option("[name=category]", "")
    shows(page, "near-miss")
    page.select_option("[name=status]", "")
    page.select_option("[name=score]", "clip_margin")
    page.select_option("[name=order]", "high")
    page.fill("[name=min]", "0")
    press(page, "Enter")
    expect(page.locator(".tile")).to_have_count(2)
    assert order(page) == ["plain", "narrow"]
    pick(page, "narrow")
    page.select_option("[name=defect_type]", "crack")
    shows(page, "plain")
    pick(page, "narrow")
    page.reload()
    expect(page.locator("#position")).to_have_text("2 of 2")
    assert order(page) == ["plain", "narrow"] and page.input_value("[name=defect_type]") == "crack"


def test_typing_in_a_control_never_decides(page, work):
    page.focus("[name=category]")
    press(page, "Tab")
    page.keyboard.type("crack", delay=60)
    expect(page.locator("#position")).to_have_text("1 of 6")
    for control in ("[name=min]", "#split", "#reject-all"):
        page.focus(control)
        page.keyboard.type("ra")
    page.focus("[name=defect_type]")
    press(page, "Enter", "ArrowRight", "r")
    shows(page, "plain")
    assert verdicts(work) == {"near-miss": "reject"} and page.input_value("[name=defect_type]") == "crack"


@pytest.mark.parametrize("gap_ms", [0, 420])
def test_a_double_click_is_one_action(page, work, gap_ms):
    click_twice(page, "#reject", gap_ms)
    shows(page, "faint")
    for button in ("#save", "#cancel"):
        page.wait_for_timeout(600)
        dab(page, (70, 40))
        click_twice(page, button, gap_ms)
        expect(page.locator("#verdicts")).to_be_visible()
    press(page, "ArrowLeft")
    shows(page, "narrow")
    assert verdicts(work) == {"narrow": "reject"} and work.decision("faint").mask


def test_a_filtered_list_is_judged_at_once_and_undone_even_when_it_is_empty(page, work):
    press(page, "a")
    page.select_option("[name=defect_type]", "crack")
    page.select_option("[name=status]", "Kept")
    expect(page.locator("#position")).to_contain_text("of 3")
    page.click("#accept-all")  # The question is dismissed.
    asked = confirm(page, "#reject-all")
    assert "3 samples" in asked and "paid editor" in asked and "your verdict on 1" in asked
    says(page, "Rejected 3 samples.")
    assert verdicts(work) == dict.fromkeys(["narrow", "plain", "painted"], "reject")
    page.select_option("[name=order]", "id")
    expect(page.locator("#empty")).to_be_visible()
    press(page, "a", "u")
    says(page, "Undid the last change to 3 samples.")
    assert verdicts(work) == {"narrow": "accept"}
    page.click("#undo")
    shows(page, "narrow")
    assert not verdicts(work)


def test_a_defect_type_is_removed_after_a_question(browser, photos, out):
    mirage_ds.build(photos, out=out, count=3)
    gone, *others = mirage_ds.load(out)["defect_type"]
    with serving(review_app(Reviews(out))) as url, visiting(browser, url) as page:
        expect(page.locator("#position")).to_have_text("1 of 3")
        expect(page.locator("#remove")).to_be_disabled()
        page.select_option("[name=defect_type]", gone)
        press(page, "r")
        says(page, "To get no more of a defect type, remove it.")
        assert f"Remove {gone} from cap?" in confirm(page, "#remove")
        says(page, f"Removed {gone}.")
        expect(page.locator("#position")).to_have_text("1 of 2")
    assert list(mirage_ds.load(out)["defect_type"]) == others


def test_undo_spares_a_mask_from_another_tab_and_a_lost_reply_can_be_repeated(browser, url, page, work):
    with visiting(browser, url) as other:
        shows(other, "narrow")
        dab(other, (70, 40))
        press(other, "Enter")
        says(other, "Mask saved.")
    saved = work.decision("narrow")
    press(page, "r")
    shows(page, "faint")
    lose_reply(page, "api/undo")
    press(page, "u")
    says(page, "may not be saved")
    press(page, "u")
    shows(page, "narrow")
    assert saved.mask and work.decision("narrow") == saved


def test_a_build_is_offered_and_a_long_list_keeps_few_tiles(page, work):
    model = attempt(work, "x", category="many")
    samples = [model.sample.model_copy(update={"id": f"n{number:05}"}) for number in range(13_500)]
    work.save_outcomes("many", [model.model_copy(update={"sample": sample}) for sample in samples])
    expect(page.locator("#refresh")).to_be_visible()
    assert order(page) == DOUBTFUL_FIRST
    page.click("#refresh")
    expect(page.locator("#position")).to_have_text("1 of 13,507")
    page.locator("#gallery").evaluate("gallery => gallery.scrollTop = gallery.scrollHeight")
    pick(page, "n13499")
    assert page.locator(".tile").count() < 60


@pytest.mark.skipif(sys.platform == "win32", reason="sends Ctrl-C as a signal")
def test_the_review_command_serves_until_ctrl_c(browser, tmp_path, work):
    # A test run in the background inherits an ignored Ctrl-C.
    script = "import signal as s, mirage_ds.cli as c; s.signal(s.SIGINT, s.default_int_handler); c.main()"
    command = [sys.executable, "-c", script, "review", str(tmp_path), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            url = process.stdout.readline().split(" at ")[-1].split()[0]
            assert url.startswith("http://127.0.0.1:")
            with visiting(browser, url) as page:
                shows(page, "narrow")
                press(page, "r")
                shows(page, "faint")
                process.send_signal(signal.SIGINT)
                assert process.wait(20) == 0
                press(page, "r")
                says(page, "may not be saved")
        finally:
            process.kill()
    assert work.decisions() == {"narrow": Decision(verdict="reject")}


def test_every_click_on_undo_is_a_step(page, work):
    press(page, *"aaa")
    expect(page.locator("#counts")).to_contain_text("3 of")
    for _ in range(3):
        page.click("#undo")
        page.wait_for_timeout(300)
    expect(page.locator("#counts")).to_contain_text("0 of")
    assert not verdicts(work)


def test_a_limit_that_is_typed_without_enter_rejects_no_unseen_sample(page, work):
    shown = page.locator("#texts dd").last.inner_text()
    page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    page.locator("input[type=number]").first.press_sequentially("0.99")
    page.click("#reject", force=True)
    page.wait_for_timeout(500)
    assert verdicts(work).keys() <= {shown}
