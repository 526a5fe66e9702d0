import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from support import detectors
from support.datasets import make_dataset
from support.detectors import part, spotted, write_product
from support.products import surface

import mirage_ds
from mirage_ds.dataset.stored import open_dataset
from mirage_ds.detector import choosing, fitting, making, training
from mirage_ds.detector.checks import surface as surface_check
from mirage_ds.detector.checks.surface import Surface, teaching
from mirage_ds.detector.checks.surface.heads import Heads
from mirage_ds.detector.eye import eye_for
from mirage_ds.detector.folder import open_listing, read_index
from mirage_ds.detector.model import Model
from mirage_ds.detector.network import Network
from mirage_ds.detector.rows import list_rows


def test_it_finds_a_new_defect_and_passes_new_good_parts(detector):
    photo, mask = spotted(part(100), 100)
    found = detector.predict(photo)
    assert found.defective and not found.unlike and found.score > detector.threshold
    peak = np.unravel_index(found.heatmap.argmax(), mask.shape)
    assert np.abs(np.argwhere(mask) - peak).max(axis=1).min() <= 2 and found.heatmap[mask].min() > 0.5
    assert 0 < found.heatmap.min() < 0.5 < found.heatmap.max() < 1
    assert sum(detector.predict(part(seed)).defective for seed in range(100, 120)) <= 4


def test_a_photo_without_the_product_is_flagged(detector):
    for photo in (part(100, tone=20), surface(contrast=30), np.zeros((1, 1), np.uint8)):
        found = detector.predict(photo)
        assert found.unlike and found.defective and found.heatmap.shape == photo.shape[:2]


def test_the_report_and_the_card(model):
    report = read_index(model).categories["disc"]
    found = report.calibration
    assert (found.photos + found.set_aside, report.samples) == (20, 12) and found.expected < 0.06
    assert not report.suspects and report.checks == ("defects", "surface", "layout", "amounts", "colour")
    assert report.synthetic["spot"].caught == 12
    card = (model / "README.md").read_text(encoding="utf-8")
    assert card.startswith("---\n") and "| Synthetic defect type" in card and "<b>" not in card
    assert {file.name for file in model.glob("[!.]*")} == {"README.md", "detector.json", *report.files}
    assert "license: cc-by-4.0" in card and report.sha256 in card and "Version of onnxruntime" in card
    fitted = load_file(model / report.fitted)
    assert fitted["checks.surface.bank.positions"].max(axis=0).tolist() == [
        n - 1 for n in report.framing.grid
    ]
    assert fitted["calibration.good"].shape == (20, 1 + len(report.checks))


def test_only_unfinished_categories_are_trained(dataset, copy, cli, monkeypatch):
    monkeypatch.setattr(making, "fit", None)
    assert "already trained" in cli("train", dataset, "--out", copy).stderr
    with pytest.raises(TypeError, match="not callable"):
        mirage_ds.train(dataset, copy, seed=1)


def test_the_file_computes_what_training_scored(model, detector):
    stored = Model.open(open_listing(model).files("disc"), "")
    network = Network.restore({k: torch.tensor(v) for k, v in stored.tensors.items()})
    eye, gaps = eye_for(stored.report.framing, "cpu"), []
    for photo in [part(seed) for seed in range(100, 120)] + [spotted(part(101, size=(300, 280)), 1, 30)[0]]:
        # At the model's size, since int8 turns a difference of one level into noise.
        photo = stored.report.framing.resized(photo)
        details = network(eye.see(photo).on("cpu"), torch.tensor(0))[3].tolist()
        gaps.append(
            np.subtract([*detector.predict(photo).checks.values()], details[: len(stored.report.checks)])
        )
    assert np.abs(np.mean(gaps, axis=0)).max() < 0.1
    # Now and then a last digit makes another patch the nearest, or rounds the other way in int8.
    assert np.median(np.abs(gaps), axis=0).max() < 0.05 and np.quantile(np.abs(gaps), 0.9, axis=0).max() < 0.3


def test_twins_count_once_and_defects_among_the_good_photos_are_left_out(tmp_path, cli):
    photos = [part(seed) for seed in range(14)]
    photos[5:7] = [spotted(photo, 0, 20)[0] for photo in photos[5:7]]
    noise = np.random.default_rng(0).integers(0, 2, photos[0].shape, np.uint8)
    write_product(tmp_path / "data", photos + [photo | noise for photo in photos[:4]], samples=14)
    output = cli("train", "data", "--out", "model").stdout
    assert "4 more are near-duplicates" in output and "needs 19" in output
    report = read_index(tmp_path / "model").categories["disc"]
    assert report.calibration.photos + report.calibration.set_aside == 12
    assert sorted(report.suspects) == ["5.png", "6.png"] and (report.bank_photos, report.samples) == (16, 12)
    assert "disc-suspects.jpg" in output and (tmp_path / "model/disc-suspects.jpg").exists()
    assert report.caveat in output and "If they are good, expect 2" in report.caveat
    assert mirage_ds.Detector.load("model").predict(spotted(part(100), 0, 20)[0]).defective


def test_shots_of_one_part_promise_nothing(tmp_path, cli):
    noise = np.random.default_rng(0).integers(0, 2, (8, *part(0).shape), np.uint8)
    write_product(tmp_path / "data", list(part(0) | noise), samples=0)
    assert "from 1 good photos" in cli("train", "data", "--out", "model").stdout
    assert read_index(tmp_path / "model").categories["disc"].calibration.bound == pytest.approx(0.95)


def test_a_model_that_misses_its_samples_says_so_before_it_is_written(tmp_path, cli, monkeypatch):
    monkeypatch.setattr(detectors, "spotted", lambda photo, *more: (photo, spotted(photo, *more)[1]))
    monkeypatch.setattr(training, "store", lambda *_: sys.exit(3))
    write_product(tmp_path / "data", [part(seed) for seed in range(12)])
    result = cli("train", "data", "--out", "model")
    assert result.exit_code == 3 and "misses most of its own samples" in result.stderr


def test_no_photo_is_scored_by_a_head_that_saw_it(dataset, tmp_path, monkeypatch):
    """Each head adds its own power of two to all heat, so a score shows which of them gave it."""
    lessons, judges, held_out = [], [], Surface.held_out

    def train_head(defective, good, seed, *_):
        head = Heads.untrained(seed)
        head.logit.bias += 3 * 2 ** len(lessons)
        lessons.append({id(maps) for maps in (*defective, *good)})
        return head

    def watched(self, seen, device):
        score, heads, self.heads = held_out(self, seen, device), self.heads, None
        added, self.heads = round(score[0] - held_out(self, seen, device)[0]), heads
        judges.append([id(self._maps[seen]) in each for n, each in enumerate(lessons) if added >> n & 1])
        return score

    monkeypatch.setattr(teaching, "train_head", train_head)
    monkeypatch.setattr(surface_check, "_TOP_POINTS", (8, 8))
    monkeypatch.setattr(Surface, "held_out", watched)
    mirage_ds.train(dataset, tmp_path)
    strained = fitting.STRAINED_TILES
    assert judges == [[False] * 3] * (32 + 20) and sum(map(len, lessons)) == 3 * (32 + 20 + strained)


def test_a_model_that_is_fitted_in_floats_as_on_a_gpu_is_calibrated_for_the_file(dataset):
    stored = open_dataset(dataset)
    job = making.Job(stored, "disc", list_rows(stored, "disc", {}), {"seed": 0})
    choice = choosing.choose(job.rows, 0.05, 0, None)
    files = making.fit(job, choice, "cpu:0")[0].at_rate(0.05, "training").files()
    detector = mirage_ds.Detector(files.contents["disc.onnx"], "")
    assert (
        not eye_for(choice.framing, "cpu:0").is_shipped
        and detector.predict(spotted(part(99), 9)[0]).defective
    )
    assert sum(detector.predict(part(seed)).defective for seed in range(100, 120)) <= 4


def test_photos_beyond_the_bank_only_set_the_threshold(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(choosing, "BANK_PHOTOS", 6)
    monkeypatch.setattr(choosing, "BANK_TILES", 8)
    report = mirage_ds.train(dataset, tmp_path, good_only=True)["disc"]
    scored = report.calibration.photos + report.calibration.set_aside
    assert (report.bank_photos, scored, report.samples) == (6, 20, 0)


def test_a_speck_in_a_long_strip_is_found_through_tiles(tmp_path, monkeypatch):
    monkeypatch.setattr(teaching, "STEPS", 100)
    strips = [surface((48, 1000), seed=seed) for seed in range(7)]
    write_product(tmp_path / "data", strips[:6], samples=9, side=3)
    assert mirage_ds.train(tmp_path / "data", tmp_path / "model")["disc"].tiles > 1
    strips[6][20:23, 900:903] //= 4
    found = mirage_ds.Detector.load(tmp_path / "model").predict(strips[6])
    assert found.defective and any(
        x <= 901 < x + w < 930 for x, _, w, _ in (each.box for each in found.regions)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--false-alarms", "5"], "such as 0.05"),
        (["--false-alarms", "nan"], "such as 0.05"),
        (["--seed", "-1"], "--seed"),
        (["--defect-size", "0"], "--defect-size"),
        (["--category", "dsic"], "Did you mean 'disc'"),
        (["--min-change-score", "0.5"], "passes the filters"),
        (["--device", "abacus"], "--device"),
        (["--out", "notes"], "holds README.md"),
    ],
)
def test_bad_input_is_refused_before_training(dataset, tmp_path, cli, options, message):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/README.md").write_text("Mine.")
    result = cli("train", dataset, "--out", "model", *options)
    assert result.exit_code == 1 and message in result.stderr and not (tmp_path / "model").exists()


def test_a_category_needs_good_photos(tmp_path):
    with pytest.raises(mirage_ds.MirageError, match="1 good photo"):
        mirage_ds.train(write_product(tmp_path / "data", [part(0)]), tmp_path / "model")


def test_a_launcher_spreads_the_categories(tmp_path):
    make_dataset(tmp_path / "data", photos=2, count=0)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node", "2"]
    launcher += ["--standalone", "--local_addr", "127.0.0.1"]
    command = [*launcher, "-m", "mirage_ds", "train", "data", "--out", "model"]
    result = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count(".onnx") == 2 and "already" not in result.stderr
    assert list(json.loads((tmp_path / "model/detector.json").read_bytes())["categories"]) == [
        "bottle",
        "tile",
    ]
    with pytest.raises(mirage_ds.MirageError, match="Choose one with --category"):
        mirage_ds.Detector.load(tmp_path / "model")
