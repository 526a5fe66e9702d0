import random
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from mirage_ds.billing.ledger import Ledger
from mirage_ds.files import safe_name
from mirage_ds.pipeline.dealing import deal
from mirage_ds.pipeline.plan import sample_id

counts, kinds, seeds = st.integers(1, 120), st.integers(1, 12), st.integers(0, 999)


def luck(seed, rate):
    return lambda slot: random.Random(f"{seed} {slot}").random() >= rate


@given(counts, kinds, seeds, st.floats(0, 1))
def test_attempts_never_exceed_twice_the_count_nor_kept_samples_the_count(count, kinds, seed, rate):
    passed = luck(seed, rate)
    tried = deal(count, [1] * kinds, passed).tried
    assert len(set(tried)) == len(tried) <= 2 * count
    assert sum(map(passed, tried)) <= count


@given(counts, kinds)
def test_samples_are_spread_evenly_although_some_are_rejected(count, kinds):
    def passed(slot):
        return slot[1] % 3 != 1

    kept = Counter(slot[0] for slot in deal(count, [1] * kinds, passed).tried if passed(slot))
    assert kept.total() == count
    assert max(kept.values()) - min(kept[kind] for kind in range(kinds)) <= 1


@given(st.integers(10, 100), st.integers(1, 50), kinds, seeds)
def test_a_larger_count_keeps_what_a_smaller_one_had(count, more, kinds, seed):
    passed = luck(seed, 0.15)
    assert set(deal(count, [1] * kinds, passed).tried) <= set(deal(count + more, [1] * kinds, passed).tried)


@given(counts, kinds, seeds)
def test_the_order_of_replies_does_not_matter_and_none_is_asked_for_in_vain(count, kinds, seed):
    passed, known, rng = luck(seed, 0.4), {}, random.Random(seed)
    while pending := deal(count, [1] * kinds, known.get).pending:
        known |= {slot: passed(slot) for slot in rng.sample(pending, max(1, len(pending) // 2))}
    assert set(known) == set(deal(count, [1] * kinds, passed).tried)


def test_a_defect_that_always_fails_passes_its_share_on():
    tried = deal(40, [1] * 4, lambda slot: slot[0] != 2).tried
    assert Counter(kind for kind, _ in tried) == {0: 14, 1: 13, 2: 10, 3: 13}


@given(st.text(), st.text())
def test_any_names_give_an_id_that_is_one_short_file_name(category, defect):
    for name in (sample_id(category, defect, 0), safe_name(category)):
        assert name[0] != "." and not set(name) & set("/\\:*?[]\0 ")
        assert len(name.encode()) < 240


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 500)), max_size=8), st.integers(0, 12))
def test_a_ledger_cut_short_keeps_every_whole_entry(tmp_path_factory, entries, cut):
    file = tmp_path_factory.mktemp("ledger") / "ledger.jsonl"
    for ticket, cents in entries:
        Ledger(file).record({ticket: cents / 100})
    with file.open("ab") as torn:
        torn.write(b'\n{"torn": 12345}'[:cut])
    Ledger(file).record({"last": 1})
    assert Ledger(file).spent == (sum(dict(entries).values()) + 100) / 100
