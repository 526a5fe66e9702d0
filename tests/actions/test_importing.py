import numpy as np
import pytest
from PIL import Image
from support.builds import decoded, photo, quicken, rows, save_photos

from mirage_ds import load
from mirage_ds.masks.threshold import iou


def spotted(seed):
    image, mask = photo(seed), np.zeros((64, 64), bool)
    mask[10 + seed : 24 + seed, 20:36] = True
    image[mask] = 20
    return image, mask


def save(pixels, file):
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(file)


@pytest.fixture
def folders(tmp_path):
    """Names that sort differently as images and as masks."""
    for seed, name in ((0, "spot/1"), (1, "spot/10"), (9, "blot/1")):
        image, mask = spotted(seed)
        save(image, tmp_path / "nut" / "images" / f"{name}.png")
        save(mask.astype(np.uint8), tmp_path / "nut" / "masks" / f"{name}_mask.png")
    return [
        "import",
        "--images",
        "nut/images",
        "--masks",
        "nut/masks",
        "--out",
        "out",
        "--generator",
        "GLASS",
    ]


def test_folders_pair_by_name_and_find_their_source_photos(folders, tmp_path, out, cli):
    assert cli(*folders, "--good", save_photos(tmp_path / "good")).exit_code == 0
    found = {row["source_file"]: row for row in rows(out).values()}
    for file, seed, kind in (("0.png", 0, "spot"), ("1.png", 1, "spot"), ("", 9, "blot")):
        row, (image, mask) = found[file], spotted(seed)
        assert np.array_equal(decoded(row["image"]), image) and np.array_equal(decoded(row["mask"]) > 0, mask)
        assert (row["category"], row["defect_type"], row["editor"], row["masker"]) == (
            "nut",
            kind,
            "GLASS",
            "imported",
        )
        assert row["change_score"] > 0.5 and (row["source_id"] in rows(out, "normal")) == bool(file)
    assert len(load(out, defect_type="spot", with_normals=True)) == 6


def test_a_mask_of_another_size_is_an_error(folders, tmp_path, cli):
    save(np.ones((32, 32), np.uint8), tmp_path / "nut" / "masks" / "spot" / "1_mask.png")
    result = cli(*folders)
    assert result.exit_code == 1 and "1_mask.png" in result.output


def test_an_import_never_overwrites_a_built_category(folders, tmp_path, cli):
    cli("build", save_photos(tmp_path / "parts" / "nut"), "--out", "out", "--count", 1)
    assert "already has a built category" in cli(*folders).output


def test_the_authors_tracking_file_is_aligned_and_masked(tmp_path, out, cli, monkeypatch):
    quicken(monkeypatch.setattr)
    save_photos(tmp_path / "data" / "nut" / "train" / "good")
    lines = ["Object;Defect;defect_synonym;img_path;base_img_path;full_prompt"]
    for seed in range(3):
        image = spotted(seed)[0] if seed < 2 else photo(seed)
        save(np.array(Image.fromarray(image).resize((96, 96))), tmp_path / "run" / "made" / f"{seed}.png")
        lines.append(
            f"nut;spot;dark mark;run\\made\\{seed}.png;{tmp_path}/data/nut/train/good/{seed}.png;Add it"
        )
    (tmp_path / "run" / "generation_tracking.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    assert "unchanged 1" in cli("import", "--tracking", "run/generation_tracking.csv", "--out", out).output
    found = {row["source_file"]: row for row in rows(out).values()}
    assert sorted(found) == ["nut/train/good/0.png", "nut/train/good/1.png"]
    for seed, name in enumerate(sorted(found)):
        assert (
            iou(decoded(found[name]["mask"]) > 0, spotted(seed)[1]) > 0.8
            and found[name]["prompt"] == "Add it"
        )
