"""One category's model in memory, and the files that it is stored as."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors.numpy import load, save

from mirage_ds.detector.model_file import damaged, format_1, pack, unpack
from mirage_ds.detector.recognising import as_text
from mirage_ds.detector.report import HeldOut, Report, Stamp
from mirage_ds.detector.threshold import Calibration, at_value, calibrate, odd_ones

if TYPE_CHECKING:
    from onnx import ModelProto

ROOM = "scale.room"
GOOD, PARTS, SAMPLES, TYPES, SEEN = (
    f"calibration.{it}" for it in ("good", "parts", "samples", "types", "seen")
)
"""Among the fitted tensors. `good` and `samples` have a row for each photo: its score, then each check's.

A suspect's row is not a number. `parts` numbers each good photo's part, and `types` each sample's type.
`seen` has the signatures of the real photos that the model has met.
"""


@dataclass(frozen=True)
class Files:
    """Whole and unchanged since they were written."""

    report: Report
    contents: dict[str, bytes]


@dataclass(frozen=True)
class Model:
    category: str
    bits: int | None
    report: Report
    graph: "ModelProto"
    tensors: dict[str, np.ndarray]

    @classmethod
    def open(cls, files: Files, wish: str) -> "Model":
        """`wish` ends the sentence that refuses format 1."""
        report = files.report
        graph, stamp = unpack(files.contents[report.file], report.file)
        if not report.fitted:
            raise format_1(report.file, wish)
        return cls(stamp.category, stamp.bits, report, graph, load(files.contents[report.fitted]))

    @property
    def good_scores(self) -> np.ndarray:
        return self._by_part[:, 0]

    def at_rate(self, false_alarms: float, set_by: str) -> "Model":
        """The threshold is where it would be without the room that the samples have won for their check."""
        hugging = self._by_part[:, 1:] + self.tensors[ROOM]
        odd = odd_ones(hugging, false_alarms)
        threshold = calibrate(np.delete(hugging.max(axis=1), odd), false_alarms).threshold
        bound = at_value(self.good_scores, threshold).bound
        changes = {"asked": false_alarms, "set_by": set_by, "set_aside": len(odd), "bound": bound}
        return self.with_threshold(at_value(np.delete(self.good_scores, odd), threshold).but(**changes))

    @property
    def _by_part(self) -> np.ndarray:
        """A row of scores for each part: the worst of its shots."""
        worst = np.full((self.tensors[PARTS].max() + 1, self.tensors[GOOD].shape[1]), -np.inf)
        np.fmax.at(worst, self.tensors[PARTS], self.tensors[GOOD])
        return worst[np.isfinite(worst[:, 0])]

    def with_threshold(self, calibration: Calibration) -> "Model":
        left_out = int(np.isnan(self.tensors[GOOD][:, 0]).sum())
        twins = len(self.tensors[GOOD]) - left_out - len(self.good_scores)
        caught, types = self.tensors[SAMPLES][:, 0] > calibration.threshold, self.tensors[TYPES]
        synthetic = {
            name: HeldOut(samples=int((types == number).sum()), caught=int(caught[types == number].sum()))
            for number, name in enumerate(self.report.synthetic)
        }
        changes = {
            "calibration": calibration,
            "synthetic": synthetic,
            "near_duplicates": twins,
            "left_out": left_out,
        }
        return replace(self, report=self.report.but(**changes))

    def files(self) -> Files:
        fitted = save({name: np.asarray(each, order="C") for name, each in self.tensors.items()})
        name = _fitted_name(self.report.file, fitted)
        report = self.report.but(fitted=name, sha256=None, tested=None)
        threshold = report.calibration.threshold
        stamp = Stamp(
            category=self.category,
            threshold=threshold,
            bits=self.bits,
            report=report.public,
            seen=as_text(self.tensors[SEEN]),
        )
        content = pack(self.graph, stamp)
        report = report.but(sha256=hashlib.sha256(content).hexdigest())
        return Files(report, {name: fitted, report.file: content})


def _fitted_name(file: str, content: bytes) -> str:
    return f"{Path(file).stem}.{hashlib.sha256(content).hexdigest()[:16]}.safetensors"


def read_files(locate: Callable[[str], Path], category: str, listed: Report) -> Files:
    """The report is the ONNX file's own, since a kill may have fallen before the index was written."""

    def read(name: str) -> bytes:
        try:
            return locate(name).read_bytes()
        except FileNotFoundError as error:
            raise damaged(error.filename, "it is missing") from error

    contents = {listed.file: read(listed.file)}
    _, stamp = unpack(contents[listed.file], listed.file)
    if stamp.category != category:
        raise damaged(listed.file, f"it holds the model of {stamp.category}")
    if not (stamp.report and (name := stamp.report.fitted)):
        return Files(listed, contents)
    contents[name] = read(name)
    if name != _fitted_name(stamp.report.file, contents[name]):
        raise damaged(name, "its digest does not match")
    own = {"file": listed.file, "sha256": hashlib.sha256(contents[listed.file]).hexdigest()}
    suspects = listed.suspects if listed.key == stamp.report.key else ()
    tested = listed.tested if listed.sha256 == own["sha256"] else None
    return Files(stamp.report.but(**own | {"suspects": suspects, "tested": tested}), contents)
