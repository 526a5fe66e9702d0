"""Why a category has fewer samples, or fewer kinds of them, than were asked for."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from mirage_ds.dataset.manifest import Category
from mirage_ds.store.workspace import Outcome, Workspace
from mirage_ds.types import Reason


def shortfall(workspace: Workspace, name: str, stored: Category, count: int) -> Iterator[str]:
    made = stored.samples - stored.real
    rejects = ", ".join(f"{number} {reason}" for reason, number in stored.making.rejects.items())
    shares = {defect.name: defect.share or 1 for defect in stored.making.defects}
    due = [each for each, share in shares.items() if (made - stored.grafts) * share >= sum(shares.values())]
    missing = [defect for defect in due if defect not in stored.counts]
    if made < count:
        yield f"{name} has {made} of {count} samples; rejected: {rejects}."
    elif missing:
        yield f"{name} has no sample of {', '.join(missing)}; other defects took the share."
    if Reason.NO_PLACE in stored.making.rejects:
        yield from (f"{name}: {line}." for line in _without_place(workspace.outcomes(name)))


def _without_place(outcomes: Sequence[Outcome]) -> Iterator[str]:
    """The commonest cause, for each defect that found no place in most of its attempts."""
    tries = Counter(outcome.sample.defect_type for outcome in outcomes)
    causes: dict[str, Counter[str]] = defaultdict(Counter)
    for outcome in outcomes:
        if outcome.reason is Reason.NO_PLACE:
            causes[outcome.sample.defect_type][outcome.detail] += 1
    for defect, counts in causes.items():
        if 2 * counts.total() > tries[defect]:
            ((cause, _),) = counts.most_common(1)
            yield f"{defect} found no place in {counts.total()} of {tries[defect]} tries: {cause}"
