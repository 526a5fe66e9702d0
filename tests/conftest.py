"""Tests run offline, without the user's keys. Only the `hub_model` fixture downloads anything."""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

GUARD = Path(__file__).parent / "support" / "guard"
sys.path.insert(0, str(GUARD))
import network_guard  # noqa: E402

SCRATCH = tempfile.TemporaryDirectory(prefix="mirage-tests-")
# Workers of a parallel run inherit the offline environment, so the user's own setting is passed down.
os.environ.setdefault("USER_HF_HUB_OFFLINE", os.environ.get("HF_HUB_OFFLINE", "0"))
for name in list(os.environ):
    if name.upper().endswith("_PROXY") or name.startswith(("GEMINI_", "GOOGLE_", "OPENAI_", "HF_TOKEN")):
        del os.environ[name]
os.environ.update(
    HF_HUB_OFFLINE="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_UPDATE_DOWNLOAD_COUNTS="0",
    HF_TOKEN_PATH=f"{SCRATCH.name}/token",
    HF_ASSETS_CACHE=f"{SCRATCH.name}/assets",
    HF_DATASETS_CACHE=f"{SCRATCH.name}/datasets",
    OMP_NUM_THREADS="1",
    ORT_DISABLE_TELEMETRY="1",  # Its uploader is native code, which the guard cannot see.
    PYTHONPATH=str(GUARD),
)
network_guard.install()

pytest_plugins = ["support.fixtures"]

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def stays_on_loopback(monkeypatch):
    """Fail the test even where the refusal was caught, or happened in a thread or a child process."""
    log = Path(SCRATCH.name) / "refused"
    log.write_text("")
    monkeypatch.setenv("NETWORK_GUARD_LOG", str(log))
    yield
    assert not log.read_text(), "the test tried to leave this machine"


@functools.cache
def _download(repo):
    from mirage_ds.masks.backbones.pretrained import REVISIONS

    patterns = ["*.json", "*.txt", "model.safetensors", "open_clip_*model.*"]
    script = f"import huggingface_hub as h; h.snapshot_download({repo!r}, revision={REVISIONS.get(repo)!r}, allow_patterns={patterns}, ignore_patterns='*/*')"  # noqa: E501
    environment = os.environ | {"PYTHONPATH": "", "HF_HUB_OFFLINE": os.environ["USER_HF_HUB_OFFLINE"]}
    return subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)


@pytest.fixture(scope="session")
def hub_model():
    """`hub_model(repo)` puts a pretrained model in the cache, or skips the test with the reason."""

    def fetch(repo):
        result = _download(repo)
        if result.returncode:
            pytest.skip(f"{repo} cannot be downloaded: {result.stderr.strip().splitlines()[-1][:120]}")
        return repo

    return fetch


@pytest.fixture(scope="session")
def real_data():
    """The folder of real inspection photos and mask benchmarks, which the project may not ship."""
    folder = Path(os.environ.get("MIRAGE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not (folder / "inspection").is_dir():
        pytest.skip("no real photos: set MIRAGE_TEST_DATA to a folder with inspection/ and pairs/")
    return folder
