"""The folder that `predict` writes: one run at a time, and only its own files are ever replaced."""

import csv
import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mirage_ds.errors import MirageError
from mirage_ds.files import remove, write_atomic
from mirage_ds.store.lock import locked

TABLE, REGIONS, RUN = "predictions.csv", "regions.csv", "predictions.json"
HEATMAPS, OVERLAYS = PICTURES = ("heatmaps", "overlays")
_MARK = ".mirage"
"""Keeps searches for photos out of a folder. That of the heatmaps lists the files of the last run."""
_LOCK = ".predict.lock"
OWN_NAMES = (TABLE, REGIONS, RUN, _LOCK, *PICTURES)


class Found:
    def __init__(self, folder: Path) -> None:
        self.folder, self._list, self._turn = folder, folder / HEATMAPS / _MARK, threading.Lock()

    def write(self, name: str, content: bytes | str) -> None:
        """It is listed first, so that a killed run leaves nothing that the next takes for the user's."""
        with self._turn, self._list.open("a", encoding="utf-8") as listing:
            print(json.dumps(name), file=listing)
        write_atomic(self.folder / name, content)

    def check_free(self, names: Iterable[str]) -> None:
        for name in names:
            if (self.folder / name).exists():
                raise MirageError(f"{self.folder / name} is in the way. Move it, or use another --out.")

    def clear(self, photos: Path) -> None:
        """The table goes first: whatever fails later, no old verdict passes for this run's."""
        folders, earlier = [self.folder / name for name in PICTURES], self._earlier()
        if self._list.exists():
            remove(self.folder / TABLE)
        for folder in folders:
            if photos.resolve().is_relative_to(folder.resolve()):
                raise MirageError(
                    f"The photos lie in {folder}, which is about to be replaced. Use another --out."
                )
            if folder.exists() and not (folder / _MARK).exists() and any(folder.iterdir()):
                raise MirageError(f"{folder} was not written by `mirage-ds predict`. Use another --out.")
        for file in earlier:
            remove(file)
            for above in file.relative_to(self.folder).parents[:-2]:
                with suppress(OSError):
                    (self.folder / above).rmdir()
        self.check_free([TABLE, REGIONS, RUN])
        for folder in folders:
            write_atomic(folder / _MARK, "")

    def _earlier(self) -> list[Path]:
        """Version 0.2.0 left the list empty, and named its pictures only in the table."""
        names: list[str] = []
        with suppress(FileNotFoundError, ValueError, KeyError, csv.Error):
            names.extend(map(json.loads, self._list.read_bytes().splitlines()))
            with (self.folder / TABLE).open(newline="", encoding="utf-8-sig") as table:
                names.extend(
                    row[column] for row in csv.DictReader(table) for column in ("heatmap", "overlay")
                )
        ours = (Path(name) for name in names if name and name.split("/")[0] in (REGIONS, RUN, *PICTURES))
        return [self.folder / path for path in ours if ".." not in path.parts]


@contextmanager
def claimed(folder: Path, photos: Path) -> Iterator[Found]:
    """Without the results of any earlier run."""
    if folder.exists() and not folder.is_dir():
        raise MirageError(f"--out {folder} is a file. Name a folder.")
    with locked(folder, _LOCK):
        found = Found(folder)
        found.clear(photos)
        yield found
