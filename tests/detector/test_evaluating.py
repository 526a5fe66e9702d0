"""`evaluate`: its figures, its page in a browser, and what it leaves out."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import average_precision_score, roc_auc_score
from support.detectors import part, spotted, table
from support.pages import MARKUP, chromium, visiting

import mirage_ds
from mirage_ds.detector.setting import set_threshold

ODD = "<b>dent&"


def save(file, picture, **options):
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(file, **options)


@pytest.fixture
def real(tmp_path):
    """One defect shows nothing, and one good part has a spot."""
    root = tmp_path / "real"
    for seed in range(100, 106):
        save(root / "good" / f"{seed}.png", part(seed) if seed > 100 else spotted(part(seed), 0)[0])
        photo, mask = spotted(part(seed + 10), seed, 6 if seed % 2 else 14)
        save(root / "spot" / f"{seed}.png", photo if seed > 100 else part(110))
        save(root / "spot" / f"{seed}_mask.png", mask)
    return root


def test_its_figures_are_those_of_predict_scored_by_scikit_learn(model, real, out, cli):
    output = cli("evaluate", model, "--real", real, "--out", out).output
    (result,) = json.loads((out / "results.json").read_bytes())["results"]
    cli("predict", model, real, "--out", "found")
    rows = {name: row for name, row in table(Path("found")).items() if "mask" not in name}
    bad, flagged = np.array(
        [(name.startswith("spot"), row["defective"] == "true") for name, row in rows.items()]
    ).T
    heat = [np.array(Image.open(Path("found", row["heatmap"])))[::2, ::2] for row in rows.values()]
    masks = [real / name.replace(".png", "_mask.png") for name in rows]
    truth = [np.array(Image.open(it))[::2, ::2] if it.exists() else heat[0] < 0 for it in masks]
    assert result["image_auroc"] == pytest.approx(
        roc_auc_score(bad, [float(it["score"]) for it in rows.values()])
    )
    assert result["pixel_ap"] == pytest.approx(average_precision_score(np.ravel(truth), np.ravel(heat)))
    assert (result["product"], result["good"], result["false_alarms"]) == ("disc", 6, flagged[~bad].sum())
    assert (
        0.5 < result["caught"] == pytest.approx(flagged[bad].mean()) and f"{result['missed']} of 6" in output
    )
    assert {name: each["defective"] for name, each in result["by_size"].items()} == {
        "under 8 px": 3,
        "8 to 31 px": 3,
    }


def test_masks_are_optional_and_photos_that_it_knows_or_cannot_read_are_named(model, real):
    for mask in real.glob("spot/*_mask.png"):
        mask.unlink()
    save(real / "good/same.png", part(3))
    save(real / "good/saved again.jpg", part(4), quality=90)
    (real / "good/cut.png").write_bytes((real / "good/same.png").read_bytes()[:300])
    (result,) = mirage_ds.evaluate(model, real)
    assert (result.good, result.defective, result.pixel_ap, list(result.by_size)) == (6, 6, None, ["no mask"])
    assert result.trained_on == ("good/same.png", "good/saved again.jpg") and list(result.unreadable) == [
        "good/cut.png"
    ]


def test_the_users_files_stay_and_a_report_among_the_photos_is_no_label(model, real, out, cli):
    out.mkdir()
    (out / "report.html").write_text("Mine.")
    assert "in the way" in cli("evaluate", model, "--real", real, "--out", out).stderr
    for _ in range(2):
        assert cli("evaluate", model, "--real", real, "--out", real / "report").exit_code == 0
    assert (
        "Unknown category" in cli("evaluate", model, "--real", real, "--out", "x", "--category", "nut").stderr
    )


def test_the_card_has_the_result_until_the_threshold_changes(copy, dataset, real):
    (result,) = mirage_ds.evaluate(copy, real, card=True)
    mirage_ds.train(dataset, copy)
    assert f"| Defects missed | {result.missed} of 6 |" in (copy / "README.md").read_text(encoding="utf-8")
    set_threshold(copy, real=real)
    assert "No figure here was measured" in (copy / "README.md").read_text(encoding="utf-8")
    assert "do not test it" in mirage_ds.evaluate(copy, real)[0].notes[0]


def test_the_page_compares_models_and_its_command_sets_the_dragged_threshold(model, copy, real, out, cli):
    (real / "spot").rename(real / ODD)
    lax = copy.rename(copy.with_name(f"it's {MARKUP.replace('/', '')}"))
    set_threshold(lax, value=500)
    output = cli("evaluate", model, lax, "--real", real, "--out", out).output
    first, second = json.loads((out / "results.json").read_bytes())["results"]
    assert f"misses {6 - first['missed']} that {model} catches" in " ".join(output.split())
    with chromium() as browser, visiting(browser, (out / "report.html").as_uri()) as page:
        assert page.locator(".dispute").count() == 6 - first["missed"] + first["false_alarms"]
        assert page.locator(".misses img").count() == first["missed"] + second["missed"]
        assert page.locator(".alarms img").count() == first["false_alarms"] > 0
        assert ODD in page.locator(".pair").first.inner_text() and not page.locator("img[src=x]").count()
        chart = page.locator(".chart").last
        chart.scroll_into_view_if_needed()
        assert chart.locator("output").first.inner_text().startswith("6 of 6")
        box = chart.locator("svg").bounding_box()
        page.mouse.move(box["x"] + box["width"] * 0.9, box["y"] + 100)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] * 0.3, box["y"] + 100)
        page.mouse.up()
        promised = [int(text.split()[0]) for text in chart.locator("output").all_inner_texts()]
        command = shlex.split(chart.locator("code").inner_text())
    assert cli(*command[1:]).exit_code == 0
    (result,) = mirage_ds.evaluate(lax, real)
    assert [result.missed, result.false_alarms] == promised and result.missed < 6
