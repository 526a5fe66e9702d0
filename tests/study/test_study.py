import io
import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mirage_ds.errors import MirageError
from mirage_ds.sources.images import read_image
from mirage_ds.study.blinding import LONGEST_SIDE, blind, common_size
from mirage_ds.study.methods import real_photos, shared_categories
from mirage_ds.study.ranking import Vote, rank

TRUTH = {"a": 29.0, "b": 27.0, "c": 25.0, "d": 23.0, "e": 21.0}


def cast(*votes):
    return [Vote(voter="v", left=left, right=right, choice=choice) for left, right, choice in votes]


@pytest.mark.parametrize("seed", range(5))
def test_simulated_voters_recover_a_known_order(seed):
    rng, votes = random.Random(seed), []
    for _ in range(1550):
        left, right = rng.sample(sorted(TRUTH), 2)
        lead = rng.gauss(TRUTH[left] - TRUTH[right], math.sqrt(2) * 25 / 6)
        votes += cast((left, right, "tie" if abs(lead) < 1.114 else "left" if lead > 0 else "right"))
    ranking = rank(reversed(TRUTH), votes).ranking
    assert [row.method for row in ranking] == list(TRUTH)
    offset = np.mean([row.mu for row in ranking]) - 25
    assert all(abs(row.mu - offset - TRUTH[row.method]) < 3 * row.sigma < 1.2 for row in ranking)


def test_win_rate_leaves_out_ties_and_an_unseen_method_comes_last():
    votes = cast(("a", "b", "left"), ("a", "b", "right"), ("b", "a", "right"), ("b", "a", "tie"))
    rows = [(row.method, row.win_rate, row.appearances) for row in rank("cba", votes).ranking]
    assert rows == [("a", 2 / 3, 4), ("b", 1 / 3, 4), ("c", None, 0)]


def test_a_tie_draws_two_methods_together():
    def gap(*more):
        first, second = rank("ab", cast(("a", "b", "left"), *more)).ranking
        return first.mu - second.mu

    assert 0 < gap(("a", "b", "tie")) < gap()


side = st.integers(1, 5000)


@given(st.lists(st.tuples(side, side), min_size=1, max_size=5))
def test_the_common_size_enlarges_no_method(sizes):
    width, height = common_size(sizes)
    assert all(1 <= width <= min(w, LONGEST_SIDE) and 1 <= height <= min(h, LONGEST_SIDE) for w, h in sizes)


def test_a_squeezed_method_gets_its_proportions_back_and_colour_stays():
    red = [np.full((*shape, 3), (200, 0, 0), np.uint8) for shape in [(256, 256), (1000, 2000)]]
    images = [Image.open(io.BytesIO(jpeg)) for _, jpeg in blind({"small": red[:1], "real": red[1:]})]
    assert [(image.size, image.mode) for image in images] == [((256, 128), "RGB")] * 2


def test_methods_that_no_pairs_join_are_refused():
    assert shared_categories({"a": ["x"], "c": ["y", "z"], "b": ["x", "y"]}) == ["x", "y"]
    with pytest.raises(MirageError, match="a has x; b has x; c has y"):
        shared_categories({"a": ["x"], "b": ["x"], "c": ["y"], "d": ["y"]})


def lay_out(root, *files):
    for file in files:
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4)).save(root / file)


MVTEC = ["gear/train/good/1.png", "gear/test/good/2.png", "gear/test/dent/0.png"]
MVTEC += ["gear/ground_truth/dent/0_mask.png"]


@pytest.mark.parametrize(
    ("files", "given_folder", "expected"),
    [
        (MVTEC, "", "gear/test/dent/0.png"),
        (MVTEC, "gear", "gear/test/dent/0.png"),
        (MVTEC, "gear/test", "gear/test/dent/0.png"),
        (["0.jpg", "0_mask.png", "OK/1.jpg", "masks/0.png"], "", "0.jpg"),
        (["Gear/dent/0.jpg", "Gear/good/1.jpg", "cable/2.jpg"], "", "Gear/dent/0.jpg"),
        (["gear/real/gear/0.jpg", "gear/real/cable/1.jpg"], "gear/real", "gear/real/gear/0.jpg"),
    ],
)
def test_only_real_defects_of_the_category_are_taken(tmp_path, files, given_folder, expected):
    lay_out(tmp_path, *files)
    assert real_photos(tmp_path / given_folder, ["gear"]) == {"gear": [tmp_path / expected]}


@pytest.mark.parametrize(("given_folder", "categories"), [("", ["gear", "nut"]), ("good", ["gear"])])
def test_photos_of_no_clear_category_or_without_defects_are_refused(tmp_path, given_folder, categories):
    lay_out(tmp_path, "0.jpg", "good/1.jpg")
    with pytest.raises(MirageError, match="no defect photos"):
        real_photos(tmp_path / given_folder, categories)


def test_pictures_of_mixed_proportions_keep_them():
    pictures = [np.zeros(shape, np.uint8) for shape in ((100, 360), (100, 100), (360, 100))]
    for picture in pictures:
        picture[30:70, 30:70] = 255
    for _, jpeg in blind({"a": pictures, "b": pictures}):
        white = read_image(jpeg) > 200
        assert white.any(axis=0).sum() == pytest.approx(white.any(axis=1).sum(), abs=2)
