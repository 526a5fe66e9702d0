from contextlib import suppress

import cv2
import numpy as np
import pytest
from support.products import board, disc, glass_ring, surface
from support.scenes import Setup

from mirage_ds.editors.painter import Limits
from mirage_ds.editors.procedural import Procedural
from mirage_ds.editors.procedural.kinds import KINDS
from mirage_ds.editors.procedural.naming import kind_of
from mirage_ds.editors.procedural.study import study_photos
from mirage_ds.errors import MirageError
from mirage_ds.types import Defect, Rejected

NAMES = [defect.name for defect in Procedural.defects]
MARKS = [kind.name for kind in KINDS if not kind.is_whole and kind.name != "bend"]
NO_LIMITS = Limits()


def entry(name, *keywords):
    return Defect(name=name, description="", keywords=keywords)


def paintings(photo, name, count=6, limits=NO_LIMITS):
    brush = Procedural().study([photo])
    return [brush.paint(photo, entry(name), limits, np.random.default_rng(seed)) for seed in range(count)]


def wheel():
    product = np.zeros((200, 200), np.uint8)
    cv2.circle(product, (100, 100), 62, 1, 16)
    for ends in (((40, 100), (160, 100)), ((100, 40), (100, 160))):
        cv2.line(product, *ends, 1, 12)
    return np.where(product, surface((200, 200), contrast=2) + 50, 25).astype(np.uint8), product > 0


def change(painting, photo):
    return np.atleast_3d(cv2.absdiff(painting.image, photo)).max(axis=2)[painting.mask]


def test_each_kind_answers_to_its_own_name():
    assert {"scratch", "crack", "stain", "dent", "hole", "contamination"} < set(NAMES)
    assert [kind_of(defect).name for defect in Procedural.defects] == NAMES


@pytest.mark.parametrize(
    ("defect", "kind"),
    [
        (entry("rim chip", "flake"), "chip"),
        (entry("Deep_Scratches"), "scratch"),
        (entry("rust stain"), "corrosion"),
        (entry("hairline crack"), "crack"),
        (entry("oil stain", "hole"), "stain"),
        (entry("bent-lead"), "bend"),
        (entry("Kratzer", "scratch"), "scratch"),
        (entry("missing material"), "chip"),
        (entry("loose thread"), "fibre"),
        (entry("stripped thread"), None),
        (entry("chips on the rim"), "chip"),
        (entry("black spot"), "stain"),
        (entry("moulding flash"), "burr"),
        (entry("bridged chip legs"), None),
        (entry("blocked opening", "hole"), None),
        (entry("white mould", "fuzz"), None),
        (entry("missing cap", "hole"), None),
        (entry("missing hole"), None),
        (entry("swapped wires", "colour"), None),
        (entry("misprinted label", "ink"), None),
        (entry("missing component"), "missing_part"),
        (entry("Part_is_absent"), "missing_part"),
        (entry("extra piece"), "doubled_part"),
        (entry("duplicated components"), "doubled_part"),
        (entry("part out of place"), "misplaced_part"),
        (entry("misaligned component"), "misplaced_part"),
        (entry("extra glue"), None),
        (entry("displaced cap"), "bend"),
        (entry("double scratch"), "scratch"),
        (entry("shifted stain"), "stain"),
        (entry("skewed lead", "bent"), "bend"),
        (entry("misaligned cap", "bent"), None),
        (entry("wrong part"), None),
        (entry("wrong colour"), "recoloured_part"),
        (entry("two parts swapped"), "exchanged_parts"),
        (entry("rotated component"), "turned_part"),
        (entry("broken in half"), "broken_through"),
        (entry("double feed"), "stacked_part"),
        (entry("warped plate"), "crease"),
        (entry("Fehlteil", "missing"), None),
        (entry("accidental crusty shortcut"), None),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_catalogue_entries_map_by_whole_words(defect, kind):
    assert getattr(kind_of(defect), "name", None) == kind


def test_a_region_turns_a_named_part_structural_but_leaves_a_mark_a_mark():
    assert kind_of(entry("displaced cap"), in_region=True).name == "misplaced_part"
    assert kind_of(entry("double scratch"), in_region=True).name == "scratch"


def test_a_named_part_is_painted_only_where_a_region_shows_it():
    photo, components, _ = board()
    roi = np.zeros_like(components)
    roi[45:95, 40:90] = True
    assert Procedural().can_paint_in_region(entry("missing chip")) and not Procedural().can_paint(
        entry("missing chip")
    )
    (painting,) = paintings(photo, "missing chip", 1, Limits(roi))
    assert painting.mask[components & roi].all()


def test_refuses_what_it_cannot_paint():
    with pytest.raises(MirageError, match=r"cannot paint 'missing cap'.*scratch"):
        paintings(disc()[0], "missing cap")


@pytest.mark.parametrize("name", MARKS)
@pytest.mark.parametrize(
    ("tone", "background"), [(150, 20), (24, 10), (235, 255)], ids=["mid", "dark", "pale"]
)
def test_defects_are_visible_and_on_the_product(name, tone, background):
    photo, product = disc(tone=tone, background=background, centre=(0.4, 0.6))
    for painting in paintings(photo, name, 4):
        assert product[painting.mask].mean() > 0.5
        assert np.percentile(change(painting, photo), 75) >= 6


@pytest.mark.parametrize("name", MARKS)
@pytest.mark.parametrize(("least", "most"), [(0, 0.002), (0.01, 0.015)])
def test_narrow_limits_are_met_by_placement(name, least, most):
    photo, _ = disc((160, 160))
    roi = np.zeros((160, 160), bool)
    roi[20:110, 80:] = True
    for painting in paintings(photo, name, 3, Limits(roi, least, most)):
        assert least <= painting.mask.mean() <= most
        assert not painting.mask[~roi].any()


def test_most_marks_are_small_and_some_are_large():
    photo = surface((200, 200))
    areas = [
        painting.mask.mean() for name in ("hole", "stain", "wear") for painting in paintings(photo, name, 25)
    ]
    assert min(areas) < 0.002 and np.median(areas) < 0.03 and max(areas) > 0.1


@pytest.mark.parametrize("name", ["scratch", "hole", "stain", "wear", "chip"])
@pytest.mark.parametrize("area", [0.002, 0.02])
def test_real_defects_set_the_size(name, area):
    photo, _ = disc((200, 200))
    areas = [painting.mask.mean() for painting in paintings(photo, name, 9, Limits(areas=(area,)))]
    assert 0.5 < np.median(areas) / area < 2


def test_most_marks_lie_where_real_defects_were_seen():
    photo = surface((160, 160))
    favoured = np.zeros((160, 160), bool)
    favoured[20:50, 100:130] = True
    near = cv2.dilate(favoured.view(np.uint8), np.ones((15, 15))) > 0
    hits = [near[each.mask].mean() for each in paintings(photo, "hole", 40, Limits(favoured=favoured))]
    assert 0.65 < np.mean(hits) < 0.95


@pytest.mark.parametrize("name", MARKS)
def test_masks_have_no_specks_and_no_pinholes(name):
    for painting in paintings(board()[0], name, 4):
        for side in (painting.mask, np.pad(~painting.mask, 1, constant_values=True)):
            areas = cv2.connectedComponentsWithStats(side.astype(np.uint8))[2][1:, cv2.CC_STAT_AREA]
            assert len(areas) == 1 or areas.min() >= 10


def test_a_chip_shows_the_background():
    photo, product = disc(grey=True)
    bitten = [
        (np.abs(each.image[product].astype(int) - 20) < 10).any() for each in paintings(photo, "chip", 8)
    ]
    assert np.mean(bitten) > 0.6


def test_a_chip_works_on_an_inner_rim():
    photo, radius = glass_ring()
    for painting in paintings(photo, "chip", limits=Limits(roi=abs(radius - 0.43) < 0.1)):
        assert radius[painting.mask].min() < 0.45
        assert np.mean(radius[painting.mask] > 0.38) > 0.6


@pytest.mark.parametrize(
    ("name", "rows", "areas", "obstacle"),
    [
        ("chip", slice(56, 72), (0, 1), "the region has no edge or rim"),
        ("missing part", slice(56, 72), (0, 1), "no part was found in the region"),
        ("stain", slice(None), (0, 0.00005), "the area limit is too small for it"),
        ("hole", slice(56, 72), (0.2, 1), "the least area is too large for it"),
    ],
)
def test_a_defect_without_a_place_says_why(name, rows, areas, obstacle):
    roi = np.zeros((128, 128), bool)
    roi[rows, rows] = True
    with pytest.raises(Rejected, match=obstacle):
        paintings(surface(contrast=1), name, 1, Limits(roi, *areas))


def suited(photo):
    return {defect.name: defect.share for defect in Procedural().study([photo]).suited(Procedural.defects)}


def test_kinds_are_left_out_only_for_want_of_a_place_and_share_equally():
    texture, part = suited(surface((200, 200), contrast=8)), suited(wheel()[0])
    assert part.keys() - texture.keys() == {"bend", "broken_through", "burr", "stacked_part"}
    assert texture.keys() >= {"corrosion", "crack", "wear"} and set(part.values()) == {None}
    assert "bend" not in suited(disc((200, 200))[0]) and "fray" not in part


def test_a_part_is_broken_right_through():
    photo, _ = disc((200, 200), grey=True)
    counts = [
        np.sum(
            cv2.connectedComponentsWithStats((each.image > 50).view(np.uint8))[2][1:, cv2.CC_STAT_AREA] > 200
        )
        for each in paintings(photo, "broken_through", 12)
    ]
    assert counts.count(2) >= 4


def test_a_broken_off_end_shows_the_ground_with_its_texture():
    photo, part = Setup("bracket", "cloth", (200, 60, 40), (70, 110, 150)).photos(1)[0]
    for painting in paintings(photo, "broken_through", 4):
        red, _, blue = np.moveaxis(painting.image.astype(int), 2, 0)
        gone = painting.mask & part & (blue > red)
        assert gone.sum() > 20 and blue[gone].std() > 0.5 * photo[~part][:, 2].std()


def test_a_bend_moves_material_and_loses_none():
    photo = np.full((160, 240), 30, np.uint8)
    photo[68:92, 30:210] = 170
    photo += surface((160, 240), contrast=2) - 124
    middle = np.zeros(photo.shape, bool)
    middle[:, 70:170] = True
    for painting in paintings(photo, "bend", 8, Limits(middle)):
        thickness, before = ((each > 80).sum(axis=0)[30:210] for each in (painting.image, photo))
        assert ((painting.image > 80) != (photo > 80)).any()
        assert abs(thickness.sum() / before.sum() - 1) < 0.02 and thickness.min() > 0.7 * before.min()


def test_a_burr_stands_out_from_the_outline():
    photo, product = disc((200, 200), grey=True)
    for painting in paintings(photo, "burr"):
        assert painting.image[~product].max() > 70 > photo[~product].max()


def test_a_chip_can_break_a_spoke_right_through():
    photo, _ = wheel()
    openings = [
        cv2.connectedComponents((each.image < 60).astype(np.uint8))[0]
        for each in paintings(photo, "chip", 12)
    ]
    assert min(openings) < cv2.connectedComponents((photo < 60).astype(np.uint8))[0]


def test_a_second_whole_part_is_masked_whole_and_its_openings_are_not():
    photo, product = wheel()
    brush, found = Procedural().study([photo]), []
    for seed in range(8):
        with suppress(Rejected):  # On so thin a part, some tries lie too far beside it.
            found.append(brush.paint(photo, entry("stacked_part"), NO_LIMITS, np.random.default_rng(seed)))
    largest = max(found, key=lambda each: each.mask.sum())
    assert 0.9 < largest.mask.sum() / product.sum() < 1.35
    assert product[largest.mask].mean() > 0.6


def test_large_worn_patches_run_along_the_grain():
    photo = cv2.resize(surface((12, 240), contrast=6), (240, 240))
    masks = [each.mask for each in paintings(photo, "wear", 30, Limits(areas=(0.12,)))]
    spreads = np.array([np.std(np.nonzero(mask), axis=1) for mask in masks])
    assert np.mean(spreads[:, 0] > spreads[:, 1]) > 0.7


def test_a_colour_in_the_name_is_painted():
    photo, _ = disc()
    for painting in paintings(photo, "blue stain"):
        red, _, blue = (painting.image.astype(int) - photo)[painting.mask].mean(axis=0)
        assert blue > red + 10


def test_a_grey_photo_stored_as_rgb_stays_grey():
    photo = np.dstack([disc(grey=True)[0]] * 3)
    for name in MARKS:
        assert not np.ptp(paintings(photo, name, 1)[0].image, axis=2).any()


def test_covered_surface_gets_the_photos_grain():
    def grain(noise):
        photo, _ = disc((200, 200), noise=noise, grey=True)
        painted = paintings(photo, "residue", 4)
        inner = [cv2.erode(each.mask.astype(np.uint8), np.ones((5, 5))) > 0 for each in painted]
        fine = [
            cv2.Laplacian(each.image, cv2.CV_32F)[mask] for each, mask in zip(painted, inner, strict=True)
        ]
        return np.median(np.abs(np.concatenate(fine))) / np.median(np.abs(cv2.Laplacian(photo, cv2.CV_32F)))

    assert 0.7 < grain(3) < 1.5 and 0.7 < grain(8) < 1.5


def test_a_pattern_that_repeats_in_every_photo_is_not_variation():
    same = study_photos([surface(contrast=25) + surface(contrast=2, seed=s) // 2 - 64 for s in range(1, 5)])
    different = study_photos([surface(contrast=25, seed=seed) for seed in range(4)])
    assert different.variation.mean() > 5 * same.variation.mean()


def test_changes_exceed_the_variation_of_good_parts():
    photo = surface(contrast=18)
    variation = np.median(study_photos([photo]).variation)
    assert (
        min(np.percentile(change(each, photo), 75) for each in paintings(photo, "stain", 20))
        > 1.5 * variation
    )


def test_soft_photos_are_measured_as_soft():
    sharp, _ = disc((256, 256), noise=0)
    assert study_photos([sharp]).blur < 0.8
    assert study_photos([cv2.GaussianBlur(sharp, (0, 0), 2)]).blur == pytest.approx(2, abs=0.4)


def test_the_product_is_found_in_each_photo_of_an_unregistered_set():
    photos = [disc((120, 300), centre=(x, 0.5), seed=1) for x in (0.2, 0.5, 0.8)]
    brush = Procedural().study([photo for photo, _ in photos])
    for photo, product in photos:
        assert (
            product[brush.paint(photo, entry("stain"), NO_LIMITS, np.random.default_rng(0)).mask].mean() > 0.9
        )
