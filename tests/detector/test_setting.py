"""The threshold is data."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from support.detectors import part, spotted, table

import mirage_ds
from mirage_ds.detector import making
from mirage_ds.detector.folder import read_index
from mirage_ds.detector.session import open_session


def thresholds(folder):
    """Wherever it can be read."""
    session = open_session((folder / "disc.onnx").read_bytes())
    stamp = json.loads(session.get_modelmeta().custom_metadata_map["mirage_ds"])
    listed = read_index(folder).categories["disc"].calibration.threshold
    return {stamp["threshold"], listed, mirage_ds.Detector.load(folder).threshold}


def test_a_value_changes_the_verdicts_of_the_file_itself(copy, detector, cli):
    before = detector.predict(part(100))
    assert cli("threshold", copy, "--value", -64).exit_code == 0 and thresholds(copy) == {-64}
    session = open_session((copy / "disc.onnx").read_bytes())
    assert [each.name for each in session.get_inputs()] == ["photo"]
    score, defective, _, heatmap = session.run(None, {"photo": part(100)})
    assert score == pytest.approx(before.score) and defective and heatmap.min() > 0.5
    report = read_index(copy).categories["disc"]
    assert report.calibration.expected == 1 and "| -64, as given" in (copy / "README.md").read_text("utf-8")
    cli("threshold", copy, "--value", 1e6)
    assert read_index(copy).categories["disc"].synthetic["spot"].caught == 0
    assert mirage_ds.Detector.load(copy).predict(np.zeros((9, 9), np.uint8)).defective


def test_a_new_rate_does_not_train_and_a_plain_rerun_keeps_what_was_set(dataset, copy, cli, monkeypatch):
    monkeypatch.setattr(making, "fit", None)
    (first,) = thresholds(copy)
    assert mirage_ds.train(dataset, copy, false_alarms=0.3)["disc"].calibration.asked == 0.3
    (lower,) = thresholds(copy)
    assert mirage_ds.train(dataset, copy)["disc"].calibration.threshold == first > lower
    for option, value, expected in (("--false-alarms", 0.3, lower), ("--value", 7, 7)):
        cli("threshold", copy, option, value)
        assert "already trained" in cli("train", dataset, "--out", copy).stderr
        assert thresholds(copy) == {expected}
    assert not (copy / "previous").exists()


def test_real_photos_set_it_between_the_good_and_the_defective(copy, detector, cli):
    photos = {"good": [part(seed) for seed in range(100, 104)], "spot": [spotted(part(104), 0)[0]]}
    for kind, some in photos.items():
        Path("real", kind).mkdir(parents=True)
        for number, photo in enumerate(some):
            Image.fromarray(photo).save(f"real/{kind}/{number}.png")
    output = cli("threshold", copy, "--real", "real").stdout
    assert "0 of 4 good" in output and "1 of 1 defective" in output and "no longer test it" in output
    (threshold,), good = thresholds(copy), max(detector.predict(photo).score for photo in photos["good"])
    assert good < threshold < detector.predict(photos["spot"][0]).score
    assert "only good photos" in cli("threshold", copy, "--real", "real/good").stderr
    assert "1 of 4 good" in cli("threshold", copy, "--real", "real/good", "--false-alarms", 0.4).stdout


def test_a_threshold_for_one_run_changes_no_file(model, out, cli):
    Image.fromarray(part(100)).save("a.png")
    before = thresholds(model)
    assert "threshold -50" in cli("predict", model, "a.png", "--out", out, "--threshold", -50).stdout
    assert table(out)["a.png"]["defective"] == "true" and thresholds(model) == before
    record = json.loads((out / "predictions.json").read_bytes())
    assert (
        record["threshold"] == -50 and record["model_sha256"] == read_index(model).categories["disc"].sha256
    )
    assert record["versions"] == record["calibrated_with"] and set(record["versions"]) == {
        "mirage-ds",
        "onnxruntime",
    }


def test_an_edited_threshold_is_refused(copy, cli):
    index = json.loads((copy / "detector.json").read_bytes())
    index["categories"]["disc"]["calibration"]["threshold"] = 2.5
    (copy / "detector.json").write_text(json.dumps(index))
    with pytest.raises(mirage_ds.MirageError, match=r"with --value 2\.5"):
        mirage_ds.Detector.load(copy)
    cli("threshold", copy, "--value", 2.5)
    assert thresholds(copy) == {2.5}
    graph = onnx.load(copy / "disc.onnx")
    graph.metadata_props[0].value = graph.metadata_props[0].value.replace("2.5", "9.5")
    onnx.save(graph, copy / "disc.onnx")
    with pytest.raises(mirage_ds.MirageError, match="digest"):
        mirage_ds.Detector.load(copy)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Give --false-alarms"),
        (["--value", 1, "--false-alarms", 0.1], "go together"),
        (["--value", "nan"], "finite"),
        (["--false-alarms", 5], "such as 0.05"),
        (["--value", 1, "--category", "dsic"], "Did you mean"),
    ],
)
def test_bad_input_changes_nothing(copy, model, cli, options, message):
    assert message in cli("threshold", copy, *options).stderr and thresholds(copy) == thresholds(model)
