"""Which attempts make up a category, given its plan, its options, the verdicts and the decisions."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from mirage_ds.pipeline.dealing import ATTEMPTS_PER_SAMPLE, Slot, deal, in_dealt_order
from mirage_ds.pipeline.plan import Plan, Series
from mirage_ds.settings import Design
from mirage_ds.store.state import Attempt
from mirage_ds.store.workspace import Decision


@dataclass(frozen=True)
class Past:
    """What earlier builds and the reviewer have settled. Samples and attempts are named by their ids."""

    members: Collection[str] = ()
    """The samples that are in the dataset, or that a decision or an undone removal brings in."""
    tried: Collection[str] = ()
    """Those, and the other attempts whose verdicts cost nothing more."""
    decisions: Mapping[str, Decision] = field(default_factory=dict)
    remixed: bool = False
    """Whether anything has changed that decides how many samples each defect gets."""
    lowered: bool = False
    """Whether --count has."""


@dataclass
class Derived:
    tried: list[Attempt]
    pending: list[Attempt]
    """Those of them that wait for a verdict."""
    trimmed: set[str] = field(default_factory=set)
    """The samples that a lower --count leaves out."""
    spare: int = 0
    """How many further attempts the editor may be asked for, if these fail."""


def derive(
    plan: Plan,
    design: Design,
    past: Past,
    passed: Callable[[Attempt], bool | None],
    *,
    paints: bool,
    extends: bool = True,
    stalled: Collection[str] = (),
    paused: Collection[str] = (),
) -> Derived:
    """`passed` is None until an attempt is finished. Unless it `extends`, no new attempt is made.

    The `stalled` cannot be finished in this run. They hold their place, so that nothing replaces them.
    The defects that are `paused` keep their samples, and get no more.
    """
    found = Derived(list(plan.given), [each for each in plan.given if passed(each) is None])
    rejected = {name for name, decision in past.decisions.items() if decision.verdict == "reject"}

    def verdict(attempt: Attempt) -> bool | None:
        return attempt.id in stalled or passed(attempt)

    def fill(
        series: Sequence[Series], shares: list[float], room: int, most: int, *, free: bool
    ) -> list[Attempt]:
        """Keep up to `room` samples of earlier builds, and make up `most`."""
        slots = {
            it.id: (n, index) for n, each in enumerate(series) for index, it in enumerate(each.planned())
        }
        verdicts = {
            name: verdict(series[n][index]) for name, (n, index) in slots.items() if name in past.tried
        }
        held, trimmed = _held(slots, verdicts, shares, max(0, room), past, free=free)
        excused = {slots[name] for name in rejected & slots.keys()}
        shares = [
            share * (each.defect.name not in paused) for share, each in zip(shares, series, strict=True)
        ]
        dealt = deal(most * extends, shares, lambda slot: verdict(series[slot[0]][slot[1]]), held, excused)
        tried, pending = ([series[n][index] for n, index in each] for each in (dealt.tried, dealt.pending))
        found.tried += tried
        found.pending += pending
        found.trimmed |= trimmed
        return tried

    # Grafts of real defects go first, so that the editor makes up for those that find no place.
    share = round(design.count * design.graft_share)
    grafts = fill(
        plan.examples, [float(each.donor not in rejected) for each in plan.examples], share, share, free=True
    )
    room = design.count - sum(verdict(each) is not False for each in grafts)
    wanted = min(room, design.buy or room)
    own = fill(plan.own, [each.defect.share or 1 for each in plan.own], room, wanted, free=paints)
    most = min(design.count, design.buy or design.count)
    found.spare = max(0, ATTEMPTS_PER_SAMPLE * most - sum(each.id not in rejected for each in own))
    if not found.pending:
        kept = {each.id: each for each in own if verdict(each)}
        giving = {name: each for name, each in kept.items() if design.buy and name not in stalled}
        donors = sorted((giving | {each.id: each for each in plan.donors()}).items())
        left, shares = room - len(kept), [float(name in giving) for name, _ in donors]
        if extends and any(name not in past.members for name in giving):  # New donors get their share.
            past = replace(past, remixed=True)
        fill([plan.grafts_of(each) for _, each in donors], shares, left, max(0, left), free=True)
    return found


def _held(
    slots: Mapping[str, Slot],
    verdicts: Mapping[str, bool | None],
    shares: Sequence[float],
    count: int,
    past: Past,
    *,
    free: bool,
) -> tuple[set[Slot], set[str]]:
    """The attempts that the deal goes on from, and the samples that a lower count leaves out."""
    reviewed = {name for name, decision in past.decisions.items() if decision.keeps}
    # A donor that has left takes its unreviewed grafts along.
    verdicts = {name: each for name, each in verdicts.items() if shares[slots[name][0]] or name in reviewed}
    if None in verdicts.values():
        return {slots[name] for name in verdicts}, set()
    passing = {name for name, verdict in verdicts.items() if verdict}
    # Another mix may move what was made for nothing, but nothing else.
    staying = {
        name for name in passing if name in past.members and (name in reviewed or not (free and past.remixed))
    }
    first = in_dealt_order([slots[name] for name in passing & reviewed], shares)
    if past.lowered:
        others = in_dealt_order([slots[name] for name in staying - reviewed], shares, first)
        kept = set([*first, *others][:count])
    else:
        kept = {slots[name] for name in staying}
        kept.update([slot for slot in first if slot not in kept][: max(0, count - len(kept))])
    # The rejects of a larger dataset must not use up the replacements of a smaller one.
    last = dict(sorted(kept))
    rejects = {
        slots[name]
        for name in verdicts.keys() - passing
        if not past.lowered or name in reviewed or slots[name][1] < last.get(slots[name][0], 0)
    }
    return kept | rejects, {name for name in staying if slots[name] not in kept}
