"""`mirage-ds mask` and `mirage-ds bench masks`, with the fusion alone so that no model is downloaded."""

import json
import time

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image
from sklearn.metrics import average_precision_score, roc_auc_score
from support.mask_scenes import cat, disc, gravel, marked
from support.paper_models import tiny_grounding_dino, tiny_yolo

from mirage_ds.align.drift import simulate_editor
from mirage_ds.bench import masks_speed
from mirage_ds.cli import main
from mirage_ds.evaluation.metrics import ranking_scores
from mirage_ds.masks import learned
from mirage_ds.masks.backbones import yolo
from mirage_ds.masks.threshold import histogram, iou
from mirage_ds.processes import pool, worker
from mirage_ds.sources.images import encode_png, read_mask

SPOT = disc((96, 96), 40, 60, 10)
ROWS = [
    "dent,good.png,dent.png,spot.png",
    "other,good.png,other.png,spot.png",
    "same,good.png,same.png,none.png",
]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(learned, "default_branches", lambda device: ())
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    pictures = {
        "good": cat(96),
        "dent": simulate_editor(marked(cat(96), SPOT, 80), rng),
        "same": simulate_editor(cat(96), rng),
        "other": gravel(96),
        "spot": SPOT,
        "none": SPOT & False,
    }
    (tmp_path / "in").mkdir()
    for name, picture in pictures.items():
        (tmp_path / "in" / f"{name}.png").write_bytes(encode_png(picture))


@pytest.fixture
def run(tmp_path):
    def run(command, rows=ROWS):
        (tmp_path / "in" / "pairs.csv").write_text(
            "\n".join(["id,source,edited,mask", *rows]), encoding="utf-8"
        )
        return CliRunner().invoke(main, command.split(), catch_exceptions=False)

    return run


MASK = "mask --pairs in/pairs.csv --out out"


def test_masks_are_written_and_failures_are_listed_and_lose_their_old_mask(run, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "other.png").write_bytes(b"old")
    (out / "lost.png").write_bytes(b"old")
    result = run(MASK, ["lost,good.png,nowhere.png,", *ROWS])
    assert result.exit_code == 0
    assert sorted(path.name for path in out.iterdir()) == ["dent.png", "same.png"]
    assert "No mask for other: cannot be aligned" in result.stderr
    assert "No mask for lost" in result.stderr
    assert "1 changed, 1 unchanged, 2 not masked" in result.stdout
    with Image.open(out / "dent.png") as image:
        assert (image.mode, np.unique(image).tolist()) == ("L", [0, 255])
    assert iou(read_mask(out / "dent.png"), SPOT) > 0.75
    assert not read_mask(out / "same.png").any()


def test_no_mask_at_all_is_a_failure(run):
    assert run(MASK, ROWS[1:2]).exit_code == 1


def test_a_lower_threshold_gives_a_larger_mask(run, tmp_path):
    areas = []
    for threshold in (0.1, 0.9):
        run(f"{MASK} --threshold {threshold}", ROWS[:1])
        areas.append(read_mask(tmp_path / "out" / "dent.png").sum())
    assert areas[0] > areas[1] > 0


@pytest.mark.parametrize(
    ("options", "row", "message"),
    [
        ("", "../up,good.png,dent.png,", "file name"),
        ("", "DENT,good.png,dent.png,", "repeats"),
        ("--threshold 50", "", "--threshold"),
        ("--threshold nan", "", "--threshold"),
        ("--masker dino", "", "Did you mean 'dinov2'"),
        ("--out in", "", "would overwrite"),
    ],
)
def test_bad_input_is_refused_before_any_work(run, tmp_path, options, row, message):
    result = run(f"{MASK} {options}", [*ROWS, row])
    assert result.exit_code == 1
    assert message in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_batch_that_does_not_fit_is_halved_and_keeps_rows_and_masks_together(run, tmp_path, monkeypatch):
    sizes, heatmaps, claim = [], learned.LearnedMasker.heatmaps, worker.Worker._claim

    def cramped(self, pairs):
        sizes.append(len(pairs))
        if len(pairs) > most:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return heatmaps(self, pairs)

    monkeypatch.setattr(learned.LearnedMasker, "heatmaps", cramped)
    monkeypatch.setattr(pool, "cores", lambda: 8)
    monkeypatch.setattr(worker.Worker, "_claim", lambda self: time.sleep(0.2) or claim(self))
    rows, most = [f"{n}{row}" for n in range(4) for row in ROWS], 1
    assert "4 changed, 4 unchanged, 4 not masked" in run(MASK, rows).stdout and max(sizes) > 1
    assert [read_mask(file).any() for file in sorted((tmp_path / "out").iterdir())] == [True, False] * 4
    most = 0
    assert "too little memory for one sample" in run(MASK, rows).stderr


def test_the_device_is_printed_and_one_that_is_not_there_is_refused(run):
    assert "Models run on cpu" in run(f"{MASK} --device CPU").stderr
    assert "this machine has only" in run(f"{MASK} --device cuda:99").stderr


def test_the_benchmark_counts_an_unaligned_pair_as_a_miss(run):
    plain, ours = json.loads(run("bench masks in/pairs.csv --masker dinov2 --json").stdout)["scores"]
    assert plain["masker"] == "pixel difference"
    assert [ours[key] for key in ("defects", "missed", "unaligned", "unchanged_empty")] == [2, 1, 1, 1]
    assert plain["iou"] < ours["iou"] < 0.5


def test_the_benchmark_gives_no_score_that_is_not_defined(run):
    assert (
        "| - | - | - | 0 of 0 | 1 of 1 |" in run("bench masks in/pairs.csv --masker dinov2", ROWS[2:]).stdout
    )


def test_the_benchmark_scores_a_folder_of_masks_and_a_missing_one_is_wrong(run, tmp_path):
    (tmp_path / "theirs").mkdir()
    assert "has no mask of any pair" in run("bench masks in/pairs.csv --masks theirs").stderr
    (tmp_path / "theirs" / "dent.png").write_bytes(encode_png(SPOT))
    _, theirs = json.loads(run("bench masks in/pairs.csv --masks theirs --json").stdout)["scores"]
    assert [theirs[key] for key in ("masker", "iou", "missed", "unchanged_empty")] == ["theirs", 0.5, 1, 0]


def test_the_benchmark_needs_true_masks(run):
    assert "dent has no true mask" in run("bench masks in/pairs.csv", ["dent,good.png,dent.png,"]).stderr


def test_the_speed_table_times_seeded_networks_and_does_not_score_them(run, monkeypatch):
    monkeypatch.setattr(masks_speed, "seeded_networks", lambda: (tiny_grounding_dino(), tiny_yolo()))
    monkeypatch.setattr(masks_speed, "SIDE", 128)
    monkeypatch.setattr(masks_speed, "EDGES", (128, 224))
    monkeypatch.setattr(yolo, "SIDE", 128)
    quality, speed = run("bench masks in/pairs.csv --masker dinov2 --speed", ROWS[:1]).stdout.split("\n\n")
    assert "YOLO" not in quality
    assert [line.split(" | ")[0][2:] for line in speed.splitlines()[2:]] == [
        masks_speed.AUTHORS,
        masks_speed.TRUNCATED,
        learned.LearnedMasker.name,
    ]


def test_auroc_and_ap_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.random((40, 40)) < 0.1
    heatmap = (0.3 * truth + 0.7 * rng.random(truth.shape)).round(2).astype(np.float32)
    expected = [score(truth.ravel(), heatmap.ravel()) for score in (roc_auc_score, average_precision_score)]
    assert ranking_scores(*histogram(heatmap, truth)[:, ::-1]) == pytest.approx(expected)
