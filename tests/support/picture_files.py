"""Picture files as other programs write them, and trees of empty ones."""

import io
import struct
import zlib

import numpy as np
from PIL import Image


def saved(picture, kind="PNG", **options):
    buffer = io.BytesIO()
    (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(buffer, kind, **options)
    return buffer.getvalue()


def png_file(samples, **chunks):
    """A 16-bit PNG of one to four channels, which Pillow cannot write."""
    height, width, channels = np.atleast_3d(samples).shape
    header = struct.pack(">IIBBBBB", width, height, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    file = b"\x89PNG\r\n\x1a\n"
    for name, body in {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}.items():
        chunk = name.encode() + body
        file += struct.pack(">I", len(body)) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return file


def tree(root, files):
    """Empty files, from a list of relative paths or one string of them."""
    for name in files.split() if isinstance(files, str) else files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root
