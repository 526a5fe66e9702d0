"""Pictures made for the review page."""

import io

import cv2
import numpy as np
from flask import Response
from PIL import Image

from mirage_ds.types import Mask, Pixels

_THUMBNAIL = 224
_OUTLINE = (255, 214, 10)


def thumbnail(pixels: Pixels, mask: Mask | None) -> bytes:
    """A small JPEG, outlined a little outside the mask so that the line hides no thin defect."""
    scale = _THUMBNAIL / max(pixels.shape[:2])
    size = (max(round(pixels.shape[1] * scale), 1), max(round(pixels.shape[0] * scale), 1))
    small = np.array(Image.fromarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)).convert("RGB"))
    if mask is not None:
        # Averaged as floats, since a few pixels of a large photo would round to nothing.
        covered = cv2.resize(mask.astype(np.float32), size, interpolation=cv2.INTER_AREA) > 0
        around = cv2.dilate(covered.astype(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9)))
        contours, _ = cv2.findContours(around, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(small, contours, -1, _OUTLINE, 1, cv2.LINE_AA)
    buffer = io.BytesIO()
    Image.fromarray(small).save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


def as_picture(content: bytes, kind: str) -> Response:
    # Pictures are named after their content, so a browser never has to ask twice.
    headers = {"Cache-Control": "private, max-age=86400, immutable"}
    return Response(content, mimetype=f"image/{kind}", headers=headers)
