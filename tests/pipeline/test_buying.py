"""`--buy N`: an image model makes N samples, and grafts of them make up the count."""

from collections import Counter

import numpy as np
import pytest
from support.builds import accept, correct, decoded, reject, rows, save_photos

from mirage_ds import MirageError, build, load, split
from mirage_ds.actions.reading import up_to_date


@pytest.fixture(autouse=True)
def more_photos(photos):
    save_photos(photos, range(24))


def donors(out):
    return Counter(row["donor_id"] for row in rows(out).values() if row["donor_id"])


def test_only_n_are_quoted_and_bought_and_the_rest_are_grafts_of_them(paid, server, out):
    quote = paid(count=40, buy=4, dry_run=True).quote
    assert (quote.requests, quote.worst_requests) == (4, 8)
    category = paid(count=40, buy=4).manifest.categories["cap"]
    assert len(server.log) == 4 and category.counts == {"dark spot": 20, "rim chip": 20}
    assert (
        list(donors(out).values()) == [9] * 4 and "fewer different defects" in (out / "README.md").read_text()
    )
    samples, normals = rows(out), rows(out, "normal")
    for row in samples.values():
        outside = decoded(row["mask"]) == 0
        assert np.array_equal(
            decoded(row["image"])[outside], decoded(normals[row["source_id"]]["image"])[outside]
        )
        assert not row["donor_id"] or samples[row["donor_id"]]["defect_type"] == row["defect_type"]
    assert len({row["source_id"] for row in samples.values()}) > 4
    for side in split(load(out, with_normals=True), 0.3).values():
        assert any(side["donor_id"]) and {*side["donor_id"], *side["source_id"]} - {""} <= set(side["id"])


def test_raising_n_buys_the_difference_and_raising_the_count_nothing(paid, server, out):
    paid(count=12, buy=2)
    first = rows(out)
    paid(count=18)
    assert len(server.log) == 2 and first.keys() < rows(out).keys()
    paid(count=18, buy=6)
    assert len(server.log) == 6 and list(donors(out).values()) == [2] * 6
    paid(count=18, buy=3)
    assert len(server.log) == 6 and len(donors(out)) == 6


def test_rejecting_a_donor_takes_its_grafts_along_unless_they_were_accepted(paid, server, out):
    paid(count=12, buy=3)
    donor = next(iter(donors(out)))
    liked = next(name for name, row in rows(out).items() if row["donor_id"] == donor)
    accept(out, liked), reject(out, donor)
    up_to_date(out)
    assert donors(out)[donor] == 1 and len(rows(out)) == 9 and len(server.log) == 3
    paid(count=12)
    assert liked in rows(out) and len(rows(out)) == 12 and len(donors(out)) == 4 and len(server.log) == 4


def test_correcting_a_donor_makes_its_grafts_again(paid, out):
    paid(count=8, buy=2)
    before, donor = rows(out), next(iter(donors(out)))
    correct(out, donor)
    up_to_date(out)
    changed = {name for name, row in rows(out).items() if row != before[name]}
    assert changed == {name for name, row in before.items() if donor in (name, row["donor_id"])}


def test_what_was_bought_before_stays(paid, server, out):
    paid(count=6)
    paid(count=12, buy=2)
    assert len(server.log) == 6 and list(donors(out).values()) == [1] * 6


def test_a_cap_that_stops_the_buying_still_gives_grafts(paid, server, out):
    paid(count=20, buy=10, max_cost=0.3, concurrency=1)
    assert 0 < len(server.log) == len(donors(out)) < 10
    paid(count=20)
    assert len(server.log) == 10 and list(donors(out).values()) == [1] * 10


def test_a_painter_has_nothing_to_buy(photos):
    with pytest.raises(MirageError, match="--buy needs an image model"):
        build(photos, count=4, buy=2)
