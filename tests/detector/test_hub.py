from support.detectors import part

import mirage_ds
from mirage_ds.detector.folder import read_index
from mirage_ds.detector.report import Index


def test_a_model_is_pushed_privately_and_loaded_by_its_id(model, detector, hub, cli):
    assert cli("push", model, "--repo", "discs").exit_code == 0
    repo = hub.repos["mirage/discs"]
    files = {"README.md", "detector.json", *read_index(model).categories["disc"].files}
    assert repo.private and set(repo.commits[0].added) == files
    assert "load('mirage/discs'" in repo.files["README.md"].decode()
    assert mirage_ds.Detector.load("mirage/discs").predict(part(0)).score == detector.predict(part(0)).score


def test_a_push_exposes_and_overwrites_nothing_unasked(model, hub, cli):
    report = read_index(model).categories["disc"].model_copy(update={"file": "nut.onnx"})
    hub.create("mirage/open", private=False)
    hub.create("mirage/other", {"model.safetensors": b"theirs"})
    hub.create("mirage/nuts", {"detector.json": Index(categories={"nut": report}).model_dump_json().encode()})
    for name, message in {"open": "--public", "other": "did not make", "nuts": "would drop nut"}.items():
        assert message in cli("push", model, "--repo", name).stderr
        assert not hub.repos[f"mirage/{name}"].commits


def test_a_model_goes_public_only_without_a_deleted_one_in_its_history(model, hub, cli):
    repo = hub.create("mirage/discs", {"secret.onnx": b"features"})
    repo.commit({}, ["secret.onnx"])
    assert "holds secret" in cli("push", model, "--repo", "discs", "--public").stderr and repo.private
