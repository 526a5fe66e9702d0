"""Time anomalib's AnomalyDINO against `mirage-ds predict`, and score it, on one product.

    compare_with_anomalib.py PRODUCT MODEL

PRODUCT is a category in the MVTec AD layout, and MODEL is what `mirage-ds train` made of it. It needs
anomalib. Times are CPU seconds from reading a photo to writing its picture.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # anomalib may load onnxruntime first.

import numpy as np
from anomalib.data import Folder
from anomalib.engine import Engine
from anomalib.models import AnomalyDINO

import mirage_ds
from mirage_ds.arrays import resize
from mirage_ds.detector.predicting import predict_folder
from mirage_ds.evaluation.tally import Answer, Tally
from mirage_ds.sources.images import read_image
from mirage_ds.sources.real_defects import find_test_photos
from mirage_ds.types import GOOD


def main(product: Path, model: str, scratch: Path) -> None:
    (photos,) = find_test_photos(product, masks=False).values()
    # Without its post-processor, which would clip the scores to a range that it takes from test photos.
    peer = AnomalyDINO(post_processor=False, evaluator=False)
    engine = Engine(
        default_root_dir=scratch, accelerator="cpu", limit_val_batches=0, enable_progress_bar=False
    )
    good = Folder("good", "train/good", product, num_workers=0, test_split_mode="none", val_split_mode="none")
    engine.fit(peer, datamodule=good)
    forward, spent = peer.model.forward, []

    def timed(batch):
        began = time.process_time()
        result = forward(batch)
        spent.append(time.process_time() - began)
        return result

    peer.model.forward = timed
    began = time.process_time()
    batches = engine.predict(peer, data_path=product / "test")
    theirs = time.process_time() - began

    detector = mirage_ds.Detector.load(model, workers=1)
    began = time.process_time()
    predict_folder(lambda: detector, product / "test", scratch / "found")
    ours = time.process_time() - began

    found = {Path(item.image_path).resolve(): item for batch in batches for item in batch}
    tally = Tally()
    for photo in photos:
        item, shape = found[photo.path.resolve()], read_image(photo.path).shape
        answer = Answer(
            file=photo.path.name, defect=photo.defect, score=float(item.pred_score), flagged=False
        )
        mask = photo.read_mask(shape)
        # Its map is a cosine distance, which stays below 2.
        heatmap = resize(np.squeeze(item.anomaly_map.numpy()), shape) / 2
        tally.add(answer, heatmap, mask if photo.defect == GOOD or mask.any() else None)
    (own,) = mirage_ds.evaluate(model, product)
    for name, figures in (("AnomalyDINO", tally.figures()), ("mirage-ds", own)):
        print(f"{name}: image AUROC {figures.image_auroc}, pixel AP {figures.pixel_ap}")
    print(f"AnomalyDINO: {theirs / len(photos):.3f} s a photo ({sum(spent) / len(photos):.3f} in the model)")
    print(f"mirage-ds: {ours / len(photos):.3f} s a photo")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]).resolve(), sys.argv[2], Path(folder))
