"""The scripts and notebooks for consumers, at a small size."""

import re
import runpy
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from support.datasets import make_dataset

import mirage_ds

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return make_dataset(tmp_path_factory.mktemp("examples"), clip=True)


@pytest.fixture
def script(folder, monkeypatch, capsys):
    def run(name, *options):
        path = ROOT / "loading_scripts" / f"{name}.py"
        assert "mirage_ds" not in path.read_text()
        monkeypatch.setattr(sys, "argv", [name, str(folder), *options])
        runpy.run_path(str(path), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_filter_script(script):
    options = ["--config=tile", "--defect-type=stain", "--min-clip-score=0.25"]
    assert script("filter_samples", *options) == "tile, stain: 2\n"
    with pytest.raises(SystemExit, match="No sample"):
        script("filter_samples", "--min-change-score=2")


def test_stream_script(script):
    assert script("stream_samples", "--defect-type=stain", "--take=3").count("stain at") == 3


def test_dataloader_script_keeps_each_mask_on_its_defect(script, folder):
    assert (
        script("torch_dataloader", "--size=32")
        == "3 batches of images (8, 3, 32, 32) and masks (8, 1, 32, 32)\n"
    )
    pairs = runpy.run_path(str(ROOT / "loading_scripts" / "torch_dataloader.py"))["Pairs"]
    for image, mask in pairs(mirage_ds.load(folder), 32):
        assert set(mask.unique().tolist()) == {0, 1}
        assert image[:, mask[0] == 1].mean() < 0.5 * image[:, mask[0] == 0].mean()


def run_notebook(name, folder, parameters):
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    next(
        cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])
    ).source += parameters
    NotebookClient(notebook, resources={"metadata": {"path": str(folder)}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    return "".join(output.get("text", "") for output in outputs)


def test_the_second_notebook_trains_on_what_the_first_builds(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    assert "of 8 samples" in run_notebook("build_from_your_photos", tmp_path, "\nCOUNT = 8")
    printed = run_notebook("train_a_segmenter", tmp_path, "\nSIZE, STEPS, PRETRAINED = 32, 2, False")
    assert 0 < float(re.search(r"pixel AP: (\S+)", printed)[1]) <= 1
