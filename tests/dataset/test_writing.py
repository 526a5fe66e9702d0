import dataclasses
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import datasets
import pyarrow.parquet as pq
import pytest
from support.datasets import make_contents, make_dataset

import mirage_ds
from mirage_ds import MirageError
from mirage_ds.actions.benchmarks import record_benchmark
from mirage_ds.dataset import shards
from mirage_ds.dataset.manifest import Benchmark, read_manifest
from mirage_ds.dataset.schema import arrow_schema, card_features
from mirage_ds.dataset.writing import write_dataset
from mirage_ds.store.lock import locked

TABLE = Benchmark(title="U-Net", method="Three seeds.", figures={"bottle": {"pixel AP": 0.61}})


def published(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file for file in files if "work" not in file.parts}


def stamps(folder):
    return {name: (file.stat().st_mtime_ns, file.stat().st_ino) for name, file in published(folder).items()}


def plain(folder, *config, **options):
    return datasets.load_dataset(str(folder), *config, split="train", **options)


def test_the_schema_is_the_one_datasets_would_write():
    features = datasets.Features._from_yaml_list(card_features())
    assert features.arrow_schema.equals(arrow_schema(), check_metadata=True)


def test_plain_datasets_has_configs_filters_columns_and_streaming(tmp_path):
    make_dataset(tmp_path, count=10)
    assert [len(plain(tmp_path, *config)) for config in ([], ["tile"], ["normal"])] == [20, 10, 8]
    options = {"filters": [("defect_type", "==", "stain"), ("change_score", ">=", 0.7)], "columns": ["id"]}
    for streaming in (False, True):
        rows = list(plain(tmp_path, "bottle", streaming=streaming, **options))
        assert [list(row) for row in rows] == [["id"], ["id"]]


def test_rows_keep_their_bytes_and_values(tmp_path):
    contents = make_contents(tmp_path, "tile", grey=True, clip=True)
    category = write_dataset(tmp_path, {"tile": contents}, 1.5).categories["tile"]
    table = pq.read_table(tmp_path / category.shards[0].path).to_pylist()
    assert [row["defect_type"] for row in table] == ["crack"] * 4 + ["stain"] * 4
    given = contents.samples[3]
    row = next(row for row in table if row["id"] == given.sample.id)
    assert (row["image"]["bytes"], row["mask"]["bytes"]) == (
        given.image.read_bytes(),
        given.mask.read_bytes(),
    )
    assert (row["clip_score"], row["clip_source_normal"], tuple(row["bbox"])) == (
        0.23,
        0.19,
        given.sample.bbox,
    )
    good = plain(tmp_path, "normal")[0]
    assert (good["defect_type"], good["clip_score"], good["image"].mode) == ("good", None, "L")
    assert (good["mask"].mode, good["mask"].size, good["mask"].getbbox()) == ("L", (48, 32), None)
    assert (category.counts, category.normals) == ({"crack": 4, "stain": 4}, 4)
    assert category.scores["clip_score"].model_dump() == pytest.approx(
        {"min": 0.2, "median": 0.235, "mean": 0.235, "max": 0.27}
    )


def test_no_rebuild_or_namesake_is_served_from_the_cache(tmp_path):
    first, second = tmp_path / "a" / "ds", tmp_path / "b" / "ds"
    assert len(plain(make_dataset(first))) == 16
    assert len(plain(make_dataset(first, count=12))) == len(mirage_ds.load(first)) == 24
    assert plain(make_dataset(second, count=12, seed=1))[0]["image"] != plain(first)[0]["image"]


def test_the_bytes_depend_on_neither_the_folder_nor_the_order_of_rows(tmp_path):
    for name, step in (("a", 1), ("b", -1)):
        made = make_contents(tmp_path / name, "tile")
        turned = dataclasses.replace(made, samples=made.samples[::step], normals=made.normals[::step])
        write_dataset(tmp_path / name, {"tile": turned}, 0)
    a, b = ({key: file.read_bytes() for key, file in published(tmp_path / name).items()} for name in "ab")
    assert a == b


def test_a_rerun_writes_nothing_and_needs_no_picture(tmp_path):
    contents = {"tile": make_contents(tmp_path, "tile")}
    manifest = write_dataset(tmp_path, contents, 0.1)
    before = stamps(tmp_path)
    shutil.rmtree(tmp_path / "work")
    assert write_dataset(tmp_path, contents, 0.1) == manifest
    assert stamps(tmp_path) == before


def test_importing_the_writer_loads_no_large_library():
    script = "import sys, mirage_ds.dataset.writing; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"datasets", "pyarrow", "torch", "cv2", "jinja2", "huggingface_hub"} & set(loaded)


def test_other_categories_and_the_users_files_stay_and_stale_files_go(tmp_path):
    make_dataset(tmp_path)
    for name in ("data/bottle/notes.parquet", "data/bottle/.0.partial", ".0.partial"):
        (tmp_path / name).write_text("x")
    tile = {name: stamp for name, stamp in stamps(tmp_path).items() if "tile" in name}
    manifest = read_manifest(make_dataset(tmp_path, ["bottle", "cap"], count=3))
    assert {name: each.samples for name, each in manifest.categories.items()} == {
        "bottle": 3,
        "cap": 3,
        "tile": 8,
    }
    assert tile.items() < stamps(tmp_path).items()
    assert set(published(tmp_path)) == {
        "README.md",
        "mirage.json",
        "data/bottle/notes.parquet",
        *manifest.files,
    }


def test_deleted_files_are_written_again(tmp_path):
    before = published(make_dataset(tmp_path))
    for name in ("README.md", *read_manifest(tmp_path).files):
        (tmp_path / name).unlink()
    assert published(make_dataset(tmp_path)) == before


def test_a_kill_at_any_step_leaves_a_whole_dataset_that_the_next_run_mends(tmp_path, monkeypatch):
    folder, moments = make_dataset(tmp_path / "ds", ["tile"]), []
    contents = {"tile": make_contents(folder, "tile", count=10, seed=1)}

    def copying(step):
        def copy_first(*arguments, **options):
            moments.append(shutil.copytree(folder, tmp_path / f"moment{len(moments)}"))
            return step(*arguments, **options)

        return copy_first

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copying(Path.replace))
        patch.setattr(Path, "unlink", copying(Path.unlink))
        write_dataset(folder, contents, 0)
    counts = set()
    for moment in moments:
        counts |= {len(list(plain(moment, streaming=True, columns=["id"]))), len(mirage_ds.load(moment))}
        write_dataset(moment, contents, 0)
        assert published(moment).keys() == published(folder).keys()
        assert (moment / "README.md").read_bytes() == (folder / "README.md").read_bytes()
    assert counts == {8, 10}


def test_shards_and_row_groups_are_cut_by_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "GROUP_BYTES", 15_000)
    monkeypatch.setattr(shards, "SHARD_BYTES", 60_000)
    category = read_manifest(make_dataset(tmp_path, ["tile"], count=40)).categories["tile"]
    assert len(category.shards) > 2
    for shard in category.shards:
        parquet, total = pq.ParquetFile(tmp_path / shard.path), 0
        for index in range(parquet.num_row_groups):
            rows = parquet.read_row_group(index).to_pylist()
            size = sum(len(row["image"]["bytes"]) + len(row["mask"]["bytes"]) for row in rows)
            assert size <= 15_000
            assert len({row["defect_type"] for row in rows}) == 1
            total += size
        assert total <= 60_000
    assert len(plain(tmp_path)) == 40


def test_a_category_without_samples_or_without_normals_loads(tmp_path):
    make_dataset(tmp_path, ["capped"], count=0)
    assert set(plain(tmp_path)["defect_type"]) == {"good"}
    imported = dataclasses.replace(make_contents(tmp_path, "imported"), normals=[])
    write_dataset(tmp_path, {"imported": imported}, 0)
    assert (len(plain(tmp_path)), len(plain(tmp_path, "normal"))) == (8, 4)
    assert len(mirage_ds.load(tmp_path, category="capped")) == 0
    assert len(mirage_ds.load(tmp_path, category="imported", with_normals=True)) == 8


def test_any_text_is_a_category(tmp_path):
    own = ["metal nut [2]", "瓶子", "Cap", "1.0", "no", "__x__"]
    renamed = ["all", "normal", "default", "cap", "../up", "a\n---\nb: *c", "..", "con", "長" * 99]
    folder = make_dataset(tmp_path / "ds", own + renamed, count=1, photos=1)
    assert os.listdir(tmp_path) == ["ds"]  # noqa: PTH208
    assert len(plain(folder)) == len(plain(folder, "normal")) == 15
    configs = {name: category.config for name, category in read_manifest(folder).categories.items()}
    assert {name for name, config in configs.items() if config == name} == set(own)
    for name in ("metal nut [2]", "1.0", "__x__", "all", "長" * 99):
        assert list(plain(folder, configs[name])["category"]) == [name]


def test_a_defect_cannot_be_called_good(tmp_path):
    with pytest.raises(MirageError, match="Rename that defect"):
        make_dataset(tmp_path, defect_types=["good"])


def test_a_benchmark_stays_until_the_rows_it_measured_change(tmp_path):
    make_dataset(tmp_path)
    record_benchmark(tmp_path, TABLE.model_copy(update={"method": "One seed."}))
    record_benchmark(tmp_path, TABLE)
    make_dataset(tmp_path, ["bottle"], spent_usd=2)
    assert read_manifest(make_dataset(tmp_path, ["tile"], count=2)).benchmarks == (TABLE,)
    assert "| bottle | 0.61 |" in (tmp_path / "README.md").read_text()
    assert read_manifest(make_dataset(tmp_path, ["bottle"], count=2)).benchmarks == ()
    assert "U-Net" not in (tmp_path / "README.md").read_text()


def test_a_second_writer_is_refused_at_once(tmp_path):
    with locked(make_dataset(tmp_path)), pytest.raises(MirageError, match="Another mirage-ds command"):
        record_benchmark(tmp_path, TABLE)
    assert record_benchmark(tmp_path, TABLE).benchmarks == (TABLE,)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: json.dumps({"format_version": 99, "news": 1}), "version 99.*Upgrade"),
        (lambda text: text[:40], "is damaged"),
        (lambda text: text.replace("data/tile", "data/../.."), "is damaged.*path"),
    ],
)
def test_a_manifest_that_cannot_be_used_says_why(tmp_path, change, message):
    file = make_dataset(tmp_path) / "mirage.json"
    file.write_text(change(file.read_text()))
    with pytest.raises(MirageError, match=message):
        read_manifest(tmp_path)
