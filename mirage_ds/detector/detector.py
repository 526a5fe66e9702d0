"""`mirage_ds.Detector`: one category's ONNX file, ready for photos. It needs no torch."""

import io
import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from mirage_ds.arrays import painted_out, region, rgb
from mirage_ds.detector import model_file
from mirage_ds.detector.folder import INDEX, open_listing
from mirage_ds.detector.recognising import is_among
from mirage_ds.detector.regions import Region, regions_of
from mirage_ds.detector.session import open_session
from mirage_ds.detector.threshold import checked
from mirage_ds.errors import MirageError, unknown
from mirage_ds.runtime import is_out_of_memory, threads
from mirage_ds.sources.decode import count_pages, name_of
from mirage_ds.sources.images import encode_png, read_image
from mirage_ds.types import Heatmap, Pixels

Picture = str | Path | bytes | Image.Image | np.ndarray
_CAUSES = {"layout": "layout", "amounts": "layout", "colour": "colour"}
"""By the checks of the whole part. The others find marks on the surface."""


@dataclass(frozen=True)
class Prediction:
    score: float
    """Higher is more likely defective. It is infinite where the model's arithmetic failed."""
    defective: bool
    unlike: bool
    """The photo as a whole is unlike the good ones: another product, no product, or other light."""
    heatmap: Heatmap
    """At the photo's size, from 0 to 1 on one scale for all photos. 0.5 is the level of the threshold."""
    checks: dict[str, float] = field(default_factory=dict)
    """Each check's own score, on the scale of `score`. A model of format 1 has none."""
    cause: str = ""
    """Why it is `unlike`."""
    regions: tuple[Region, ...] = ()
    """What raises the score above the threshold, the strongest first. One that is `unlike` has none."""


def _as_a_whole(found: Prediction) -> float:
    return math.inf if found.unlike else max(found.checks.get(name, -math.inf) for name in _CAUSES)


class Detector:
    """Finds defects in photos of one product. Several threads may share it.

    detector = mirage_ds.Detector.load("my-model")
    if detector.predict("photo.png").defective: ...
    """

    def __init__(self, content: bytes, origin: object, device: str = "cpu", workers: int = 1) -> None:
        self._origin, self.sha256 = origin, model_file.check_seal(content, origin)
        graph = content
        if model_file.is_sealed(content):
            graph = model_file.opened_up(content if device == "cpu" else model_file.in_floats(content))
        try:
            self._session = open_session(graph, device, workers)
        except Exception as error:  # onnxruntime's errors share no other base class.
            if isinstance(error, MirageError) or is_out_of_memory(error):
                raise
            raise model_file.damaged(origin, error) from error
        text = self._session.get_modelmeta().custom_metadata_map.get(model_file.STAMP, "")
        stamp = model_file.read_stamp(text, content, origin)
        self.category, self.bits, self.report = stamp.category, stamp.bits, stamp.report
        self._threshold, self._seen, self._min_size = stamp.threshold, stamp.seen, 0.0
        self.has_siblings = False
        """Whether its folder has other categories too."""

    @classmethod
    def load(
        cls, path: str | Path, category: str | None = None, *, device: str = "cpu", workers: int | None = None
    ) -> "Detector":
        """From what `train` wrote: the folder, one of its ONNX files, or a Hub id.

        `category` is needed only where there are several. `workers` threads share the work on each photo.
        """
        file, listed, several = Path(path).expanduser(), None, False
        if file.suffix.lower() != ".onnx" or file.is_dir():
            listing = open_listing(path)
            listed = listing.index.categories[category := listing.choose(category)]
            file, several = listing.locate(listed.file), len(listing.index.categories) > 1
        try:
            content = file.read_bytes()
        except OSError as error:
            raise MirageError(
                f"Cannot read {file}: {error.strerror}. Check the name, or train again."
            ) from error
        detector = cls(content, file, device, workers or threads())
        detector.has_siblings = several
        if category not in (None, detector.category):
            if listed:
                raise model_file.damaged(file, f"it holds the model of {detector.category}")
            raise unknown("category", str(category), [detector.category])
        if listed and listed.sha256 == detector.sha256 and listed.calibration.threshold != detector.threshold:
            raise MirageError(
                f"The threshold in {INDEX} was edited, which changes no verdict. "
                f"Run `mirage-ds threshold` with --value {listed.calibration.threshold}."
            )
        return detector

    @property
    def threshold(self) -> float:
        """Setting it changes this detector's verdicts and heatmaps, and no file."""
        return self._threshold

    @threshold.setter
    def threshold(self, value: float | str) -> None:
        if not self.report:
            raise model_file.format_1(self._origin, "change its threshold")
        self._threshold = checked(value)

    @property
    def min_size(self) -> float:
        """A mark on the surface rejects a part only if its region is at least so many pixels long."""
        return self._min_size

    @min_size.setter
    def min_size(self, value: float | str) -> None:
        with suppress(ValueError):
            if 0 <= float(value) < math.inf:
                self._min_size = float(value)
                return
        raise MirageError(f"--min-size is a length in pixels, such as 12, not {value}.")

    def was_trained_on(self, photo: Pixels) -> bool:
        """Or calibrated on, in training. A model of format 1 cannot tell."""
        return is_among(photo, self._seen)

    def predict(self, image: Picture) -> Prediction:
        """`image` is a file's path or bytes, a Pillow image, or a grey or RGB array of uint8 or uint16."""
        photo = rgb(self.read(image))
        found = self._inspect(photo)
        if not found.regions or any(each.size >= self._min_size for each in found.regions):
            return found
        # A crumb can upset the checks of the whole part too, so they look again without it.
        if (before := _as_a_whole(found)) > self._threshold:
            marks = np.zeros(photo.shape[:2], bool)
            for each in found.regions:
                marks[region(each.box)] = True
            # What is painted over it is a little odd itself.
            if _as_a_whole(self._inspect(painted_out(photo, marks))) > max(self._threshold, before / 3):
                return found
        return replace(found, defective=False)

    def _inspect(self, photo: Pixels) -> Prediction:
        inputs = {"photo": photo}
        if self.report:
            inputs[model_file.THRESHOLD] = np.array(self._threshold, np.float32)
        score, defective, unlike, heatmap, *details = self._session.run(None, inputs)
        if not (np.isfinite(score) and np.isfinite(heatmap.sum())):
            return Prediction(math.inf, True, bool(unlike), np.ones_like(heatmap))
        checks, cause = {}, model_file.CAUSES[0]
        if self.report:
            scores, causes = np.split(details[0], [len(self.report.checks)])
            checks = dict(zip(self.report.checks, scores.tolist(), strict=True))
            cause = "; ".join(compress(model_file.CAUSES, causes > 0))
        found = Prediction(
            float(score), bool(defective), bool(unlike), heatmap, checks, cause if unlike else ""
        )
        if unlike or not defective:
            return found
        worst = _CAUSES.get(max(checks, key=checks.__getitem__, default=""), "surface")
        return replace(found, regions=regions_of(heatmap, found.score, self._threshold, worst))

    def read(self, image: Picture) -> Pixels:
        """By the rules that read the good photos, with their 16-bit scale."""
        if isinstance(image, Image.Image):
            buffer = io.BytesIO()
            ImageOps.exif_transpose(image).save(buffer, "PNG" if image.has_transparency_data else "TIFF")
            image = buffer.getvalue()
        if not isinstance(image, np.ndarray):
            file = image if isinstance(image, bytes) else Path(image).expanduser()
            if (pages := count_pages(file)) > 1:
                raise MirageError(f"{name_of(file)} has {pages} pages. Save each as a photo of its own.")
            return read_image(file, bits=self.bits)
        shaped = image.size and image.ndim >= 2 and image.shape[2:] in ((), (3,))
        if not shaped or image.dtype not in (np.uint8, np.uint16):
            raise MirageError(
                "A photo is an array of uint8 or uint16, height x width or height x width x 3 (RGB), "
                f"not {image.dtype} of shape {image.shape}."
            )
        return np.ascontiguousarray(image) if image.dtype == np.uint8 else self.read(encode_png(image))
