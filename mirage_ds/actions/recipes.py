"""From flags and a recipe file to the settings of a build."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mirage_ds.console import console
from mirage_ds.editors.registry import loads_code
from mirage_ds.errors import MirageError
from mirage_ds.files import shipped
from mirage_ds.settings import Settings, validate
from mirage_ds.sources.text_files import read_toml

BUILT_IN = ("mvtec", "visa")
NEARBY = Path("mirage.toml")
_PATHS = ("source", "out", "work", "defects", "roi", "examples")
_REMEDY = f"Pass it as a flag, or trust the file with --recipe {NEARBY}."


def resolve(recipe: str | Path | None, flags: Mapping[str, Any]) -> tuple[Settings, bool]:
    """The settings, flags winning over the recipe, and whether their `max_cost` approves spending."""
    flags = {name: value for name, value in flags.items() if value is not None}
    options = _read(_locate(recipe)) if recipe else _read(NEARBY) if NEARBY.is_file() else {}
    options = {name: value for name, value in options.items() if name not in flags}
    if "vlm" in flags:
        options.pop("defects", None)
    if recipe in BUILT_IN and "clip" in options:
        console.print(
            f"The recipe's CLIP model, {options['clip']}, is a download of 10 GB. --clip names another."
        )
    if not recipe:
        options = _harmless(options)
    return validate(options | flags), bool(recipe) or "max_cost" in flags


def _locate(recipe: str | Path) -> Path:
    path = shipped("builders") / f"{recipe}.toml" if recipe in BUILT_IN else Path(recipe).expanduser()
    if not path.is_file():
        raise MirageError(f"--recipe {recipe} is neither a file nor one of: {', '.join(BUILT_IN)}.")
    return path


def _read(path: Path) -> dict[str, Any]:
    written = read_toml(path)
    options = {name.lower().replace("-", "_"): value for name, value in written.items()}
    if len(options) < len(written):
        raise MirageError(f"{path}: an option is set twice, in two spellings. Keep one.")
    for name in _PATHS:
        if isinstance(options.get(name), str):
            options[name] = path.parent / Path(options[name].replace("\\", "/")).expanduser()
    return validate(options, f"{path}: ").model_dump(exclude_unset=True)


def _harmless(options: dict[str, Any]) -> dict[str, Any]:
    """A file that merely lies in the current folder may have come with someone else's download."""
    editor = options.get("editor", "procedural")
    dangers = {
        "editor": "runs code" if loads_code(editor) else "loads a model" if "diffusers:" in editor else None,
        "masker": "loads weights that can run code" if ":" in options.get("masker", "") else None,
        "base_url": "decides where photos and keys are sent",
        "price": "decides what counts as spending",
        "vlm_price": "decides what counts as spending",
    }
    for name, danger in dangers.items():
        if danger and name in options:
            raise MirageError(f"{NEARBY} sets {name}, which {danger}. {_REMEDY}")
    for name in ("push", "public", "replace", "discard"):
        if options.pop(name, False):
            console.print(f"Ignoring {name} = true in {NEARBY}. {_REMEDY}")
    return options
