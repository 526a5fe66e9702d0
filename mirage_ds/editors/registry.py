"""From the value of `--editor` to the editor."""

import re
from difflib import get_close_matches
from pkgutil import resolve_name
from typing import cast

from mirage_ds.editors.painter import Painter
from mirage_ds.editors.plugin import load_plugin
from mirage_ds.errors import MirageError, unknown
from mirage_ds.providers.options import Options
from mirage_ds.providers.service import DeviceEditor, Editor
from mirage_ds.types import Place

PAINTERS = {
    "procedural": "mirage_ds.editors.procedural:Procedural",
    "perlin": "mirage_ds.editors.perlin:Perlin",
    "cutpaste": "mirage_ds.editors.cutpaste:CutPaste",
}
SERVICES = {
    "gemini": "mirage_ds.editors.gemini:GeminiEditor",
    "openai": "mirage_ds.editors.openai:OpenAIEditor",
    "diffusers": "mirage_ds.editors.diffusers:DiffusersEditor",
}
"""Each is made with a model's id, which may be empty, and the `Options`."""


DEMO_EDITOR = "mirage_ds.pipeline.demo:drifting_painter"
"""Loaded as a user's own function is, but ours."""


def loads_code(spec: str) -> bool:
    """Whether `load_editor` would import a module that the user named."""
    return bool(re.fullmatch(r"[\w.]+:[\w.]+", spec)) and spec.partition(":")[0] not in {*PAINTERS, *SERVICES}


def load_editor(spec: str, options: Options) -> Editor | Painter:
    name, _, model = spec.partition(":")
    if spec in PAINTERS:
        return resolve_name(PAINTERS[spec])()
    if name == "perlin":
        return resolve_name(PAINTERS[name])(model)
    if name in SERVICES:
        return resolve_name(SERVICES[name])(model, options)
    if name in PAINTERS:
        raise MirageError(f"The {name} editor has no models. Use --editor {name}.")
    if not loads_code(spec):
        raise unknown("editor", name, [*PAINTERS, *SERVICES, "MODULE:OBJECT"])
    try:
        return load_plugin(spec, options)
    except MirageError as error:
        if nearest := get_close_matches(name.lower(), SERVICES, cutoff=0.8):
            raise MirageError(f"{error}. Did you mean '{nearest[0]}:{model}'?") from None
        raise


def place_of(editor: Editor | Painter) -> Place:
    """A user's own editor need not say where it runs."""
    return Place(getattr(editor, "runs_on", Place.CPU if isinstance(editor, Painter) else Place.REMOTE))


def load_on_device(spec: str, device: str) -> DeviceEditor:
    editor = cast(DeviceEditor, load_editor(spec, Options()))
    editor.load(device)
    return editor
