"""What every painter promises."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.builds import decoded, rows
from support.products import board, disc

from mirage_ds import MirageError, build
from mirage_ds.editors.cutpaste import CutPaste
from mirage_ds.editors.painter import Limits, Painter
from mirage_ds.editors.perlin import Perlin, perlin_noise
from mirage_ds.editors.procedural import Procedural
from mirage_ds.types import Defect, Reason, Rejected

PAINTERS = [Procedural(), Perlin(), CutPaste()]
every_painter = pytest.mark.parametrize("painter", PAINTERS, ids=lambda painter: painter.name)


def drawn(painter):
    """Those of its defects that the board has a place for. Whole parts have tests of their own."""
    return [it for it in painter.defects if it.name != "bend" and not Procedural().needs_parts(it)]


every_defect = pytest.mark.parametrize(
    ("painter", "defect"),
    [pytest.param(painter, defect, id=defect.name) for painter in PAINTERS for defect in drawn(painter)],
)


@every_painter
def test_paints_its_own_defects_and_refuses_others(painter):
    assert isinstance(painter, Painter)
    assert all(painter.can_paint(defect) for defect in painter.defects)
    assert not painter.can_paint(Defect(name="missing screw", description="A screw is absent."))


@every_defect
@pytest.mark.parametrize("grey", [False, True])
def test_changes_the_masked_pixels_and_no_others(painter, defect, grey):
    photo = board()[0][..., 1].copy() if grey else board()[0]
    photo.flags.writeable = False
    painting = painter.study([photo]).paint(photo, defect, Limits(), np.random.default_rng(0))
    assert (painting.image.shape, painting.image.dtype) == (photo.shape, np.uint8)
    assert (painting.mask.shape, painting.mask.dtype) == (photo.shape[:2], bool)
    changed = np.atleast_3d(painting.image != photo).any(axis=2)
    assert not changed[~painting.mask].any()
    assert changed[painting.mask].mean() > 0.75


@every_painter
def test_threads_get_the_pixels_of_their_seed(painter):
    photo = board()[0]
    brush = painter.study([photo])

    def paint(seed):
        defect = drawn(painter)[seed % len(drawn(painter))]
        return brush.paint(photo, defect, Limits(), np.random.default_rng(seed)).image.tobytes()

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(paint, range(19)))
    assert together == [paint(seed) for seed in range(19)]
    assert len(set(together)) == 19


@every_painter
@given(
    size=st.tuples(st.integers(1, 90), st.integers(1, 400)),
    areas=st.tuples(st.floats(0, 0.05), st.floats(0.001, 1)),
    seed=st.integers(0, 10**6),
)
def test_any_photo_gives_a_painting_within_the_limits_or_a_rejection(painter, size, areas, seed):
    photo, _ = disc(size, grey=seed % 3 == 0)
    roi = np.zeros(size, bool)
    roi[:, size[1] // 2 :] = True
    limits = Limits(roi, min(areas), max(areas))
    defect = painter.defects[seed % len(painter.defects)]
    try:
        painting = painter.study([photo]).paint(photo, defect, limits, np.random.default_rng(seed))
    except Rejected as rejection:
        assert rejection.reason is Reason.NO_PLACE
        return
    assert painting.mask.any() and not painting.mask[~roi].any()
    assert limits.min_area <= painting.mask.mean() <= limits.max_area
    assert np.array_equal(painting.image[~painting.mask], photo[~painting.mask])


@every_painter
def test_an_empty_region_is_rejected(painter):
    photo, _ = disc()
    limits = Limits(roi=np.zeros((128, 128), bool))
    with pytest.raises(Rejected, match="region"):
        painter.study([photo]).paint(photo, painter.defects[0], limits, np.random.default_rng(0))


def test_perlin_noise_is_smooth_and_zero_on_its_lattice():
    noise = perlin_noise(4, 8, np.random.default_rng(0))
    assert np.abs(noise[::64, ::32]).max() < 1e-6
    assert 0.5 < np.abs(noise).max() <= 1
    assert np.abs(np.diff(noise)).max() < 0.1


def test_cutpaste_patches_are_rectangles_of_the_papers_size():
    photo, _ = disc((256, 256))
    for seed in range(10):
        mask = CutPaste().paint(photo, CutPaste.defects[0], Limits(), np.random.default_rng(seed)).mask
        assert mask.sum() == mask.any(axis=0).sum() * mask.any(axis=1).sum()
        assert 0.019 < mask.mean() < 0.155


def test_perlin_takes_its_textures_from_a_folder_and_publishes_no_path(photos, out, tmp_path, monkeypatch):
    (tmp_path / "dtd" / "plain").mkdir(parents=True)
    with pytest.raises(MirageError, match="has none"):
        build(photos, out=out, count=4, editor="perlin:dtd")
    Image.new("RGB", (40, 30), (255, 0, 0)).save(tmp_path / "dtd" / "plain" / "red.jpg")
    build(photos, out=out, count=4, editor="perlin:dtd")
    monkeypatch.chdir(photos)
    build(out=out, count=12)
    painted = np.concatenate([decoded(row["image"])[decoded(row["mask"]) > 0] for row in rows(out).values()])
    assert np.abs(painted[:, 1] - 1.0 * painted[:, 2]).max() < 20 < np.ptp(painted, axis=1).mean()
    assert "dtd" not in (out / "mirage.json").read_text() and "**perlin**" in (out / "README.md").read_text()
