import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.pages import with_margin

from mirage_ds.review.doubt import doubts
from mirage_ds.store.workspace import Outcome
from mirage_ds.types import Reason, Sample


def outcome(reason=None, picture="p", **fields):
    usual = {"category": "tile", "defect_type": "crack", "change_score": 0.6, "mask_area": 0.01}
    sample = Sample(id="a", source_id="s", source_file="s.png", **usual | fields)
    return Outcome(sample=sample, reason=reason, source="s", edit=picture, image=picture, mask=picture)


@pytest.mark.parametrize(
    ("odd", "why"),
    [
        (outcome(similarities=with_margin(0.001)), "Passes CLIP narrowly"),
        (outcome(similarities=with_margin(-0.05)), "fails a CLIP condition"),
        (outcome(Reason.CLIP_C2, similarities=with_margin(-0.001)), "Fails CLIP narrowly"),
        (outcome(change_score=0.1), "faint"),
        (outcome(mask_area=0.0005), "small for this defect type"),
        (outcome(mask_area=0.1), "large for this defect type"),
        (outcome(mask_area=0.35, defect_type="stain"), "covers much"),
    ],
)
def test_each_sign_raises_doubt_and_is_named(odd, why):
    first, *usual = doubts([odd] + [outcome(similarities=with_margin(0.08))] * 5)
    assert why in first.why
    assert all(first.level > each.level and not each.why for each in usual)


def test_a_defect_type_that_is_always_small_is_not_doubtful():
    levels = doubts([outcome(defect_type="pinhole", mask_area=0.0001)] * 2 + [outcome()] * 9)
    assert max(levels).level < 0.1


def test_an_attempt_that_cannot_be_restored_comes_last():
    lost, restorable, kept = doubts([outcome(Reason.BLOCKED, None), outcome(Reason.TOO_LARGE), outcome()])
    assert lost < kept and lost < restorable


unit = st.floats(0, 1, allow_subnormal=False)
margins = st.none() | st.floats(-1, 1).map(with_margin)
reasons = st.none() | st.sampled_from(Reason)


@given(st.lists(st.builds(outcome, reasons, change_score=unit, mask_area=unit, similarities=margins)))
def test_doubt_is_bounded_and_ignores_order(outcomes):
    found = doubts(outcomes)
    assert all(0 <= each.level <= 1 for each in found)
    assert doubts(outcomes[::-1]) == found[::-1]
