"""Whatever happens to a model's folder, no part passes by accident."""

import errno
import hashlib
import json
import zipfile
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from support.detectors import part, spotted, table, write_product
from support.products import surface

import mirage_ds
from mirage_ds.detector import folder, making, model_file
from mirage_ds.detector.folder import open_listing, read_index
from mirage_ds.detector.model import Model
from mirage_ds.detector.session import open_session

BROKEN = spotted(part(100), 100)[0]


@pytest.fixture
def quick_fit(model, monkeypatch):
    """Training gives the fixture's model again, under the new job's name."""
    fitted = Model.open(open_listing(model).files("disc"), "")

    def fit(job, *_):
        marks = making.inherited((row.source_id for row in job.rows if row.good), job.earlier)
        changes = {"key": job.key, "product": marks, "file": f"{job.category}.onnx"}
        tensors = fitted.tensors | {"seed": np.array(job.options["seed"])}
        report = fitted.report.model_copy(update=changes)
        return replace(fitted, category=job.category, report=report, tensors=tensors), []

    monkeypatch.setattr(making, "fit", fit)


@pytest.fixture
def format_1(tmp_path):
    """Written by 0.2.0, on small seeded weights. Never make it again."""
    with zipfile.ZipFile(Path(__file__).parents[1] / "stored/model-1.zip") as archive:
        archive.extractall(tmp_path / "old")
    return tmp_path / "old"


def overwrite(file, where, filler=b"\xff"):
    content = bytearray(file.read_bytes())
    start = int(where * (len(content) - 4096))
    content[start : start + 4096] = filler * 4096
    file.write_bytes(content)


@pytest.mark.parametrize("where", [0, 0.3, 0.9, 1])
def test_a_damaged_file_is_refused_everywhere(copy, where, cli, hub):
    overwrite(copy / "disc.onnx", where)
    for place in (copy, copy / "disc.onnx"):
        with pytest.raises(mirage_ds.MirageError, match="is damaged"):
            mirage_ds.Detector.load(place)
    assert "is damaged" in cli("push", copy, "--repo", "discs").stderr and not hub.repos


@pytest.mark.parametrize("pattern", ["*.onnx", "*.safetensors"])
def test_a_damaged_model_is_trained_again(dataset, copy, quick_fit, pattern, cli):
    overwrite(next(copy.glob(pattern)), 0.5)
    assert "already" not in cli("train", dataset, "--out", copy).stderr
    assert open_listing(copy).intact("disc") and not (copy / "previous").exists()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *product(["variation.level", "scale.level"], [np.nan, np.inf, -np.inf]),
        ("likeness.limit", np.nan),
        ("logit.bias", np.nan),
    ],
)
def test_a_score_that_is_no_number_is_defective_inside_the_graph(model, name, value):
    graph = onnx.load(model / "disc.onnx")
    weights = next(each for each in graph.graph.initializer if each.name.endswith(name))
    broken = np.full(weights.dims, value, np.float32)
    weights.CopyFrom(onnx.numpy_helper.from_array(broken, weights.name))
    score, defective, *_ = open_session(graph.SerializeToString()).run(None, {"photo": part(100)})
    assert defective and score == np.inf


@pytest.mark.parametrize("step", range(10))
def test_the_disk_may_fill_at_any_step_of_a_retraining(dataset, copy, quick_fit, monkeypatch, step):
    rename, left = Path.replace, [step]

    def filling(self, target):
        left[0] -= 1
        if left[0] < 0:
            raise OSError(errno.ENOSPC, "No space left on device")
        return rename(self, target)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "replace", filling)
        mirage_ds.train(dataset, copy, seed=1)
    assert mirage_ds.Detector.load(copy).predict(BROKEN).defective and open_listing(copy).intact("disc")
    report = mirage_ds.train(dataset, copy, seed=1)["disc"]
    assert read_index(copy).categories["disc"] == report and report.options["seed"] == 1
    assert {file.name for file in copy.glob("disc.*")} == set(report.files)
    assert open_listing(copy / "previous").files("disc").report.options["seed"] == 0


def test_restore_exchanges_the_last_two_trainings(dataset, copy, quick_fit, cli):
    assert "no previous model" in cli("restore", copy).stderr
    digests = [mirage_ds.Detector.load(copy).sha256, mirage_ds.train(dataset, copy, seed=1)["disc"].sha256]
    for digest in digests:
        assert cli("restore", copy).exit_code == 0
        assert hashlib.sha256((copy / "disc.onnx").read_bytes()).hexdigest() == digest
        assert digest in (copy / "README.md").read_text(encoding="utf-8")


def test_another_product_takes_a_models_place_only_when_asked(copy, quick_fit, cli, hub):
    assert cli("push", copy, "--repo", "line").exit_code == 0
    write_product(Path("same"), [part(seed) for seed in range(50, 60)], samples=0)
    assert cli("train", "same", "--out", copy).exit_code == 0
    assert cli("push", copy, "--repo", "line").exit_code == 0
    write_product(Path("other"), [surface(contrast=25, seed=seed) for seed in range(10)], samples=0)
    before = (copy / "disc.onnx").read_bytes()
    assert "add --replace" in cli("train", "other", "--out", copy).stderr
    assert (copy / "disc.onnx").read_bytes() == before
    assert cli("train", "other", "--out", copy, "--replace").exit_code == 0
    assert "another product" in cli("push", copy, "--repo", "line").stderr
    assert cli("push", copy, "--repo", "line", "--replace").exit_code == 0
    assert len([name for name in hub.repos["mirage/line"].files if name.endswith(".safetensors")]) == 1


def test_a_removed_category_and_the_names_of_suspects_stay_on_the_machine(quick_fit, cli, hub):
    for name in ("cap", "nut"):
        Path("photos", name).mkdir(parents=True)
        for seed in range(20):
            Image.fromarray(part(seed)).save(f"photos/{name}/{seed}.png")
    mirage_ds.build("photos", out="data", count=2, category=["cap", "nut"])
    cli("train", "data", "--out", "model")
    index = json.loads(Path("model/detector.json").read_bytes())
    index["categories"]["cap"]["suspects"] = ["customer-x.png"]
    Path("model/detector.json").write_text(json.dumps(index))
    assert cli("push", "model", "--repo", "line").exit_code == 0
    cli("remove", "data", "--category", "nut")
    assert "nut was removed" in cli("train", "data", "--out", "model").stderr
    cli("threshold", "model", "--value", 3)
    assert cli("push", "model", "--repo", "line").exit_code == 0
    files = hub.repos["mirage/line"].files
    assert not any("nut" in name or b"customer-x" in content for name, content in files.items())
    assert b"nut" not in files["README.md"] + files["detector.json"]
    assert read_index(Path("model")).categories["cap"].suspects == ("customer-x.png",)
    assert (
        cli("restore", "model").exit_code == 0 and cli("remove", "model", "--category", "cap").exit_code == 0
    )
    assert mirage_ds.Detector.load("model").category == "nut"


def test_a_file_of_another_category_is_not_used(copy):
    files = open_listing(copy).files("disc")
    graph, stamp = model_file.unpack(files.contents["disc.onnx"], "")
    (copy / "disc.onnx").write_bytes(model_file.pack(graph, stamp.model_copy(update={"category": "nut"})))
    with pytest.raises(mirage_ds.MirageError, match="holds the model of nut"):
        mirage_ds.Detector.load(copy)


def test_a_model_of_format_1_gives_the_scores_that_it_gave(format_1, cli):
    before = table(format_1 / "found")
    (format_1 / "photos/spot.png").rename(format_1 / "photos/renamed.png")
    assert cli("predict", format_1 / "model", format_1 / "photos", "--out", format_1 / "found").exit_code == 0
    after = table(format_1 / "found")
    after["spot.png"] = after.pop("renamed.png")
    for name, row in before.items():
        assert float(after[name]["score"]) == pytest.approx(float(row["score"]), abs=0.1)
        assert (after[name]["defective"], after[name]["note"]) == (row["defective"], row["note"])
    assert not list(format_1.glob("found/*/spot.*"))
    assert "format 1" in cli("threshold", format_1 / "model", "--value", 1).stderr


def test_a_model_of_format_1_is_pushed_succeeded_and_restored(format_1, quick_fit, cli, hub):
    model, content = format_1 / "model", (format_1 / "model/disc.onnx").read_bytes()
    assert cli("push", model, "--repo", "line").exit_code == 0
    assert b"3.png" not in b"".join(hub.repos["mirage/line"].files.values())
    write_product(Path("data"), [part(seed, size=(64, 64)) for seed in range(20)], samples=0)
    assert cli("train", "data", "--out", model).exit_code == 0
    assert cli("push", model, "--repo", "line").exit_code == 0
    assert (
        folder.restore(model, None)[1].suspects == ("3.png",)
        and (model / "disc.onnx").read_bytes() == content
    )


def test_a_damaged_model_of_format_1_passes_nothing(format_1, cli, hub):
    graph = onnx.load(file := format_1 / "model/disc.onnx")
    weights = max(graph.graph.node, key=lambda node: node.ByteSize()).attribute[0].g.initializer
    first = next(each for each in weights if len(each.dims) == 4)
    first.raw_data = b"\xff" * len(first.raw_data)
    onnx.save(graph, file)
    assert cli("predict", file, format_1 / "photos", "--out", "found").exit_code == 1
    assert {row["defective"] for row in table(Path("found")).values()} == {"true"}
    assert "is damaged" in cli("push", file.parent, "--repo", "line").stderr
