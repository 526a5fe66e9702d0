"""What is stored about a model: its report, the stamp inside its file, and the index of its folder."""

from typing import Annotated

from pydantic import BaseModel, Field, JsonValue, ValidationError

from mirage_ds.detector.framing import Framing
from mirage_ds.detector.threshold import Calibration
from mirage_ds.errors import MirageError
from mirage_ds.types import Record

FORMAT_VERSION = 2
MISSES_MOST = (
    "the model misses most of its own samples, so expect it to miss real defects too. Look for defects among "
    "the good photos, add good photos, or give --defect-size if the defects are small."
)


class HeldOut(Record):
    """The synthetic samples of one defect type, each scored by a head that never saw its source photo."""

    samples: int
    caught: int


class Tested(Record):
    """What `evaluate` measured on real photos, at the model's threshold."""

    defective: int
    missed: int
    missed_bounds: tuple[float, float]
    """Of the true share, with 95% confidence."""
    good: int
    false_alarms: int
    false_alarm_bounds: tuple[float, float]
    image_auroc: float | None
    pixel_ap: float | None


class Report(Record):
    """How one category's model was trained, and what is known about it."""

    file: Annotated[str, Field(pattern=r"^[\w-]+\.onnx$")]
    key: str
    """A digest of the rows and the options. A category whose key is unchanged is not trained again."""
    options: dict[str, JsonValue]
    good_photos: int
    bank_photos: int
    near_duplicates: int
    samples: int
    """The defect samples that trained the heads."""
    scale: float
    """By how much a typical photo is resized."""
    tiles: int
    calibration: Calibration
    suspects: tuple[str, ...] = ()
    """The files of the good photos that look defective, worst first. They never leave the folder."""
    synthetic: dict[str, HeldOut]
    licence: str | None = None
    credit: str | None = None
    # Format 1 has none of the rest.
    sha256: str | None = None
    """Of the file."""
    fitted: Annotated[str, Field(pattern=r"^[\w-]+\.[0-9a-f]{16}\.safetensors$")] | None = None
    """The file of all that was fitted, named after its digest."""
    framing: Framing | None = None
    checks: tuple[str, ...] = ()
    product: tuple[str, ...] = ()
    """Digests of some of its good photos, and of those of the models that it succeeds."""
    versions: dict[str, str] = Field(default_factory=dict)
    """Of the programs that calibrated it."""
    left_out: int = 0
    """How many `suspects` there are."""
    picked: int = 0
    """How many of the good photos were given as false alarms."""
    zone: float | None = None
    """The share of the frame that is inspected, if a zone was given."""
    tested: Tested | None = None
    """Only the index has it, and only for as long as the file is unchanged."""

    @property
    def misses_most(self) -> bool:
        return sum(2 * each.caught - each.samples for each in self.synthetic.values()) < 0

    @property
    def caveat(self) -> str:
        """What the photos that set no threshold do to the rate."""
        found = self.calibration
        odd, photos = self.left_out + found.set_aside, found.photos + 1
        rate = (found.expected * photos + odd) / (photos + odd)
        said = (
            f"{odd} odd photo(s) did not set the threshold. If they are good, expect {rate:.1%} false alarms."
        )
        return said if odd and found.set_by != "real photos" else ""

    @property
    def files(self) -> list[str]:
        return [self.file, self.fitted] if self.fitted else [self.file]

    @property
    def public(self) -> "Report":
        return self.but(suspects=())


class Stamp(Record):
    """The metadata inside an ONNX file. With it the file works without its folder."""

    format_version: int = FORMAT_VERSION
    category: str
    threshold: float
    bits: int | None = None
    """The depth in use in the product's 16-bit photos."""
    report: Report | None = None
    seen: str = ""
    """The signatures of the photos that it was trained on."""


class Index(Record):
    format_version: int = FORMAT_VERSION
    categories: dict[str, Report] = Field(default_factory=dict)
    removed: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The categories that the next push deletes, each with the marks of its product."""


class _Versioned(BaseModel):
    format_version: int


def parse[Versioned: (Index, Stamp)](kind: type[Versioned], text: str | bytes, origin: object) -> Versioned:
    try:
        if (version := _Versioned.model_validate_json(text).format_version) > FORMAT_VERSION:
            raise MirageError(
                f"{origin} is in model format {version}, and this mirage-ds reads format {FORMAT_VERSION}. "
                "Upgrade mirage-ds."
            )
        return kind.model_validate_json(text)
    except ValidationError as error:
        raise MirageError(
            f"{origin} is damaged, or was not written by `mirage-ds train`. Train into a new folder."
        ) from error
