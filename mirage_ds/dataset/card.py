"""The dataset card: configs for `datasets` in its YAML header, and a page for people below."""

import re
from collections.abc import Iterable
from typing import Any

from mirage_ds.dataset.manifest import Manifest, Shard
from mirage_ds.dataset.schema import card_features
from mirage_ds.files import digest, safe_name, shipped

# `datasets` takes a config called `default` for the default one.
_RESERVED = ("all", "normal", "default")
# A config names a folder of the cache, on any system.
_LEGAL_CONFIG = re.compile(r'(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))[^<>:/\\|?*"]+(?<![. ])', re.IGNORECASE)


def config_name(category: str, taken: Iterable[str]) -> str:
    """The category's own name where that is legal and free, even on a disk that ignores case."""
    used = {name.casefold() for name in (*_RESERVED, *taken)}
    legal = _LEGAL_CONFIG.fullmatch(category) and category.isprintable() and len(category.encode()) <= 64
    choices = [category] if legal else []
    choices += [f"category-{safe_name(category)}", f"category-{digest(category)[:16]}"]
    return next(name for name in choices if name.casefold() not in used)


def stamp(manifest: Manifest) -> str:
    """The comment by which a card is known to describe this manifest."""
    return f"<!-- mirage.json {digest(manifest.to_json())[:16]} -->"


def render_card(manifest: Manifest, repo: str | None = None) -> str:
    """The examples load `repo`, or else the folder that they are run in: the card holds no local path."""
    import yaml

    header = yaml.safe_dump(_header(manifest), sort_keys=False, width=1000)
    return f"---\n{header}---\n{stamp(manifest)}\n"


def _header(manifest: Manifest) -> dict[str, Any]:
    categories = manifest.categories.values()
    shards: dict[str, Iterable[Shard]] = {
        "all": [shard for category in categories for shard in category.shards],
        **{category.config: category.shards for category in categories},
        "normal": [shard for category in categories for shard in category.normal_shards],
    }
    # `datasets` cannot load a config without rows, and with no config at all it would search `work/`.
    paths = {name: [shard.path for shard in part] for name, part in shards.items() if part} or {"all": []}
    licences = sorted({category.making.licence for category in categories if category.making.licence})
    return {
        **({"license": licences[0] if len(licences) == 1 else licences} if licences else {}),
        "task_categories": ["image-segmentation", "image-classification"],
        "tags": ["anomaly-detection", "defect-detection", "synthetic", "mirage-ds"],
        # The shards' names change with their rows, which keeps `datasets` from serving a stale cache.
        "configs": [
            {
                "config_name": name,
                **({"default": True} if name == "all" else {}),
                "data_files": [{"split": "train", "path": files}],
            }
            for name, files in paths.items()
        ],
        # Features without split sizes: with sizes, from here or from the Hub's viewer, `filters=` fails.
        "dataset_info": [{"config_name": name, "features": card_features()} for name in paths],
    }
