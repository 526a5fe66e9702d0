import cv2
import numpy as np
import pytest
from support.products import disc, surface

from mirage_ds.editors.painter import Limits
from mirage_ds.editors.procedural import Procedural
from mirage_ds.editors.procedural.kinds import kind_of
from mirage_ds.editors.procedural.study import study_photos
from mirage_ds.errors import MirageError
from mirage_ds.types import Defect

NAMES = [defect.name for defect in Procedural.defects]
NO_LIMITS = Limits()


def entry(name, *keywords):
    return Defect(name=name, description="", keywords=keywords)


def paintings(photo, name, count=6, limits=NO_LIMITS):
    brush = Procedural().study([photo])
    return [brush.paint(photo, entry(name), limits, np.random.default_rng(seed)) for seed in range(count)]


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
        (entry("bridged chip legs"), None),
        (entry("blocked opening", "hole"), None),
        (entry("white mould", "fuzz"), None),
        (entry("missing cap", "hole"), None),
        (entry("missing hole"), None),
        (entry("swapped wires", "colour"), None),
        (entry("misprinted label", "ink"), None),
        (entry("accidental crusty shortcut"), None),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_catalogue_entries_map_by_whole_words(defect, kind):
    assert getattr(kind_of(defect), "name", None) == kind


def test_refuses_what_it_cannot_paint():
    with pytest.raises(MirageError, match=r"cannot paint 'missing cap'.*scratch"):
        paintings(disc()[0], "missing cap")


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("tone", "background"), [(150, 20), (24, 10), (235, 255)], ids=["mid", "dark", "pale"]
)
def test_defects_are_visible_and_on_the_product(name, tone, background):
    photo, product = disc(tone=tone, background=background, centre=(0.4, 0.6))
    for painting in paintings(photo, name, 4):
        assert product[painting.mask].mean() > (0.3 if name in ("fray", "bend") else 0.6)
        assert np.percentile(change(painting, photo), 75) >= 6


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("least", "most"), [(0, 0.002), (0.01, 0.015)])
def test_narrow_limits_are_met_by_placement(name, least, most):
    photo, _ = disc((160, 160))
    roi = np.zeros((160, 160), bool)
    roi[20:110, 80:] = True
    for painting in paintings(photo, name, 3, Limits(roi, least, most)):
        assert least <= painting.mask.mean() <= most
        assert not painting.mask[~roi].any()


def test_sizes_run_from_specks_to_a_large_part():
    photo = surface()
    areas = [painting.mask.mean() for name in ("hole", "wear") for painting in paintings(photo, name, 20)]
    assert min(areas) < 0.003 and max(areas) > 0.2


def test_a_chip_shows_the_background():
    photo, product = disc(grey=True)
    for painting in paintings(photo, "chip"):
        assert (np.abs(painting.image[product].astype(int) - 20) < 10).any()


def test_a_colour_in_the_name_is_painted():
    photo, _ = disc()
    for painting in paintings(photo, "blue stain"):
        red, _, blue = (painting.image.astype(int) - photo)[painting.mask].mean(axis=0)
        assert blue > red + 10


def test_a_grey_photo_stored_as_rgb_stays_grey():
    photo = np.dstack([surface()] * 3)
    for name in NAMES:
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
