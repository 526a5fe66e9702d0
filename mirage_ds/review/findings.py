"""What `predict` judged, and a person's verdicts on it. The folder of examples is their only record."""

import csv
import json
import re
import shutil
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from mirage_ds.detector.found import RUN, TABLE
from mirage_ds.detector.regions import outline
from mirage_ds.errors import MirageError
from mirage_ds.files import digest, remove, replacing, safe_name, write_atomic
from mirage_ds.pages.server import Conflict
from mirage_ds.sources.decode import decode, opened
from mirage_ds.sources.examples import UNTYPED
from mirage_ds.sources.folders import EXTENSIONS, is_ours
from mirage_ds.sources.images import encode_png, read_image, read_mask
from mirage_ds.sources.names import Kind, is_generic, kind_of
from mirage_ds.types import GOOD, Heatmap, Mask, Pixels, Record

_SAVED = re.compile(r".*-([0-9a-f]{16})")
_DRAFT = "-draft"


@dataclass(frozen=True)
class Finding:
    id: str
    file: str
    score: float
    flagged: bool
    outlined: bool
    """Whether the model has a region to offer."""
    note: str
    heatmap: Path


class Judgement(Record):
    verdict: Literal["accept", "reject"] | None = None
    """As on a dataset's page: to accept is to say that this is a defect."""
    mask: str | None = None
    """The name of the outline that is saved with it."""
    defect_type: str = ""


class Findings:
    def __init__(self, found: Path, into: Path) -> None:
        try:
            run = json.loads((found / RUN).read_bytes())
            self._photos, self._bits, self.category = Path(run["photos"]), run["bits"], str(run["category"])
            self.threshold, self.name = float(run["threshold"]), found.resolve().name
            with (found / TABLE).open(newline="", encoding="utf-8-sig") as table:
                rows = [row for row in csv.DictReader(table) if row["score"]]
            made = (found / RUN).stat().st_mtime_ns
            findings = [self._finding(row, found, made) for row in rows]
        except (FileNotFoundError, KeyError, ValueError, csv.Error) as error:
            raise MirageError(
                f"{found} is damaged, or of an older version. Run `mirage-ds predict` again."
            ) from error
        self.all = {each.id: each for each in findings if each}
        self.gone = len(rows) - len(self.all)
        """How many photos have moved or changed since."""
        if not self.all:
            raise MirageError(
                f"The photos that were judged are no longer in {self._photos}. Run `predict` again."
            )
        if is_ours(into) or (into / TABLE).exists() or into.is_file():
            raise MirageError(
                f"--into {into} is not a folder of examples. Name a new one, or that of --examples."
            )
        below = into / self.category
        nested = into.resolve().name != self.category and (run["several_categories"] or below.is_dir())
        self.into = below if nested and below.parent == into and self.category != ".." else into
        self.version, self.lock = digest(run, made)[:16], threading.RLock()
        self._masks: dict[str, bytes] = {}

    def _finding(self, row: dict[str, str], found: Path, made: int) -> Finding | None:
        path = self._photos / row["file"]
        # A camera whose clock runs ahead dates a photo after the run, too.
        if not path.is_file() or made < (stat := path.stat()).st_mtime_ns < time.time_ns():
            return None
        name, flagged = (
            digest(str(path.resolve()), stat.st_size, stat.st_mtime_ns)[:16],
            row["defective"].lower() == "true",
        )
        outlined = float(row["score"]) > self.threshold and not row["note"]
        return Finding(
            name, row["file"], float(row["score"]), flagged, outlined, row["note"], found / row["heatmap"]
        )

    def find(self, name: str) -> Finding:
        if name not in self.all:
            raise MirageError(f"No photo has the id {name}. Reload the page.")
        return self.all[name]

    def photo(self, name: str) -> Pixels:
        return read_image(self._photos / self.find(name).file, bits=self._bits)

    def heatmap(self, name: str) -> Heatmap:
        return np.asarray(decode(self.find(name).heatmap).samples[..., 0] / np.float32(65535))

    def draft(self, finding: Finding) -> str | None:
        """The name of the model's outline."""
        return f"{finding.id}{_DRAFT}{self.version}" if finding.outlined else None

    def mask(self, name: str) -> Mask:
        if name in self._masks:
            return read_mask(self._masks[name])
        return outline(self.heatmap(name.partition(_DRAFT)[0]))[0]

    def keep_mask(self, name: str, content: bytes) -> str:
        """Hold a drawn outline until a verdict names it."""
        if not read_mask(content, self.heatmap(name).shape).any():
            raise MirageError("The outline is empty. If the part has no defect, mark it as good.")
        return self._hold(encode_png(read_mask(content)))

    def _hold(self, content: bytes) -> str:
        self._masks[name := digest(content.hex())[:32]] = content
        return name

    def _saved(self, name: str = "*") -> dict[str, Path]:
        files = self.into.glob(f"*/*-{name}.*")
        return {
            match[1]: file
            for file in files
            if (match := _SAVED.fullmatch(file.stem)) and file.suffix in EXTENSIONS
        }

    def judgements(self, name: str = "*") -> dict[str, Judgement]:
        """By id, as the folder has them now."""
        found = {}
        for each, file in self._saved(name).items():
            if file.parent.name == GOOD:
                found[each] = Judgement(verdict="reject")
            else:
                mask = self._hold(_mask_of(file).read_bytes()) if _mask_of(file).is_file() else None
                found[each] = Judgement(verdict="accept", mask=mask, defect_type=file.parent.name)
        return found

    def judgement(self, name: str) -> Judgement:
        return self.judgements(self.find(name).id).get(name, Judgement())

    def types(self) -> list[str]:
        folders = (each.name for each in self.into.glob("*/") if each.is_dir())
        return sorted(name for name in folders if _is_type(name))

    def judge(self, name: str, judgement: Judgement) -> None:
        """A kill between the steps leaves the photo in one folder."""
        finding, old = self.find(name), self._saved(name).get(name)
        source, new = self._photos / finding.file, None
        if judgement.verdict:
            if not (old or source.is_file()):
                raise Conflict(f"{source} is gone, so it cannot be saved.")
            folder = GOOD if judgement.verdict == "reject" else self._folder_for(judgement.defect_type)
            new = (
                self.into
                / folder
                / (old.name if old else f"{safe_name(source.stem)[:32]}-{name}{_suffix(source)}")
            )
            mask = (
                encode_png(self.mask(judgement.mask))
                if judgement.verdict == "accept" and judgement.mask
                else None
            )
            new.parent.mkdir(parents=True, exist_ok=True)
            if old:
                old.replace(new)
            else:
                with replacing(new) as partial:
                    shutil.copyfile(source, partial)
            write_atomic(_mask_of(new), mask, durable=True) if mask else remove(_mask_of(new))
        if old and old != new:
            remove(_mask_of(old))
            remove(old)
            if not any(old.parent.iterdir()):
                old.parent.rmdir()

    def _folder_for(self, defect_type: str) -> str:
        name = " ".join(defect_type.split()) or UNTYPED
        if not _is_type(name) or name.casefold() == self.category.casefold():
            raise MirageError(
                f"{name!r} cannot name a defect type. Use a few words such as `scratch` or `bent pin`."
            )
        return next((each for each in self.types() if each.casefold() == name.casefold()), name)


def _is_type(name: str) -> bool:
    """Whether it can be a folder anywhere, which `--examples` then reads as a defect type."""
    plain = name.replace(" ", "_")
    return safe_name(plain) == plain and kind_of(name) in (Kind.OTHER, Kind.DEFECT) and not is_generic(name)


def _suffix(photo: Path) -> str:
    if photo.suffix.lower() in EXTENSIONS:
        return photo.suffix.lower()
    with opened(photo) as image:
        return f".{str(image.format).lower().replace('mpo', 'jpg')}"


def _mask_of(photo: Path) -> Path:
    return photo.with_name(f"{photo.stem}_mask.png")
