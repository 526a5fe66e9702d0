"""How many attempts each defect gets."""

import heapq
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse, islice, repeat

ATTEMPTS_PER_SAMPLE = 2
Slot = tuple[int, int]
"""A defect's position among the shares, and the number of an attempt at it."""


@dataclass(frozen=True)
class Deal:
    tried: list[Slot]
    pending: list[Slot]
    """Attempts of the last round that have no verdict yet. Empty once the category is finished."""


def deal(
    count: int,
    shares: Sequence[float],
    passed: Callable[[Slot], bool | None],
    held: Collection[Slot] = (),
    excused: Collection[Slot] = (),
) -> Deal:
    """Go on from the `held` attempts, round by round, as far as `passed` knows the verdicts.

    Each round asks for the missing samples from the defects that are furthest below their `shares`. Since a
    round depends only on the verdicts before it, the order in which replies arrive does not matter.
    The `excused` are no fault of their defect's, and use up no replacement.
    """
    kinds = range(len(shares))
    made, kept = [0] * len(shares), [0] * len(shares)
    untried = [filterfalse(held.__contains__, zip(repeat(kind), itertools.count())) for kind in kinds]
    tried: list[Slot] = []
    slots = sorted(held)
    while True:
        verdicts = [passed(slot) for slot in slots]
        tried += slots
        if None in verdicts:
            return Deal(
                tried, [slot for slot, verdict in zip(slots, verdicts, strict=True) if verdict is None]
            )
        for slot, verdict in zip(slots, verdicts, strict=True):
            made[slot[0]] += slot not in excused
            kept[slot[0]] += bool(verdict)
        # A defect that nearly always fails passes its share on, instead of using up the replacements.
        hopeful = [k for k in kinds if shares[k] and made[k] - kept[k] < 5 + 10 * kept[k]]
        need = min(count - sum(kept), ATTEMPTS_PER_SAMPLE * count - sum(made))
        if need <= 0 or not hopeful:
            return Deal(tried, [])
        claims = (zip(map(partial(_turn, shares[k]), itertools.count(kept[k])), repeat(k)) for k in hopeful)
        slots = [next(untried[kind]) for _, kind in islice(heapq.merge(*claims), need)]


def _turn(share: float, kept: int) -> float:
    """When a defect that has `kept` samples is due its next: the lowest goes first."""
    return (kept + 0.5) / share


def in_dealt_order(slots: Iterable[Slot], shares: Sequence[float], ahead: Iterable[Slot] = ()) -> list[Slot]:
    """So that any first few are spread by the shares, counting the slots that are `ahead` of them."""
    kept, turns = Counter(kind for kind, _ in ahead), {}
    for kind, number in sorted(slots):
        turns[kind, number] = _turn(shares[kind] or 1, kept[kind]), kind
        kept[kind] += 1
    return sorted(turns, key=turns.__getitem__)
