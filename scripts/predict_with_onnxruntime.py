"""Inspect photos with only onnxruntime, numpy and Pillow: predict_with_onnxruntime.py MODEL.onnx PHOTO..."""

import json
import os
import sys
from hashlib import sha256
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Read when onnxruntime loads.

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

model = Path(sys.argv[1]).read_bytes()
# A file ends with the SHA-256 of all before its last 76 bytes. Only format 1 has none.
if b'"format_version":1' not in model and model[-64:] != sha256(model[:-76]).hexdigest().encode():
    sys.exit(f"{sys.argv[1]} is damaged: its digest does not match.")
session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
bits = json.loads(session.get_modelmeta().custom_metadata_map["mirage_ds"])["bits"]

for path in sys.argv[2:]:
    image = Image.open(path)
    if image.format != "MPO" and getattr(image, "n_frames", 1) > 1:
        sys.exit(f"{path} has several pages. Save each as a photo of its own.")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # 16-bit grey is scaled as the good photos were.
        values = np.asarray(image)
        depth = bits or next(depth for depth in (8, 10, 12, 14, 16) if int(values.max()) < 2**depth)
        image = Image.fromarray(np.rint(values * (255 / (2**depth - 1))).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data and np.ptp(image.convert("RGBA").getchannel("A")):
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    score, defective, unlike, heatmap = session.run(None, {"photo": np.asarray(image.convert("RGB"))})
    print(f"{path}\t{score:.6f}\t{'defective' if defective or not np.isfinite(score) else 'good'}")
