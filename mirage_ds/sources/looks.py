"""Finding the drawn pictures among many, and decoding only those that are in doubt."""

import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mirage_ds.errors import MirageError
from mirage_ds.iterating import grouped
from mirage_ds.sources.decode import decode, opened
from mirage_ds.sources.flatness import Content, Look, examine
from mirage_ds.sources.names import is_serial

LARGE = 0.08
"""The share of a picture from which a flat figure may well be the outline of a part."""
_OVERHEAD = 4000
"""Bytes that even the smallest picture may spend on its header and a soft edge."""
_BUSY_JPEG, _BUSY = 0.07, 0.15
"""Bytes per pixel that only a camera's grain needs."""


class _Header(NamedTuple):
    density: float = np.inf
    size: tuple[int, int] = (0, 0)


class Looks:
    """Remembers what it has decoded. A file that cannot be read passes as a photo: reading it names it."""

    def __init__(self) -> None:
        self._contents: dict[Path, Content] = {}
        self._headers: dict[Path, _Header] = {}

    def drawn(self, pictures: Iterable[Path]) -> dict[Path, Look]:
        """Those that are no photos. Like files are ordered by density, and only the borders are sought."""
        found: dict[Path, Look] = {}

        def classify(run: Sequence[Path]) -> None:
            looks = {self.content(run[place]).look for place in (0, len(run) // 2, -1)}
            if len(run) == 1 or (len(looks) == 1 and len(run) > 8):
                found.update(dict.fromkeys(run, looks.pop()))
            else:
                classify(run[: len(run) // 2])
                classify(run[len(run) // 2 :])

        sparse = [path for path in pictures if self.density(path) < 1]
        for group in grouped(((kin(path.parent), path.suffix), path) for path in sparse).values():
            classify(sorted(group, key=self.density))
        return {path: look for path, look in found.items() if look is not Look.PHOTO}

    def content(self, path: Path) -> Content:
        if path not in self._contents:
            try:
                decoded = decode(path)
                lossy = decoded.format in ("JPEG", "MPO", "WEBP")
                self._contents[path] = examine(decoded.samples, lossy=lossy)
            except MirageError:
                self._contents[path] = Content(Look.PHOTO)
        return self._contents[path]

    def density(self, path: Path) -> float:
        """How poorly it compresses, from its header and size. From 1 on, it is surely a photo."""
        return self._header(path).density

    def size(self, path: Path) -> tuple[int, int]:
        """Its shorter and its longer side; zeros if it cannot be read."""
        return self._header(path).size

    def _header(self, path: Path) -> _Header:
        if path not in self._headers:
            try:
                with opened(path) as image:
                    pixels, sides, kind = image.width * image.height, sorted(image.size), image.format
                    raw = kind == "BMP" or image.info.get("compression") in ("raw", "packbits")
                size = _packed_size(path) if raw else path.stat().st_size
                busy = _BUSY_JPEG if kind in ("JPEG", "MPO") else _BUSY
                self._headers[path] = _Header(size / (_OVERHEAD + busy * pixels), (sides[0], sides[1]))
            except (MirageError, OSError):
                self._headers[path] = _Header()
        return self._headers[path]


@lru_cache(4096)
def kin(folder: Path) -> tuple[str, ...]:
    """The same for the folders of one product's lots or days."""
    return tuple(name for name in folder.parts if not is_serial(name))


def _packed_size(path: Path) -> float:
    """What an uncompressed file would shrink to, from a few stretches of it."""
    size, stretches = path.stat().st_size, []
    with path.open("rb") as file:
        for place in range(1, 9):
            file.seek(size * place // 9)
            stretches.append(file.read(min(1024, size // 9 + 1)))
    sample = b"".join(stretches)
    return size * len(zlib.compress(sample, 1)) / len(sample)
