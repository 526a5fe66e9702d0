"""Defects of whole parts, with the real model, on drawn products."""

import contextlib
import functools
import itertools

import cv2
import numpy as np
import pytest
from PIL import Image
from support.assemblies import bag, board, figure
from support.builds import rows
from support.products import surface

from mirage_ds import MirageError, build
from mirage_ds.editors.painter import Limits
from mirage_ds.editors.parts import describing
from mirage_ds.editors.parts.faults import FAULTS
from mirage_ds.editors.procedural import Procedural
from mirage_ds.types import Defect, Rejected

pytestmark = pytest.mark.usefixtures("with_parts")
OF_PARTS = [defect for defect in Procedural.defects if defect.name in {fault.name for fault in FAULTS}]


def biscuit(seed):
    """Its chips lie anywhere, and their number varies."""
    rng, photo = np.random.default_rng(seed), np.full((256, 256, 3), 50, np.uint8)
    cv2.circle(photo, (128, 128), 95, (215, 170, 110), -1, cv2.LINE_AA)
    for centre in rng.integers(72, 184, (rng.integers(3, 9), 2)):
        cv2.circle(photo, centre, int(rng.integers(5, 11)), (60, 35, 25), -1, cv2.LINE_AA)
    return photo, None


def cloth(seed):
    return surface((200, 200), contrast=15, seed=seed), None


@functools.cache
def brush(product):
    return Procedural().study([product(seed)[0] for seed in range(16)])


def painted(product, name, seeds=range(8)):
    for seed in seeds:
        photo = product(seed)[0]
        yield (
            photo,
            brush(product).paint(
                photo, Defect(name=name, description=""), Limits(), np.random.default_rng(seed)
            ),
        )


def suited(product):
    return {defect.name.split("_")[0] for defect in brush(product).suited(OF_PARTS)}


def on_board(photo):
    """How many screws and caps there are."""
    red, _, blue = np.moveaxis(photo.astype(int), 2, 0)
    things = cv2.morphologyEx((np.maximum(red, blue) > 130).view(np.uint8), cv2.MORPH_CLOSE, np.ones((7, 7)))
    return int(np.sum(cv2.connectedComponentsWithStats(things)[2][1:, cv2.CC_STAT_AREA] > 60))


def test_only_what_the_good_photos_rule_out_is_a_defect():
    assert suited(board) == {"missing", "doubled", "misplaced", "exchanged", "recoloured"}
    assert {"missing", "doubled"} <= suited(bag) <= {"missing", "doubled", "recoloured"}
    assert {"missing", "turned"} <= suited(figure)
    assert not suited(biscuit) and not suited(cloth)


def test_a_whole_part_goes_or_comes_and_all_parts_get_their_turn():
    places = set()
    for photo, painting in painted(board, "missing_part", range(12)):
        assert on_board(painting.image) == 5 and np.array_equal(
            painting.image[~painting.mask], photo[~painting.mask]
        )
        assert np.abs(np.median(painting.image[painting.mask], axis=0) - (30, 120, 60)).max() < 12
        places.add(tuple(np.argwhere(painting.mask).mean(axis=0) // (60, 192)))
    assert len(places) >= 4
    assert np.median([on_board(painting.image) for _, painting in painted(board, "doubled_part")]) == 7


def test_a_part_goes_with_its_shadow():
    def shaded(seed):
        photo = board(seed)[0]
        cap = (photo[..., 0] > 150) & (photo[..., 2] < 90)
        shadow = cv2.GaussianBlur(np.roll(cap, (7, 7), (0, 1)).astype(np.float32), (0, 0), 3) * ~cap
        return (photo * (1 - 0.45 * shadow[..., None])).astype(np.uint8), None

    roi = np.zeros((384, 384), bool)
    roi[140:250, 60:160] = True
    painting = brush(shaded).paint(shaded(0)[0], OF_PARTS[0], Limits(roi), np.random.default_rng(0))
    assert shaded(0)[0][165:230, 90:150, 1][painting.image[165:230, 90:150, 0] < 60].min() < 85
    assert np.percentile(painting.image[165:230, 90:150, 1], 1) > 100


def test_a_part_of_another_variant_is_a_defect_only_where_the_two_never_meet():
    def mixed(seed):
        return figure(seed, legs=seed // 2)

    def count(product):
        made = 0
        for seed in range(8):
            roi = np.zeros((384, 384), bool)
            roi[195:365] = True
            try:
                brush(product).paint(product(seed)[0], OF_PARTS[-1], Limits(roi), np.random.default_rng(seed))
                made += 1
            except Rejected:
                pass
        return made

    assert count(figure) >= 4 and count(mixed) == 0


@pytest.mark.parametrize("sides", [(384, 300, 350), (40, 9, 1)])
def test_photos_may_differ_in_size_and_in_colour(sides):
    photos = [cv2.resize(board(seed)[0], (sides[seed % 3] + seed, sides[0])) for seed in range(9)]
    photos[4] = photos[4][..., 1].copy()
    mixed, made = Procedural().study(photos), 0
    for seed, (photo, defect) in enumerate(itertools.product(photos[3:6], OF_PARTS)):
        with contextlib.suppress(Rejected):
            painting = mixed.paint(photo, defect, Limits(), np.random.default_rng(seed))
            assert np.array_equal(painting.image[~painting.mask], photo[~painting.mask])
            made += 1
    assert made or sides[0] < 100


@pytest.fixture
def boards(tmp_path):
    (tmp_path / "board").mkdir()
    for seed in range(6):
        Image.fromarray(board(seed)[0]).save(tmp_path / "board" / f"{seed}.png")
    return tmp_path / "board"


def test_without_the_model_a_build_names_the_option_and_that_keeps_what_is_stored(boards, out, monkeypatch):
    build(boards, out=out, count=26)
    first = rows(out)
    assert "missing_part" in {row["defect_type"] for row in first.values()}
    assert (out / "work/sheets/board-parts.jpg").is_file()

    def offline(*_, **__):
        raise OSError("offline")

    monkeypatch.setattr("mirage_ds.masks.backbones.dino.hf_hub_download", offline)
    monkeypatch.setattr(describing, "_network", describing._network.__wrapped__)
    with pytest.raises(MirageError, match="--no-parts"):
        build(boards, out="fresh", count=4)
    assert build(boards, out="fresh", count=4, parts=False).manifest.samples == 4
    build(out=out)
    build(out=out, count=52, parts=False)
    assert len(rows(out)) == 52 and first.items() <= rows(out).items()


def test_parts_join_a_dataset_that_was_built_without_them(boards, out):
    assert "missing_part" not in build(boards, out=out, count=26, parts=False).manifest.defect_types
    assert "missing_part" in build(out=out, parts=True).manifest.defect_types


def test_our_network_is_the_published_one():
    from mirage_ds.masks.backbones.pretrained import DINO, Dinov2

    picture, theirs = board(0)[0][:266, :266], Dinov2(DINO, "cpu")
    expected = theirs.forward(theirs.tensor([picture]), "")[0][0].permute(1, 2, 0).numpy()
    expected /= np.linalg.norm(expected, axis=2, keepdims=True)
    assert np.abs(describing.describe(picture) - expected).max() < 1e-4
