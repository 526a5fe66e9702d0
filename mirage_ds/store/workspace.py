"""`OUT/work`: the pictures of every attempt, what became of each, and the reviewer's decisions."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, RootModel, ValidationError

from mirage_ds.dataset.verify import is_whole_png
from mirage_ds.errors import MirageError
from mirage_ds.files import flush, safe_name, write_atomic
from mirage_ds.masks.threshold import TOP, levels
from mirage_ds.sources.images import encode_png, read_image, read_mask
from mirage_ds.store.paths import own_files, sheets_folder, work_of
from mirage_ds.types import CORRECTED, Heatmap, Mask, Pixels, Reason, Record, Sample


def picture_name(picture: np.ndarray) -> str:
    content = hashlib.sha256(f"{picture.dtype} {picture.shape}".encode())
    content.update(np.ascontiguousarray(picture).data)
    return content.hexdigest()[:32]


class Outcome(Record):
    """What became of one attempt, before any review. Pictures are names for `Workspace.picture`."""

    sample: Sample
    reason: Reason | None = None
    """Why the pipeline rejects it; None where it passes."""
    detail: str = ""
    source: str
    edit: str | None = None
    """The whole edit in the source's frame. A mask can be drawn for any attempt that has one."""
    heatmap: str | None = None
    image: str | None = None
    """What is published. An attempt that has one, and so a mask, can be restored."""
    mask: str | None = None
    scorer: str | None = None
    """The CLIP model behind the sample's similarities."""

    @property
    def pictures(self) -> set[str]:
        return set(filter(None, [self.source, self.edit, self.heatmap, self.image, self.mask]))


class Decision(Record):
    """What a reviewer said of one attempt."""

    verdict: Literal["accept", "reject"] | None = None
    mask: str | None = None
    """The picture of a corrected mask."""
    seen: str | None = None
    """The picture of the pipeline's mask as it was accepted. No later threshold or masker redraws it."""
    seen_by: str | None = None
    """The masker that drew it."""

    @property
    def keeps(self) -> bool:
        """Whether the sample stays whatever the limits and the filters say."""
        return self.verdict == "accept" or (self.verdict is None and self.mask is not None)

    @property
    def pictures(self) -> set[str]:
        return set(filter(None, [self.mask, self.seen]))

    def publishes(self, outcome: Outcome) -> bool:
        return bool(outcome.mask) and (self.keeps or not (self.verdict or outcome.reason))

    def pinned(self, outcome: Outcome) -> "Decision":
        """This decision, tied to the mask that `outcome` shows if it accepts that mask."""
        accepts = self.verdict == "accept" and not self.mask and outcome.sample.masker != CORRECTED
        seen, masker = (outcome.mask, outcome.sample.masker) if accepts and outcome.mask else (None, None)
        return self.but(seen=seen, seen_by=masker)


class Region(Record):
    """Where a defect may lie. Both are pictures: a mask, and the good photo that it was drawn on."""

    photo: str
    mask: str


class Workspace:
    def __init__(self, dataset: Path) -> None:
        self.dataset, self.root = dataset, work_of(dataset)

    def picture(self, name: str) -> Path:
        return self.root / "pictures" / name[:2] / f"{name}.png"

    def picture_files(self) -> list[Path]:
        return list(self.root.glob("pictures/*/[0-9a-f]*.png"))

    def has(self, name: str) -> bool:
        """Whether the picture is there and whole. A power cut can leave its file empty."""
        try:
            return is_whole_png(self.picture(name).read_bytes())
        except FileNotFoundError:
            return False

    def is_genuine(self, name: str) -> bool:
        """Whether the file's pixels are those that it is named after."""
        stored = cv2.imdecode(np.fromfile(self.picture(name), np.uint8), cv2.IMREAD_UNCHANGED)
        if stored is None or stored.ndim == 3:
            return stored is not None and picture_name(stored[..., ::-1]) == name
        return name in (picture_name(stored), picture_name(stored > 127))

    def put(self, picture: Pixels | Mask) -> str:
        """Store a picture under a name made from its content."""
        name = picture_name(picture)
        if not self.has(name):
            write_atomic(self.picture(name), encode_png(picture))
        return name

    def put_heatmap(self, heatmap: Heatmap) -> str:
        stored = levels(heatmap.clip(0, 1))
        name = picture_name(stored)
        write_atomic(self.picture(name), cv2.imencode(".png", stored)[1].tobytes())
        return name

    def pixels(self, name: str) -> Pixels:
        return read_image(self.picture(name))

    def mask(self, name: str) -> Mask:
        return read_mask(self.picture(name))

    def heatmap(self, name: str) -> Heatmap:
        stored = cv2.imdecode(np.fromfile(self.picture(name), np.uint8), cv2.IMREAD_UNCHANGED)
        return np.asarray(stored / np.float32(TOP), np.float32)

    def proposal(self, category: str) -> Path:
        """The catalogue that a VLM wrote."""
        return self.root / "defects" / f"{safe_name(category)}.toml"

    def sheet(self, category: str, subject: str) -> Path:
        """A picture for the user, of the category's `photos` or of its `product`."""
        return sheets_folder(self.dataset) / f"{safe_name(category)}-{subject}.jpg"

    def outcome_files(self) -> list[Path]:
        """One file a category, replaced whenever a build changes it."""
        return own_files(self.root / "outcomes", ".jsonl")

    def _outcome_file(self, category: str) -> Path:
        return self.root / "outcomes" / f"{safe_name(category)}.jsonl"

    def outcomes(self, category: str | None = None) -> list[Outcome]:
        """Every attempt behind the dataset as last written, kept or rejected."""
        return [
            parse(Outcome, line, file, "Delete it and build again")
            for file in self.outcome_files()
            if category is None or file == self._outcome_file(category)
            for line in file.read_bytes().splitlines()
        ]

    def save_outcomes(self, category: str, outcomes: list[Outcome]) -> None:
        lines = "".join(f"{outcome.model_dump_json()}\n" for outcome in outcomes)
        write_atomic(self._outcome_file(category), lines, durable=True)

    def has_outcomes(self, category: str) -> bool:
        return self._outcome_file(category).is_file() and self._outcome_file(category).stat().st_size > 0

    def forget_outcomes(self, category: str) -> None:
        self._outcome_file(category).unlink(missing_ok=True)

    def decisions(self) -> dict[str, Decision]:
        """By sample id. Ids are safe file names."""
        return {file.stem: self.decision(file.stem) for file in own_files(self.root / "reviews", ".json")}

    def decision(self, sample_id: str) -> Decision:
        file = self.root / "reviews" / f"{sample_id}.json"
        remedy = "Delete it: the sample keeps the decision that the dataset last had for it"
        return parse(Decision, file.read_bytes(), file, remedy) if file.exists() else Decision()

    def decide(self, sample_id: str, decision: Decision) -> None:
        for picture in decision.pictures:
            flush(self.picture(picture))
        write_atomic(self.root / "reviews" / f"{sample_id}.json", decision.model_dump_json(), durable=True)

    def _regions_file(self, category: str) -> Path:
        return self.root / "regions" / f"{safe_name(category)}.json"

    def regions(self, category: str) -> dict[str, Region]:
        """By defect type: those that were drawn on the review page."""
        file = self._regions_file(category)
        remedy = "Delete it and draw the regions again"
        return parse(_Regions, file.read_bytes(), file, remedy).root if file.exists() else {}

    def save_region(self, category: str, defect_type: str, photo: str, mask: Mask | None) -> None:
        """`photo` is the picture that `mask` was drawn on, as in `Outcome.source`. None takes it back."""
        regions = {name: region for name, region in self.regions(category).items() if name != defect_type}
        if mask is not None:
            regions[defect_type] = Region(photo=photo, mask=self.put(mask))
            flush(self.picture(regions[defect_type].mask))
        write_atomic(self._regions_file(category), _Regions(regions).model_dump_json(), durable=True)


class DryWorkspace(Workspace):
    """For a dry run: it stores no picture, and still gives back those that it was handed."""

    def __init__(self, dataset: Path) -> None:
        super().__init__(dataset)
        self.unstored: dict[str, Callable[[], Any]] = {}

    def put(self, picture: Pixels | Mask) -> str:
        self.unstored[name := picture_name(picture)] = picture.copy
        return name

    def pixels(self, name: str) -> Pixels:
        return self.unstored[name]() if name in self.unstored else super().pixels(name)

    def mask(self, name: str) -> Mask:
        return self.unstored[name]() if name in self.unstored else super().mask(name)


class _Regions(RootModel[dict[str, Region]]):
    model_config = ConfigDict(defer_build=True)


def parse[M: BaseModel](kind: type[M], content: bytes, file: Path, remedy: str) -> M:
    try:
        return kind.model_validate_json(content)
    except ValidationError:
        raise MirageError(f"{file} is damaged. {remedy}.") from None
