"""Folders that released versions wrote must open, whole. Never make these archives again: migrate instead."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support.builds import DifferenceMasker, quicken, rows
from support.products import disc
from support.services import serving

import mirage_ds
from mirage_ds.dataset.shards import identity
from mirage_ds.editors.framing import plan_frame
from mirage_ds.legacy.windows import window_focus
from mirage_ds.pipeline.plan import seeded
from mirage_ds.pipeline.tasks import MaskTask, ScoreTask
from mirage_ds.processes.task import Model
from mirage_ds.store.results import Edit
from mirage_ds.store.workspace import Workspace
from mirage_ds.types import Row, Sample

ARCHIVES = sorted((Path(__file__).parent / "stored").glob("format-*.zip"))
COUNTS = {"format-1": (6, 10, 1, 8, 2), "format-2": (26, 30, 2, 28, 4)}
"""Samples, all rows, accepted rows, attempts and decisions."""


@pytest.fixture(params=ARCHIVES, ids=lambda file: file.stem)
def stored(request, tmp_path, monkeypatch):
    """`cap` is by the stand-in for Gemini, with a reject and reviews, and `nut` is painted.

    Format 2 adds a real example with its grafts, a region, a removed type and a removed category.
    """
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile(request.param) as archive:
        archive.extractall("stored")
    return tmp_path / "stored"


@pytest.fixture
def counts(request, stored):
    return COUNTS[request.node.callspec.params["stored"].stem]


def test_the_dataset_loads_with_every_row(stored, counts):
    from datasets import load_dataset

    loaded = mirage_ds.load(stored, with_normals=True)
    assert (len(load_dataset(str(stored), split="train")), len(loaded), sum(loaded["reviewed"])) == counts[:3]
    assert all(np.array(row["mask"]).any() == (row["defect_type"] != "good") for row in loaded)


def test_the_work_folder_resumes_with_its_reviews_and_its_spending(stored, counts):
    before, spent = rows(stored), json.loads((stored / "mirage.json").read_bytes())["spent_usd"]
    assert (len(Workspace(stored).outcomes()), len(Workspace(stored).decisions())) == counts[3:]
    for seal in stored.glob("work/written/*.seal"):
        seal.unlink()
    assert mirage_ds.build(out=stored).manifest.spent_usd == spent > 0
    assert rows(stored) == before


def test_its_replies_are_still_found(stored, monkeypatch):
    quicken(monkeypatch.setattr)
    before = rows(stored)
    for result in stored.glob("work/results/*/cap-*.json"):
        result.unlink()
    with serving(monkeypatch) as server:
        mirage_ds.build(out=stored, max_cost=5)
    assert not server.log and rows(stored).keys() == before.keys()


def test_a_rerun_keeps_ids_pixels_and_shard_names_with_no_request_and_no_masker(stored, monkeypatch):
    quicken(monkeypatch.setattr)
    before, shards, masked = rows(stored), sorted(stored.glob("*/*/*.parquet")), DifferenceMasker.calls
    for file in (*stored.glob("work/written/*.seal"), *shards):
        file.unlink()
    with serving(monkeypatch) as server:
        mirage_ds.build(out=stored, max_cost=5)
    assert rows(stored) == before and sorted(stored.glob("*/*/*.parquet")) == shards
    assert not server.log and DifferenceMasker.calls == masked


class LaterEdit(Edit):
    added: str | None = None


class LaterSample(Sample):
    added: str | None = None


class LaterScoreTask(ScoreTask):
    added: str | None = None


def test_heatmaps_and_scores_keep_the_keys_of_format_1_when_a_field_is_added():
    def model(spec):
        return Model(loader="mirage_ds.any:loader", spec=spec)

    edit = LaterEdit(picture="p", window=(0, 0, 4, 4), valid="v")
    assert (
        MaskTask(model=model("dinov2"), source="s", edit=edit, keywords=("chip",)).key == "e4754e0a0a9069db"
    )
    fields = {"source": "s", "image": "i", "category": "cap", "defect": "chip"}
    assert LaterScoreTask(model=model("model"), filter="clip", **fields).key == "dc3cc08b58e49d17"


def test_a_field_that_is_added_renames_only_the_shards_that_set_it():
    fields = {"id": "a", "source_id": "b", "source_file": "c", "category": "d"}
    old, unset, used = (
        identity([Row(sample, Path("image.png"))])
        for sample in (Sample(**fields), LaterSample(**fields), LaterSample(**fields, added="x"))
    )
    assert old == unset != used


def test_the_window_that_was_sent_of_a_large_photo_stays_where_it_was():
    photo = disc((2000, 3000), centre=(0.7, 0.4))[0]
    frame = plan_frame(photo.shape, [(1024, 1024)], lambda: window_focus(photo), seeded("id"))
    assert frame.window == (1689, 289, 1024, 1024)
