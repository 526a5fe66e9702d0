import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support.builds import save_photos

ROOT = Path(__file__).parents[1]
MODEL_LIBRARIES = {
    "torch",
    "transformers",
    "timm",
    "open_clip",
    "accelerate",
    "ultralytics",
    "openai",
    "google.genai",
}


def run(*arguments, cwd, path=()):
    """The command's output, and the modules that it imported with their files."""
    script = (
        "import atexit, sys\n"
        "atexit.register(lambda: print('\\0', *sys.modules, sys.modules['mirage_ds'].__file__))\n"
        "from mirage_ds.cli import main\nmain()"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([*path, os.environ["PYTHONPATH"]])}
    command = [sys.executable, "-c", script, *map(str, arguments)]
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    output, modules = result.stdout.split("\0")
    return output, modules.split()


def test_help_info_and_a_build_without_parts_load_no_model_library(tmp_path):
    build = ["build", save_photos(tmp_path / "cap"), "--out", "out", "--count", 2, "--no-parts"]
    for arguments in (["--help"], ["bench", "--help"], build, ["info", "out"]):
        assert MODEL_LIBRARIES.isdisjoint(run(*arguments, cwd=tmp_path)[1]), arguments


def test_a_wheel_builds_a_dataset_outside_the_checkout(tmp_path):
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        names = set(wheel.namelist())
    data = {file for file in (ROOT / "mirage_ds").rglob("*.*") if file.suffix not in (".py", ".pyc")}
    assert {file.relative_to(ROOT).as_posix() for file in data} <= names
    site, photos = [str(tmp_path / "site")], save_photos(tmp_path / "bottle")
    output, modules = run("build", photos, "--count", 2, "--no-parts", cwd=tmp_path, path=site)
    assert "2 kept" in output and modules[-1].startswith(site[0])
    assert "10 defects" in run("build", photos, "--recipe", "mvtec", "--dry-run", cwd=tmp_path, path=site)[0]


@pytest.mark.parametrize(("chosen", "found"), [({}, "1"), ({"ORT_DISABLE_TELEMETRY": "0"}, "0")])
@pytest.mark.parametrize(
    "code",
    [
        "from mirage_ds import Detector",
        f"import runpy; runpy.run_path({str(ROOT / 'scripts/predict_with_onnxruntime.py')!r})",
    ],
)
def test_telemetry_is_off_before_onnxruntime_loads_unless_the_user_chose(code, chosen, found, tmp_path):
    (tmp_path / "onnxruntime.py").write_text("import os, sys; sys.exit(os.getenv('ORT_DISABLE_TELEMETRY'))")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    command = [sys.executable, "-c", code]
    result = subprocess.run(command, cwd=tmp_path, env=environment | chosen, capture_output=True, text=True)
    assert result.stderr.strip() == found


def test_shipped_weights_say_how_they_were_made():
    import onnx
    from safetensors import safe_open

    origins = [safe_open(file, "np").metadata() for file in ROOT.glob("mirage_ds/**/*.safetensors")]
    for file in ROOT.glob("mirage_ds/**/*.onnx"):
        origins.append({each.key: each.value for each in onnx.load(file).metadata_props})
    assert len(origins) == 4 and all(origins), "run scripts/stamp_weights.py"
    assert all(
        len(each["commit"]) == 40 and (ROOT / each["command"].split()[1]).is_file() for each in origins
    )
