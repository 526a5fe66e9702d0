"""What `evaluate` says about one model on one product."""

from typing import Self

from mirage_ds.detector.detector import Detector
from mirage_ds.evaluation.judging import Judged
from mirage_ds.evaluation.tally import Answer, Figures


class Result(Figures):
    model: str
    """As it was named."""
    category: str
    product: str
    """The category again."""
    model_sha256: str
    threshold: float
    notes: tuple[str, ...]
    """Why the figures may flatter the model."""
    trained_on: tuple[str, ...]
    """The photos that were left out, since this model or one that it is compared with had seen them."""
    unreadable: dict[str, str]
    photos: tuple[Answer, ...]

    @classmethod
    def of(cls, model: str, detector: Detector, judged: Judged) -> Self:
        notes, report = [], detector.report
        if not report:
            notes.append(
                "A model of format 1 does not know its training photos, so none was left out for it."
            )
        elif report.calibration.set_by == "real photos":
            notes.append(
                "Its threshold was set on real photos. If they are among these, they do not test it."
            )
        return cls(
            **dict(judged.tallies[model].figures()),
            model=model,
            category=detector.category,
            product=detector.category,
            model_sha256=detector.sha256,
            threshold=detector.threshold,
            notes=tuple(notes),
            trained_on=tuple(judged.trained_on),
            unreadable=judged.unreadable,
            photos=tuple(judged.tallies[model].answers),
        )
