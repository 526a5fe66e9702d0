import pytest
from support.detectors import part, spotted
from support.picture_files import grainy, scene, tree

from mirage_ds.sources.discover import UnclearSource, find_photos

NUMBERED = ["2024-05-01", "01.05.2024", "20240501_1200", "17", "lot_17", "Charge 4711", "L2024A", "AB-1234"]
NUMBERED += ["cam1", "camB", "Kamera 2", "相机1", "2024年5月1日", "May 2024", "KW12", "images"]


@pytest.mark.parametrize("name", NUMBERED)
def test_dates_and_numbers_ask_no_question(tmp_path, name):
    tree(tmp_path, ["gear/a.png", f"gear/{name}/a.png", "gear/3/a.png", "bolt/a.png"])
    assert len(find_photos(tmp_path).categories["gear"]) == 3
    assert sum(map(len, find_photos(tmp_path / "gear").categories.values())) == 3


@pytest.mark.parametrize(
    "name", ["stain", "rework", "Nacharbeit", "汚れ", "брак", "stain_1", "lot 7 burr", "3/x y"]
)
@pytest.mark.parametrize("source", ["", "gear"])
def test_a_named_subfolder_stops_the_build_until_the_good_photos_are_named(tmp_path, name, source):
    tree(tmp_path, ["gear/a.png", "gear/3/a.png", f"gear/{name}/a.png"])
    with pytest.raises(UnclearSource, match="set apart"):
        find_photos(tmp_path / source)
    (tmp_path / "gear/good").mkdir()
    (tmp_path / "gear/a.png").rename(tmp_path / "gear/good/a.png")
    assert [photo.path.parent.name for photo in find_photos(tmp_path / source).categories["gear"]] == ["good"]


@pytest.mark.parametrize(
    "files",
    [
        "gear/bon/a.png gear/mauvais/a.png bolt/a.png",
        "2024-05-01/a.png 2024-05-02/a.png rework/a.png",
        "scratch/a.png stain/a.png propre/a.png",
        "images/a.png images/stain/a.png",
        "a.png 2024/stain/a.png",
        "a.png line/a.png",
        "images/a.png checked/b.png",
        "gear/images/a.png gear/stain/a.png",
        "train/a.png train/stain/a.png test/a.png",
        "gear/a.png scratched_gear/a.png",
        "train/0/a.png train/1/a.png",
    ],
)
def test_other_signs_of_sorting(tmp_path, files):
    with pytest.raises(UnclearSource, match="set apart"):
        find_photos(tree(tmp_path, files))


@pytest.mark.parametrize(
    ("good", "others"),
    [
        ("4711/a.png gear/a.png", ""),
        ("bolt/a.png gear/a.png", "gear_ng/a.png"),
        ("bolt/a.png stained_glass/stained_glass_1.png", ""),
        ("ok_1.png ok_2.png", "stain_1.png"),
        ("1.png 2.png 3.png 4.png 5.png good_example.png", ""),
    ],
)
def test_what_is_not_ambiguous(tmp_path, good, others):
    categories = find_photos(tree(tmp_path, f"{good} {others}")).categories
    assert " ".join(photo.file for photos in categories.values() for photo in photos) == good


def test_a_picture_of_the_rig_beside_products_is_left_out(tmp_path):
    source = find_photos(
        scene(tmp_path, "a/1.png a/2.png b/1.png:bad b/2.png:bad", {"rig.jpg": grainy(0)[:50]})
    )
    assert (list(source.categories), source.left_out) == (["a", "b"], ("rig.jpg",))


def test_folders_that_show_one_product_are_no_two_products_until_they_are_named(tmp_path):
    photos = {f"{'mauvais' if n % 2 else 'bon'}/{n}.png": part(n) for n in range(12)}
    scene(tmp_path, "", {name: spotted(it, 0)[0] if "mauvais" in name else it for name, it in photos.items()})
    with pytest.raises(UnclearSource, match="bon and mauvais look like one product"):
        find_photos(tmp_path)
    assert list(find_photos(tmp_path, products=["Bon", "mauvais"]).categories) == ["bon", "mauvais"]
