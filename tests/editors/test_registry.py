import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mirage_ds.editors.painter import Painter
from mirage_ds.editors.registry import load_editor, loads_code
from mirage_ds.errors import MirageError
from mirage_ds.providers.options import Options
from mirage_ds.providers.service import Fatal, Request
from mirage_ds.sources.images import read_image
from mirage_ds.types import Reason

PLUGINS = """
import io, time
from PIL import ImageOps
from mirage_ds.editors.cutpaste import CutPaste as MyPainter
from mirage_ds.editors.plugin import FunctionEditor

def invert(image, prompt): return ImageOps.invert(image)
def as_file(image, prompt):
    invert(image, prompt).save(file := io.BytesIO(), "BMP")
    return file.getvalue()
def declines(image, prompt): return None
def crashes(image, prompt): raise RuntimeError("out of memory")
def wrong(image, prompt): return "edited.png"

class Pipeline:
    busy = False
    def __call__(self, image, prompt):
        assert not self.busy
        self.busy = True
        time.sleep(0.01)
        self.busy = False
        return invert(image, prompt)

class HalfPainter:
    def study(self, photos): ...

whole = FunctionEditor("mine", invert, 2.0)
"""
EDIT = Request("Add a dent.", (np.full((8, 12), 55, np.uint8),))


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    (tmp_path / "my_editors.py").write_text(PLUGINS, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    sys.modules.pop("my_editors", None)


@pytest.mark.parametrize("name", ["procedural", "perlin", "cutpaste"])
def test_painters_load_by_name(name):
    assert isinstance(load_editor(name, Options()), Painter)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("procedual", "Did you mean 'procedural'"),
        ("gemni:gemini-3-pro-image", "Did you mean 'gemini'"),
        ("gemni:flash", "Did you mean 'gemini:flash'"),
        ("gemini:gemini-3-pro-imag", "Did you mean 'gemini-3-pro-image'"),
        ("cutpaste:large", "has no models"),
        ("", "Unknown editor"),
        ("no_such_module:edit", "No module named 'no_such_module'"),
        ("my_editors:absent", "no attribute 'absent'"),
        ("my_editors:HalfPainter", "lacks: name, defects, can_paint"),
    ],
)
def test_a_bad_name_is_explained(plugins, spec, message):
    with pytest.raises(MirageError, match=message):
        load_editor(spec, Options())


def test_only_a_module_and_object_loads_code():
    assert all(map(loads_code, ["os:system", "a.b:c.d", "procedural.x:y"]))
    assert not any(map(loads_code, ["procedural", "gemini", "gemini:flash", "openai:org/model", "typo"]))


@pytest.mark.parametrize("name", ["invert", "as_file", "Pipeline"])
def test_a_function_is_a_free_editor_called_one_at_a_time(plugins, name):
    editor = load_editor(f"my_editors:{name}", Options())
    with ThreadPoolExecutor(4) as pool:
        answers = [editor.read(raw) for raw in pool.map(editor.send, [EDIT] * 4)]
    assert all((read_image(answer.content) == 200).all() and answer.usd == 0 for answer in answers)


def test_a_function_may_decline_and_may_have_a_price(plugins):
    editor = load_editor("my_editors:declines", Options(price=0.1))
    answer = editor.read(editor.send(EDIT))
    assert (answer.reason, answer.usd, editor.ceiling) == (Reason.NO_IMAGE, 0.1, 0.1)


def test_a_new_version_of_a_function_is_another_editor(plugins):
    assert load_editor("my_editors:invert", Options()).name == "my_editors:invert"
    sys.modules["my_editors"].invert.version = 2
    assert load_editor("my_editors:invert", Options()).name == "my_editors:invert@2"


@pytest.mark.parametrize(("name", "message"), [("crashes", "out of memory"), ("wrong", "returned str")])
def test_a_broken_function_stops_the_run(plugins, name, message):
    with pytest.raises(Fatal, match=f"my_editors:{name}.*{message}"):
        load_editor(f"my_editors:{name}", Options()).send(EDIT)


def test_painters_and_whole_editors_are_used_as_they_are(plugins):
    assert isinstance(load_editor("my_editors:MyPainter", Options()), Painter)
    assert load_editor("my_editors:whole", Options()) is sys.modules["my_editors"].whole


def test_pricing_and_reading_load_no_sdk_and_no_torch():
    script = """
import sys
import mirage_ds.filters.clip
from mirage_ds.defects.proposing import load_proposer
from mirage_ds.editors.registry import Options, load_editor
for name in ("gemini", "openai"):
    load_editor(name, Options()).read(b"{}"), load_proposer(name, Options()).read(b"{}")
load_proposer("local:some/model", Options())
assert not {"torch", "openai", "google.genai", "transformers"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
