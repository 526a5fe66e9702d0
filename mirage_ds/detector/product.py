"""Whether two models are of one product. A category's name cannot tell: every line has its `photos`."""

from collections.abc import Iterable

from mirage_ds.detector.report import Report
from mirage_ds.files import digest

_MARKS = 32


def marks_of(photo_ids: Iterable[str]) -> list[str]:
    """Sorted, so that the first few are mostly the same after photos are added."""
    return sorted({digest("product", name)[:12] for name in photo_ids})


def marks(report: Report) -> tuple[str, ...]:
    """A model of format 1 is known only by its key."""
    return report.product or (report.key,)


def inherited(photo_ids: Iterable[str], earlier: Report | None) -> tuple[str, ...]:
    return tuple(sorted({*marks_of(photo_ids)[:_MARKS], *(marks(earlier) if earlier else ())}))
