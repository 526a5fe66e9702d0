"""Builds with the procedural editor."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest
from PIL import Image
from support.builds import decoded, photo, rows, save_photos, snapshot, start, wait_for

from mirage_ds import MirageError, build, runtime
from mirage_ds.pipeline import editing
from mirage_ds.store.lock import locked


def test_labels_are_right_by_construction(tmp_path, out):
    save_photos(tmp_path / "parts" / "cap", size=(96, 64))
    save_photos(tmp_path / "parts" / "nut", grey=True)
    build(tmp_path / "parts", out=out, count=20)
    samples, normals = rows(out), rows(out, "normal")
    assert Counter(row["category"] for row in samples.values()) == {"cap": 20, "nut": 20}
    for row in samples.values():
        image, mask = decoded(row["image"]), decoded(row["mask"])
        source = np.array(Image.open(tmp_path / "parts" / row["source_file"]))
        assert np.array_equal(source, decoded(normals[row["source_id"]]["image"]))
        assert image.shape == source.shape and set(np.unique(mask)) == {0, 255}
        assert np.array_equal(image[mask == 0], source[mask == 0]) and not np.array_equal(image, source)
        ys, xs = np.nonzero(mask)
        assert row["bbox"] == [xs.min(), ys.min(), np.ptp(xs) + 1, np.ptp(ys) + 1]
        assert row["mask_area"] == (mask > 0).mean() and 0 < row["change_score"] <= 1
        assert (row["editor"], row["masker"], row["clip_score"]) == ("procedural", "exact", None)


def test_a_seed_fixes_the_rows_and_a_larger_count_extends_them(photos, tmp_path):
    build(photos, out="a", count=8)
    first = rows("a")
    build(photos, out="a", count=20)
    build(photos, out="b", count=20)
    build(photos, out="c", count=20, seed=1)
    assert first.items() <= rows("a").items() and rows("a") == rows("b")
    assert rows("a").keys().isdisjoint(rows("c"))


def test_load_dataset_sees_every_rebuild(photos, out):
    from datasets import load_dataset

    for count in (4, 9, 3):
        build(photos, out=out, count=count)
        assert len(load_dataset(str(out), split="train")) == count


def test_a_rerun_with_nothing_to_do_and_a_new_category_leave_the_shards_alone(tmp_path, out):
    save_photos(tmp_path / "parts" / "cap")
    build(tmp_path / "parts", out=out, count=5)
    before = snapshot(out / "data") | snapshot(out / "normal") | snapshot(out / "work" / "pictures")
    build(tmp_path / "parts", out=out, count=5)
    save_photos(tmp_path / "parts" / "nut", range(4, 8))
    build(tmp_path / "parts", out=out, count=7, category="nut")
    assert before.items() <= snapshot(out).items()
    assert Counter(row["category"] for row in rows(out).values()) == {"cap": 5, "nut": 7}


def test_a_rerun_restores_a_shard_that_was_deleted(photos, out):
    build(photos, out=out, count=3)
    first = rows(out)
    next(out.glob("data/*/*.parquet")).unlink()
    build(photos, out=out, count=3)
    assert rows(out) == first


def test_options_that_are_left_out_keep_their_value_until_defaults_is_passed(photos, out):
    build(photos, out=out, count=5, seed=3, editor="cutpaste")
    first = rows(out)
    build(out=out, count=6)
    assert first.items() < rows(out).items()
    build(photos, out=out, count=6, defaults=True)
    assert {row["editor"] for row in rows(out).values()} == {"procedural"}


def test_a_source_may_move_gain_photos_and_hold_duplicates(photos, out, tmp_path):
    build(photos, out=out, count=8)
    first = rows(out)
    moved = save_photos(photos.rename(tmp_path / "renamed [old]"), range(4, 9))
    shutil.copy(moved / "0.png", moved / "copy of 0.png")
    build(moved, out=out, count=30)
    assert first.items() <= rows(out).items()
    assert len(rows(out)) == 30 and len(rows(out, "normal")) == 9


def test_a_photo_that_is_taken_away_takes_its_samples_along(photos, out):
    build(photos, out=out, count=16)
    others = {name: row for name, row in rows(out).items() if row["source_file"] != "0.png"}
    assert len(others) < 16
    (photos / "0.png").unlink()
    build(photos, out=out, count=16)
    assert others.items() < rows(out).items() and len(rows(out)) == 16
    assert "0.png" not in {row["source_file"] for row in (rows(out) | rows(out, "normal")).values()}


def test_an_output_inside_the_source_is_not_read_back(photos):
    for _ in range(2):
        built = build(photos, out=photos / "synth", count=3)
    assert list(built.manifest.categories) == ["cap"] and built.manifest.normals == 4


@pytest.mark.parametrize("name", ["all", "normal", "Kappe [größe 2]", "螺丝 #1"])
def test_any_folder_name_gives_a_dataset_that_loads(tmp_path, out, name):
    from mirage_ds import load

    save_photos(tmp_path / ".hidden" / name)
    (category,) = build(tmp_path / ".hidden" / name, out=out, count=2).manifest.categories
    assert len(load(out, category=category, with_normals=True)) == 6


def test_16_bit_photos_share_one_recorded_mapping(tmp_path, out):
    folder = tmp_path / "xray"
    folder.mkdir()
    for name, gain in (("dim", 4), ("bright", 16)):
        Image.fromarray(photo(0, grey=True).astype(np.uint16) * gain).save(folder / f"{name}.png")
    assert build(folder, out=out, count=2).manifest.categories["xray"].making.bits == 12
    means = {row["source_file"]: decoded(row["image"]).mean() for row in rows(out, "normal").values()}
    assert means["bright.png"] == pytest.approx(4 * means["dim.png"], rel=0.02)
    Image.fromarray(photo(1, grey=True).astype(np.uint16) * 256).save(folder / "deeper.png")
    with pytest.raises(MirageError, match=r"deeper\.png uses 16 bits"):
        build(folder, out=out, count=2)


def test_roi_and_area_limits_hold(photos, out, tmp_path):
    roi = np.zeros((64, 64), np.uint8)
    roi[:, :32] = 1
    Image.fromarray(roi).save(tmp_path / "roi.png")
    build(photos, out=out, count=12, roi="roi.png", min_area=0.005, max_area=0.05)
    assert len(rows(out)) == 12
    for row in rows(out).values():
        assert not decoded(row["mask"])[:, 32:].any() and 0.005 <= row["mask_area"] <= 0.05


def test_nothing_published_names_a_local_path(photos, out, catalogue, tmp_path):
    catalogue.write_text('[[cap]]\nname = "deep scratch"\ndescription = "A line."', encoding="utf-8")
    build(photos, out=out, count=2, defects=catalogue, work=tmp_path / "replies")
    for file in (out / "README.md", out / "mirage.json"):
        assert tmp_path.name not in file.read_text(encoding="utf-8")
    assert {row["defect_type"] for row in rows(out).values()} == {"deep scratch"}


def test_a_folder_of_someone_elses_files_is_refused_and_untouched(photos, out):
    out.mkdir()
    (out / "README.md").write_text("mine", encoding="utf-8")
    with pytest.raises(MirageError, match="not empty"):
        build(photos, out=out, count=1)
    assert [file.name for file in out.iterdir()] == ["README.md"]


def test_two_builds_cannot_write_one_folder(photos, out):
    build(photos, out=out, count=1)
    with locked(out):
        second = start("build", photos, "--out", out, "--count", 2)
        assert "Another mirage-ds command" in second.communicate()[0] and second.returncode == 1


def test_a_kill_leaves_the_last_dataset_loadable_and_a_rerun_finishes(photos, out):
    build(photos, out=out, count=4)
    first = rows(out)
    process = start("build", photos, "--out", out, "--count", 150)
    wait_for(lambda: len(list(out.glob("work/results/*/*.json"))) > 20, process)
    process.kill()
    process.communicate()
    assert rows(out) == first
    build(photos, out=out, count=150)
    build(photos, out="unbroken", count=150)
    assert rows(out) == rows("unbroken")


def test_a_newer_work_folder_is_refused(photos, out):
    build(photos, out=out, count=1)
    (out / "work" / ".mirage").write_bytes(b"99\n")
    with pytest.raises(MirageError, match="newer mirage-ds"):
        build(photos, out=out, count=1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere"], "nowhere"),
        (["empty"], "No defect-free training photos"),
        (["broken"], "bad.png"),
        ([], "Name SOURCE"),
        (["cap", "--count", "0"], "--count cannot be '0'"),
        (["cap", "--max-cost", "nan"], "--max-cost cannot be"),
        (["cap", "--min-area", "0.5", "--max-area", "0.1"], "--min-area is larger"),
        (["cap", "--category", "cup"], "Did you mean 'cap'"),
        (["cap", "--editor", "gemni"], "Did you mean 'gemini'"),
        (["cap", "--masker", "dino"], "Did you mean 'dinov2'"),
        (["cap", "--editor", "gemini", "--masker", "exact"], "knows its mask"),
        (["cap", "--defects", "odd.toml"], "cannot paint these defects of 'cap': 'wrong label'"),
        (["cap", "--roi", "broken/small.png"], "is 12 x 12 px"),
        (["cap", "--editor", "gemini", "--base-url", "http://localhost:1/v1"], "openai models only"),
        (["cap", "--editor", "openai", "--base-url", "http://me:secret@localhost:1"], "may hold a key"),
        (["cap", "--batch"], "--batch needs"),
        (["cap", "--push"], "--repo"),
        (["cap", "--recipe", "mvtech"], "mvtec, visa"),
        (["cap", "--recipe", "typo.toml"], "typo.toml: Unknown option 'cuont'. Did you mean 'count'?"),
    ],
)
def test_bad_input_gets_a_short_error_that_names_the_cause(photos, tmp_path, cli, arguments, cause):
    (tmp_path / "empty").mkdir()
    (save_photos(tmp_path / "broken") / "bad.png").write_bytes(b"not a picture")
    Image.new("L", (12, 12), 255).save(tmp_path / "broken" / "small.png")
    (tmp_path / "typo.toml").write_text("cuont = 3", encoding="utf-8")
    (tmp_path / "odd.toml").write_text('[[cap]]\nname = "wrong label"\ndescription = "x"', encoding="utf-8")
    result = cli("build", *arguments)
    assert result.exit_code == 1 and cause in result.output and "secret" not in result.output
    assert not list(tmp_path.glob("*/mirage.json"))


def test_the_command_names_the_dataset_after_the_source_and_sums_it_up(photos, cli):
    assert "3 kept" in cli("build", "cap", "--count", 3).output
    assert json.loads(cli("info", "cap-synth", "--json").output)["samples"] == 3


def test_real_photos_give_three_categories_from_their_training_photos(real_data, out):
    manifest = build(real_data / "inspection", out=out, count=4).manifest
    assert [category.samples for category in manifest.categories.values()] == [4, 4, 4]
    assert all("/train/good/" in row["source_file"] for row in rows(out, "normal").values())


def test_a_lack_of_memory_is_a_message_and_large_photos_get_few_threads(photos, cli, monkeypatch):
    monkeypatch.setattr(runtime, "cores", lambda: 16)
    assert [runtime.threads_for(pixels) for pixels in (10**6, 24 * 10**6, 80 * 10**6)] == [16, 2, 1]
    monkeypatch.setattr(editing, "paste", lambda *_: np.empty(2**60, np.uint8))
    result = cli("build", photos, "--count", 1)
    assert result.exit_code == 1 and "not enough memory" in result.output


def test_a_rerun_names_the_stored_photos_that_turn_out_to_show_defects(photos, out):
    build(photos, out=out, count=8)
    first = rows(out)
    Image.fromarray(np.pad(np.full((8, 8), 255, np.uint8), 28)).save(photos / "2_mask.png")
    with pytest.raises(MirageError, match=r"no longer be taken as good.\ncap: 2\.png: marked"):
        build(photos, out=out)
    assert rows(out) == first
    build(photos, out=out, discard=True)
    assert "2.png" not in {row["source_file"] for row in (rows(out) | rows(out, "normal")).values()}
