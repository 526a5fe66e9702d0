"""Inspect photos with only onnxruntime, numpy and Pillow: predict_with_onnxruntime.py MODEL.onnx PHOTO..."""

import json
import os
import sys

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Read when onnxruntime loads.

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
bits = json.loads(session.get_modelmeta().custom_metadata_map["mirage_ds"])["bits"]

for path in sys.argv[2:]:
    image = ImageOps.exif_transpose(Image.open(path))
    if image.mode.startswith("I"):  # 16-bit grey is scaled as the good photos were.
        values = np.asarray(image)
        depth = bits or next(depth for depth in (8, 10, 12, 14, 16) if int(values.max()) < 2**depth)
        image = Image.fromarray(np.rint(values * (255 / (2**depth - 1))).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data and np.ptp(image.convert("RGBA").getchannel("A")):
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    score, defective, unlike, heatmap = session.run(None, {"photo": np.asarray(image.convert("RGB"))})
    print(f"{path}\t{score:.6f}\t{'defective' if defective else 'good'}")
