import pytest
from support.picture_files import tree

from mirage_ds.errors import MirageError
from mirage_ds.sources.folders import MAX_DEPTH, list_images, pair_by_name


def paired(root, images="i", masks="m"):
    pairs = pair_by_name(root / images, root / masks)
    return [" ".join(path.relative_to(root).as_posix() for path in pair) for pair in pairs]


def test_listing_is_recursive_and_skips_litter_and_loops(tmp_path):
    tree(tmp_path, "b.PNG bad/a.jpg x.png/a.bmp .git/a.png ._b.PNG $RECYCLE.BIN/a.png a.txt")
    (tmp_path / "bad/loop").symlink_to(tmp_path)
    assert list_images(tmp_path) == [tmp_path / name for name in ("b.PNG", "bad/a.jpg", "x.png/a.bmp")]


def test_the_depth_limit(tmp_path):
    with pytest.raises(MirageError, match="folders deep"):
        list_images(tree(tmp_path, "d/" * MAX_DEPTH + "a.png"))


def test_pairs_go_by_name_and_not_by_order(tmp_path):
    expected = [
        "i/1.jpg m/1_mask.png",
        "i/10.png m/10_GT.bmp",
        "i/2.jpg m/2.jpg.png",
        "i/IMG.v2.png m/img.v2.png",
        "i/face_mask.png m/face_mask_mask.png",
        "i/sub/1.png m/sub/1.png",
    ]
    assert paired(tree(tmp_path, " ".join(expected))) == expected


@pytest.mark.parametrize(("mask", "folder"), [("i/a_mask.png", "i"), ("i/m/a.png", "i/m")])
def test_masks_may_lie_among_the_pictures(tmp_path, mask, folder):
    assert paired(tree(tmp_path, ["i/a.png", mask]), masks=folder) == [f"i/a.png {mask}"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("i/a.png i/b.png m/a.png", r"No mask .*b\.png"),
        ("i/a.png m/a.png m/b.png", r"No picture .*b\.png"),
        ("i/a.png m/a.png m/a.bmp", r"several masks: .*a\.bmp, .*a\.png"),
        ("i/a.png i/a.jpg m/a.png", r"several pictures: .*a\.jpg, .*a\.png"),
        ("i/a.txt m/a.png", "no pictures"),
    ],
)
def test_unmatched_and_ambiguous_files_are_named(tmp_path, files, message):
    with pytest.raises(MirageError, match=message):
        paired(tree(tmp_path, files))
