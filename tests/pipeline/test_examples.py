"""`--examples`: real defects as rows, as grafts, and in splits."""

import shutil
from collections import Counter

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.builds import decoded, photo, rows, save_photos

from mirage_ds import MirageError, build, load, split
from mirage_ds.pipeline.examples import deal_photos
from mirage_ds.store.state import CategoryState, Example, Photo


@pytest.fixture
def examples(tmp_path):
    for seed, kind in ((20, "pit"), (21, "pit"), (22, "blot")):
        image, mask = photo(seed), np.zeros((64, 64), np.uint8)
        image[cv2.circle(mask, (seed + 8, 30), 5, 255, -1) > 0] //= 3
        (tmp_path / "real" / kind).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / "real" / kind / f"{seed}.png")
        Image.fromarray(mask).save(tmp_path / "real" / kind / f"{seed}_mask.png")
    return tmp_path / "real"


def origins(out):
    return Counter(
        "real" if row["real"] else "graft" if row["donor_id"] else "own" for row in rows(out).values()
    )


def test_examples_join_as_real_rows_and_grafts_stay_with_their_donors(photos, examples, out):
    build(save_photos(photos, range(12)), out=out, count=24, examples=examples)
    assert origins(out) == {"real": 3, "graft": 18, "own": 6}
    samples, normals = rows(out), rows(out, "normal")
    for row in samples.values():
        image, mask = decoded(row["image"]), decoded(row["mask"]) > 0
        if row["real"]:
            assert np.array_equal(image, np.array(Image.open(examples / row["source_file"])))
        else:
            assert np.array_equal(image[~mask], decoded(normals[row["source_id"]]["image"])[~mask])
        assert not row["donor_id"] or samples[row["donor_id"]]["defect_type"] == row["defect_type"]
    for side in split(load(out, with_normals=True), 0.3).values():
        assert len(side) and {*side["donor_id"], *side["source_id"]} - {""} <= set(side["id"])


def test_examples_that_come_later_push_out_painted_samples_but_no_bought_one(
    paid, server, photos, examples, out
):
    build(photos, out="painted", count=8)
    build(out="painted", examples=examples)
    assert origins("painted") == {"real": 3, "graft": 6, "own": 2}
    paid()
    bought = rows(out).keys()
    paid(graft_share=0.5, examples=examples, max_cost=None)
    assert (
        origins(out) == {"real": 3, "graft": 3, "own": 6}
        and bought < rows(out).keys()
        and len(server.log) == 6
    )


def test_a_paid_build_buys_only_its_share_and_sends_no_example(paid, server, examples, out):
    assert paid(graft_share=0.5, examples=examples, dry_run=True).quote.requests == 3 and not out.exists()
    paid(graft_share=0.5, examples=examples)
    assert origins(out) == {"real": 3, "graft": 3, "own": 3} and len(server.log) == 3


def test_a_real_row_leaves_only_when_it_is_discarded(photos, examples, out):
    build(photos, out=out, count=6, examples=examples)
    first = rows(out)
    shutil.rmtree(examples / "blot")
    with pytest.raises(MirageError, match="1 real sample"):
        build(out=out)
    shutil.move(examples, "elsewhere")
    build(out=out)
    assert rows(out) == first
    build(out=out, examples="elsewhere", discard=True)
    assert origins(out)["real"] == 2 and "blot" not in {row["defect_type"] for row in rows(out).values()}


def test_an_example_among_the_good_photos_is_an_error(photos, examples):
    shutil.copy(examples / "pit" / "20.png", photos / "9.png")
    with pytest.raises(MirageError, match=r"also among the good photos, as 9\.png"):
        build(photos, count=2, examples=examples)


@given(st.integers(1, 40), st.integers(0, 9), st.integers(0, 20))
def test_photos_are_dealt_evenly_and_keep_their_donor_when_more_come(count, donors, more):
    def photos(prefix, number):
        return [Photo(id=f"{prefix}{n}", file="", picture="", shape=(1, 1)) for n in range(number)]

    given = [
        Example(defect="", photo=each, image="", mask="", area=0, marks={}) for each in photos("d", donors)
    ]
    state = CategoryState(name="cap", photos=photos("p", count), examples=given)
    first = deal_photos(state)
    each = Counter(first.values())
    assert bool(first) == bool(donors) and max(each.values(), default=0) - min(each.values(), default=0) <= 1
    assert first.items() <= deal_photos(state.but(photos=photos("p", count + more), donors=first)).items()
