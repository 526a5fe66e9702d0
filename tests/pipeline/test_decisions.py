"""Reviews and calibration reach the shards, and a push."""

import json

import numpy as np
import pytest
from PIL import Image
from support import service_replies
from support.builds import DifferenceMasker, decoded, rows, save_photos

from mirage_ds import MirageError, build, load
from mirage_ds.actions.reference_masks import as_mask
from mirage_ds.store.workspace import Decision, Workspace
from mirage_ds.types import Rejected


def test_decisions_reach_the_next_build(paid, server, out):
    paid()
    largest = max(rows(out).values(), key=lambda row: row["mask_area"])
    paid(max_area=largest["mask_area"] * 0.999)
    workspace, before = Workspace(out), rows(out)
    dropped, accepted, corrected, *_ = before
    drawn = decoded(before[corrected]["mask"]) > 0
    drawn[: np.nonzero(drawn)[0].min() + 3] = False
    workspace.decide(dropped, Decision(verdict="reject"))
    workspace.decide(accepted, Decision(verdict="accept"))
    workspace.decide(corrected, Decision(mask=workspace.put(drawn)))
    workspace.decide(largest["id"], Decision(verdict="accept"))
    assert paid().manifest.categories["cap"].making.rejects["reviewer"] == 1
    after = rows(out)
    assert len(after) == 7 and before.keys() - after.keys() == {dropped}
    assert {name for name, row in after.items() if row["reviewed"]} == {accepted, largest["id"]}
    row, source = after[corrected], decoded(rows(out, "normal")[after[corrected]["source_id"]]["image"])
    assert row["masker"] == "user-corrected" and np.array_equal(decoded(row["mask"]) > 0, drawn)
    assert np.array_equal(decoded(row["image"])[~drawn], source[~drawn])


def test_push_applies_decisions_and_buys_nothing(paid, server, out, hub, cli):
    paid(push=True, repo="mirage/caps")
    dropped = next(iter(rows(out)))
    Workspace(out).decide(dropped, Decision(verdict="reject"))
    assert cli("push", out).exit_code == 0 and len(server.log) == 6
    published, repo = load("mirage/caps"), hub.repos["mirage/caps"]
    assert len(published) == 5 and dropped not in published["id"]
    assert repo.private and len(repo.commits) == 2 and not any(name.startswith("work") for name in repo.files)


def test_a_bare_build_push_reads_mirage_toml(photos, tmp_path, hub, cli):
    from datasets import load_dataset

    (tmp_path / "mirage.toml").write_text('source = "cap"\ncount = 3\nrepo = "mirage/mvtec-synth"', "utf-8")
    assert "Published:" in cli("build", "--push").output
    assert len(load_dataset("mirage/mvtec-synth", split="train")) == 3


def test_a_push_that_would_be_refused_is_refused_before_the_build(paid, server, photos, hub, monkeypatch):
    build(photos, out="other", count=2, push=True, repo="mirage/caps")
    with pytest.raises(MirageError, match="--replace"):
        paid(push=True, repo="mirage/caps")
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(MirageError, match="token"):
        paid(push=True, repo="mirage/new")
    assert not server.log


def test_calibration_moves_the_threshold_to_the_references_and_runs_no_model(paid, out, tmp_path, cli):
    paid(threshold=0.15)
    wanted = {name: decoded(row["mask"]) for name, row in rows(out).items()}
    paid(threshold=0.6)
    (tmp_path / "references").mkdir()
    for name in list(wanted)[:4]:
        Image.fromarray(wanted[name] // 255).save(f"references/{name}.png")
    assert "cap has 4" in cli("calibrate", out, "--references", "references").output
    workspace, fifth, masked = Workspace(out), list(wanted)[4], DifferenceMasker.calls
    workspace.decide(fifth, Decision(mask=workspace.put(wanted[fifth] > 0)))
    assert "to 1.00" in cli("calibrate", out, "--references", "references").output
    threshold = paid().manifest.categories["cap"].making.threshold
    assert threshold.value == pytest.approx(0.15, abs=0.01) and DifferenceMasker.calls == masked
    assert (threshold.references, threshold.labelled_by) == (5, "user")
    assert f"{threshold.value:.2f}"[:3] in (out / "README.md").read_text(encoding="utf-8")


def test_model_drawn_references_are_validated_capped_stored_and_credited(paid, server, out, cli, monkeypatch):
    paid(count=12)
    answer, masks = server.answer, {}

    def draw_masks(provider, kind, model, prompt, files, *rest):
        source, edit = (decoded({"bytes": file}).astype(int) for file in files)
        masks[0] = np.abs(source - edit).max(axis=2) > 40
        return answer(provider, kind, model, prompt, files, *rest)

    monkeypatch.setattr(server, "answer", draw_masks)
    monkeypatch.setattr(service_replies, "paint_blob", lambda *_: (masks[0].astype(np.uint8) * 255, None))
    server.script = ["unchanged", "text_only"]
    arguments = ["calibrate", out, "--model", "gemini:gemini-3-pro-image", "--rule", "auroc"]
    assert (
        "--max-cost" in cli(*arguments).output and "--max-cost" in cli(*arguments, "--max-cost", 0.5).output
    )
    assert len(server.log) == 12
    assert "8 references" in cli(*arguments, "--max-cost", 5).output and len(server.log) == 22
    assert cli(*arguments).exit_code == 0 and len(server.log) == 22
    manifest = json.loads((out / "mirage.json").read_bytes())
    assert manifest["categories"]["cap"]["making"]["threshold"]["labelled_by"].startswith("model-labelled")
    assert manifest["spent_usd"] > 1.5


def test_a_reference_beside_the_change_is_refused():
    heatmap, drawing = np.full((40, 40), 0.01, np.float32), np.zeros((80, 80), np.uint8)
    heatmap[5:15, 5:15], drawing[50:70, 50:70] = 0.9, 255
    with pytest.raises(Rejected, match="does not lie on"):
        as_mask(drawing, heatmap)
    assert as_mask(drawing[::-1, ::-1].copy(), heatmap).sum() == 100


def test_exact_masks_have_nothing_to_calibrate(tmp_path, out, cli):
    build(save_photos(tmp_path / "nut"), out=out, count=1)
    assert "its masks are exact" in cli("calibrate", out).output
