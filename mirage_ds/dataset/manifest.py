"""`mirage.json`: what a dataset holds and how it was made. It is published, so it holds no local path."""

from pydantic import JsonValue

from mirage_ds.types import Defect, Record


class Threshold(Record):
    """A calibrated mask threshold."""

    value: float
    masker: str
    rule: str
    references: int
    labelled_by: str
    """`user`, or `model-labelled by <model>`."""


class Making(Record):
    """How one category was made."""

    lineage: str
    """Equal for builds that extend one another: a digest of the editor, the seed and the first photos."""
    settings: dict[str, JsonValue] = {}
    defects: tuple[Defect, ...] = ()
    defects_by: str = ""
    """Who wrote the catalogue, such as `model-written`; empty for a user's own."""
    prompt: str = ""
    """The template of the editor's prompts."""
    models: dict[str, str] = {}
    """Model ids by role: editor, masker, clip, vlm."""
    threshold: Threshold | None = None
    bits: int | None = None
    """The depth in use in 16-bit photos: 2**bits - 1 became 255."""
    licence: str | None = None
    """The source photos' licence as a Hub id, such as `cc-by-4.0`."""
    credit: str | None = None
    rejects: dict[str, int] = {}
    """Counts by reason."""
