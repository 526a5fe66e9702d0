"""From the value of `--editor` to the editor."""

import re
from difflib import get_close_matches
from pkgutil import resolve_name

from mirage_ds.editors.gemini import GeminiEditor
from mirage_ds.editors.openai import OpenAIEditor
from mirage_ds.editors.painter import Painter
from mirage_ds.editors.plugin import load_plugin
from mirage_ds.errors import MirageError, unknown
from mirage_ds.providers.options import Options
from mirage_ds.providers.service import Editor

PAINTERS = {
    "procedural": "mirage_ds.editors.procedural:Procedural",
    "perlin": "mirage_ds.editors.perlin:Perlin",
    "cutpaste": "mirage_ds.editors.cutpaste:CutPaste",
}
SERVICES = {"gemini": GeminiEditor, "openai": OpenAIEditor}


def loads_code(spec: str) -> bool:
    """Whether `load_editor` would import a module that the user named."""
    return bool(re.fullmatch(r"[\w.]+:[\w.]+", spec)) and spec.partition(":")[0] not in {*PAINTERS, *SERVICES}


def load_editor(spec: str, options: Options) -> Editor | Painter:
    name, _, model = spec.partition(":")
    if spec in PAINTERS:
        return resolve_name(PAINTERS[spec])()
    if name in SERVICES:
        return SERVICES[name](model, options)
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
