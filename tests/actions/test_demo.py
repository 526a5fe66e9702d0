import re
from pathlib import Path

import numpy as np
from PIL import Image
from support.detectors import MODELS, shrink

from mirage_ds.actions import demo, demo_detector
from mirage_ds.pipeline import demo as painter


def test_the_demo_runs_the_real_masker_and_ends_with_verdicts(cli, hub_model, monkeypatch, tmp_path):
    for model in MODELS:
        hub_model(model)
    shrink(monkeypatch.setattr)
    monkeypatch.setattr(demo_detector, "SAMPLES", 24)
    output = cli("demo").output
    assert "18 kept" in output and float(re.search(r"mean IoU of (\d\.\d+)", output)[1]) > 0.5
    assert min(Image.open("mirage-demo/contact-sheet.png").size) > 1000
    assert (
        re.search("[678] of 8 caught", output) and Image.open("mirage-demo/washers/verdicts.png").width > 1000
    )
    assert "Missed defects" in Path(output.split("Report: ")[1].strip()).read_text(encoding="utf-8")

    # As after an upgrade that changes the painter's pixels.
    monkeypatch.setattr(painter, "seeded", lambda *_: np.random.default_rng(0))
    assert demo.run_demo(tmp_path / "mirage-demo").mean_iou is None
