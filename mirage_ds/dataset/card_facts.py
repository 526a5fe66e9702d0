"""What the card says, gathered so that a fact that several categories share stands once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable
from typing import Any, NamedTuple

from mirage_ds.dataset.manifest import EDITOR_LICENCE, Making, Manifest
from mirage_ds.dataset.origin import Origin
from mirage_ds.iterating import grouped


class Method(NamedTuple):
    """The parts of a `Making` that categories of one build have in common."""

    models: tuple[tuple[str, str], ...]
    prompt: str
    defects_by: str
    bits: int | None


def facts(manifest: Manifest) -> dict[str, Any]:
    """The template's variables."""
    categories = manifest.categories
    origin = Origin(manifest.samples, manifest.real)
    example = next((category for category in categories.values() if category.samples), None)
    return {
        "manifest": manifest,
        "categories": categories,
        "origin": origin,
        "title": f"{origin.title}: {', '.join(categories)}"
        if 0 < len(categories) <= 3
        else f"{origin.title} in {len(categories)} categories",
        "previews": [name for name, category in categories.items() if category.preview],
        "example": example,
        # The example's filter must match a row, or `load_dataset` raises.
        "least_change": int(example.scores["change_score"].min * 100 - 1e-6) / 100 if example else 0,
        "defects": _defects(manifest),
        "used": {role: _used(manifest, role) for role in ("editor", "masker", "clip", "vlm")},
        "clip_filters": {
            each.making.settings.get("clip_rule") != "off"
            for each in categories.values()
            if "clip" in each.making.models
        },
        "methods": _alike(manifest, _method),
        "rejects": sum((Counter(category.making.rejects) for category in categories.values()), Counter()),
        "rights": _alike(manifest, lambda making: (making.licence, making.credit)),
        "editor_licences": _alike(manifest, lambda making: making.models.get(EDITOR_LICENCE)),
    }


def among(names: Collection[str], categories: Collection[str]) -> str:
    """Some of the categories, in few words."""
    others = [name for name in categories if name not in names]
    if len(names) > 1 and not others:
        return "all"
    return f"all but {', '.join(others)}" if len(others) <= 3 < len(names) else ", ".join(names)


def _alike(manifest: Manifest, fact: Callable[[Making], Hashable]) -> dict[Hashable, list[str]]:
    return grouped((fact(category.making), name) for name, category in manifest.categories.items())


def _method(making: Making) -> Method:
    models = tuple(pair for pair in making.models.items() if pair[0] != EDITOR_LICENCE)
    return Method(models, making.prompt, making.defects_by, making.bits)


def _used(manifest: Manifest, role: str) -> set[str]:
    listed = (category.making.models.get(role, "") for category in manifest.categories.values())
    return {model for models in listed for model in models.split(", ") if model}


def _defects(manifest: Manifest) -> dict[tuple[str, str], dict[str, int]]:
    """The samples that each category has of a defect type with one description."""
    counts: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for name, category in manifest.categories.items():
        for defect, description in category.descriptions.items():
            if defect in category.counts:
                counts[defect, description][name] = category.counts[defect]
    return counts
