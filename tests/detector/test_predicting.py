import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from support.detectors import part, spotted, table

import mirage_ds
from mirage_ds.detector.found import claimed

SCRIPT = Path(__file__).parents[2] / "scripts" / "predict_with_onnxruntime.py"
GREY = part(102, grey=True)


@pytest.fixture
def new(tmp_path):
    """Photos as users save them: turned by EXIF, with 12 bits, with an alpha channel, in folders."""
    folder = tmp_path / "new"
    (folder / "line 2").mkdir(parents=True)
    Image.fromarray(part(100)).convert("RGBA").save(folder / "a.png")
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(spotted(part(101, size=(140, 120)), 1)[0]).save(folder / "line 2/a.jpg", exif=turned)
    Image.fromarray(np.rint(GREY * (4095 / 255)).astype(np.uint16)).save(folder / "deep.png")
    return folder


def without(blocked, code, *arguments):
    script = f"import sys; sys.modules.update(dict.fromkeys({blocked})); {code}"
    result = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_predict_and_the_bare_script_agree_without_torch(model, new, out):
    without(["torch", "onnx"], "from mirage_ds.cli import main; main()", "predict", model, new, "--out", out)
    rows = table(out)
    assert list(rows) == ["a.png", "deep.png", "line 2/a.jpg"]
    heatmap = Image.open(out / rows["line 2/a.jpg"]["heatmap"])
    assert (heatmap.mode, heatmap.size) == ("I;16", (140, 120))
    assert Image.open(out / rows["line 2/a.jpg"]["overlay"]).size == (140, 120)
    run = f"import runpy; runpy.run_path({str(SCRIPT)!r})"
    lines = without(["torch", "cv2", "mirage_ds"], run, model / "disc.onnx", *(new / name for name in rows))
    for line, row in zip(lines.splitlines(), rows.values(), strict=True):
        _, score, verdict = line.split("\t")
        assert float(score) == pytest.approx(float(row["score"]), abs=0.3)
        assert (verdict == "defective") == (row["defective"] == "true")


def test_every_form_of_a_photo_gets_the_same_score(detector, new):
    deep = Image.open(new / "deep.png")
    forms = [
        GREY,
        np.dstack([GREY] * 3),
        deep,
        np.asarray(deep),
        new / "deep.png",
        (new / "deep.png").read_bytes(),
    ]
    assert len({detector.predict(form).score for form in forms}) == 1
    assert detector.predict(Image.open(new / "line 2/a.jpg")).heatmap.shape == (120, 140)
    with pytest.raises(mirage_ds.MirageError, match="float64"):
        detector.predict(GREY / 255)


def test_an_unreadable_photo_is_named_and_never_passes(model, new, out, cli):
    (new / "cut.png").write_bytes((new / "a.png").read_bytes()[:500])
    (new / "phone.heic").write_bytes(b"no")
    Image.fromarray(GREY.astype(np.uint16) * 256).save(new / "too bright.png")
    (new / "a.png").rename(new / "=1+1.png")
    result = cli("predict", model, new, "--out", out)
    rows = table(out)
    assert result.exit_code == 1 and len(rows) == 6 and rows["./=1+1.png"]["score"]
    for name in ("cut.png", "phone.heic", "too bright.png"):
        assert name in result.stderr and (rows[name]["defective"], rows[name]["score"]) == ("true", "")


def test_a_rerun_replaces_its_own_output_and_never_inspects_it(model, new, cli):
    cli("predict", model, new, "--out", new)
    assert list(new.glob("overlays/line 2/*"))
    shutil.rmtree(new / "line 2")
    assert cli("predict", model, new, "--out", new).exit_code == 0
    assert list(table(new)) == ["a.png", "deep.png"] and not list(new.glob("overlays/line 2/*"))
    assert "about to be replaced" in cli("predict", model, new / "heatmaps", "--out", new).stderr


@pytest.mark.parametrize("mine", ["overlays/mine.jpg", "predictions.csv"])
def test_the_users_files_are_not_replaced(model, new, out, cli, mine):
    (out / mine).parent.mkdir(parents=True)
    (out / mine).write_text("Mine.")
    assert cli("predict", model, new / "a.png", "--out", out).exit_code == 1
    assert (out / mine).read_text() == "Mine."


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("detector.json", '{"format_version": 3}', "Upgrade"),
        ("detector.json", "{", "damaged"),
        ("disc.onnx", "cut off", "train again"),
    ],
)
def test_a_damaged_or_newer_model_is_named(model, tmp_path, file, content, message):
    shutil.copy(model / "detector.json", tmp_path)
    (tmp_path / file).write_text(content)
    with pytest.raises(mirage_ds.MirageError, match=message):
        mirage_ds.Detector.load(tmp_path)


def test_a_dataset_is_no_model_and_a_missing_gpu_is_no_cpu(dataset, model):
    with pytest.raises(mirage_ds.MirageError, match="it is a dataset"):
        mirage_ds.Detector.load(dataset)
    with pytest.raises(mirage_ds.MirageError, match="--device cuda:99"):
        mirage_ds.Detector.load(model, device="cuda:99")


def test_no_table_outlives_a_failed_run(model, new, out, cli):
    Path("cut.onnx").write_text("cut off")
    for arguments in (["cut.onnx", new], [model, "nowhere"], [model, new, "--threshold", "high"]):
        assert cli("predict", model, new / "a.png", "--out", out).exit_code == 0
        assert cli("predict", *arguments, "--out", out).exit_code == 1
        assert not [file for file in out.rglob("[!.]*") if file.is_file()]


def test_every_file_is_judged_or_named(model, out, cli):
    photos, good, broken = Path("photos"), Image.fromarray(part(100)), Image.fromarray(spotted(part(1), 1)[0])
    (photos / "thumbs").mkdir(parents=True)
    judged = ["IMG_0007", "8.png.part", "thumbs/1.png", ".hidden.png"]
    for name in judged:
        broken.save(photos / name, "PNG")
    good.save(photos / "pages.tif", save_all=True, append_images=[broken.copy()])
    good.save(photos / "frames.png", save_all=True, append_images=[broken.copy()])
    with tifffile.TiffWriter(photos / "preview.tif") as tiff:
        tiff.write(np.array(broken))
        tiff.write(np.array(broken)[::4, ::4], subfiletype=1)
    (photos / "link").symlink_to("gone")
    (photos / "9.png.part").write_bytes(b"")
    others = ["._8.png", "NOTES", "labels.json", "made"]
    for name in others[:3]:
        (photos / name).write_text("Not a photo.")
    cli("predict", model, photos / "IMG_0007", "--out", "first")
    Path("first/overlays").rename(photos / "made")
    result, rows = cli("predict", model, photos, "--out", out), table(out)
    assert result.exit_code == 1 and {row["defective"] for row in rows.values()} == {"true"}
    assert {name for name, row in rows.items() if row["score"]} == {*judged, "preview.tif"}
    assert {name for name, row in rows.items() if not row["score"]} == {
        "pages.tif",
        "frames.png",
        "link",
        "9.png.part",
    }
    assert json.loads((out / "predictions.json").read_bytes())["not_judged"] == others
    assert "2 pages" in rows["pages.tif"]["note"] and "labels.json" in result.stdout


def test_a_photo_that_exhausts_the_memory_fails_alone(model, new, out, cli, monkeypatch):
    predict, unlucky = mirage_ds.Detector.predict, [GREY.shape]

    def limited(self, photo):
        if photo.shape[:2] == (120, 140) or (photo.shape in unlucky and unlucky.pop()):
            raise RuntimeError("Failed to allocate memory for requested buffer")
        return predict(self, photo)

    monkeypatch.setattr(mirage_ds.Detector, "predict", limited)
    assert "not enough memory" in cli("predict", model, new, "--out", out).stderr
    assert [(bool(row["score"]), name) for name, row in table(out).items()] == [
        (True, "a.png"),
        (True, "deep.png"),
        (False, "line 2/a.jpg"),
    ]


def test_a_second_run_at_once_is_refused_and_the_users_files_stay(model, new, out, cli):
    with claimed(out, new):
        assert "Another mirage-ds command" in cli("predict", model, new, "--out", out).stderr
    cli("predict", model, new, "--out", out)
    mine = [out / "overlays/mine.jpg", out / "overlays/line 2/notes.txt", out / "overlays/b.png.jpg"]
    for file in mine:
        file.write_text("Mine.")
    assert cli("predict", model, new / "a.png", "--out", out).exit_code == 0
    (new / "a.png").rename(new / "b.png")
    assert "in the way" in cli("predict", model, new, "--out", out).stderr
    assert sorted(out.glob("overlays/**/[!.]*.*")) == sorted(mine)
