"""Pictures made for the review page."""

from flask import Response

from mirage_ds.sheets import encode_jpeg, outlined, thumbnail
from mirage_ds.types import Mask, Pixels

_THUMBNAIL = 224
_OUTLINE = (255, 214, 10)


def as_thumbnail(pixels: Pixels, mask: Mask | None) -> Response:
    return as_picture(encode_jpeg(outlined(thumbnail(pixels, _THUMBNAIL), mask, _OUTLINE, 4), 85), "jpeg")


def as_picture(content: bytes, kind: str) -> Response:
    # Pictures are named after their content, so a browser never has to ask twice.
    headers = {"Cache-Control": "private, max-age=86400, immutable"}
    return Response(content, mimetype=f"image/{kind}", headers=headers)
