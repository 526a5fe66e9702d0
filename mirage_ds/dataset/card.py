"""The dataset card: configs for `datasets` in its YAML header, and a page for people below."""

import functools
import math
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from mirage_ds import __version__
from mirage_ds.dataset.card_facts import among, facts
from mirage_ds.dataset.licences import licence_header
from mirage_ds.dataset.manifest import Manifest, Shard, Summary
from mirage_ds.dataset.origin import Origin
from mirage_ds.dataset.schema import card_features
from mirage_ds.files import digest, safe_name, shipped
from mirage_ds.text import one_line

if TYPE_CHECKING:
    import jinja2

_CARD = "dataset.md.j2"
# `datasets` takes a config called `default` for the default one.
_RESERVED = ("all", "normal", "default")
# A config names a folder of the cache, on any system.
_LEGAL_CONFIG = re.compile(r'(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))[^<>:/\\|?*"]+(?<![. ])', re.IGNORECASE)
_SIZES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M")
# An underscore inside a word means nothing; `://`, `www.` and `@` would become links.
_MARKUP = re.compile(r"[&<>\\`*\[\]|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)


def config_name(category: str, taken: Iterable[str]) -> str:
    """The category's own name where that is legal and free, even on a disk that ignores case."""
    used = {name.casefold() for name in (*_RESERVED, *taken)}
    legal = _LEGAL_CONFIG.fullmatch(category) and category.isprintable() and len(category.encode()) <= 64
    choices = [category] if legal else []
    choices += [f"category-{safe_name(category)}", f"category-{digest(category)[:16]}"]
    return next(name for name in choices if name.casefold() not in used)


def stamp(manifest: Manifest) -> str:
    """The comment by which a card is known to describe this manifest, in this program's words."""
    return f"<!-- mirage.json {digest(manifest.to_json(), _source(_CARD), __version__)[:16]} -->"


def render_card(manifest: Manifest, repo: str | None = None) -> str:
    """The examples load `repo`, or else the folder that they are run in: the card holds no local path."""
    import yaml

    said = facts(manifest)
    header = yaml.safe_dump(_header(manifest, said["title"], said["origin"]), sort_keys=False, width=1000)
    return f"---\n{header}---\n{stamp(manifest)}\n\n{card_template(_CARD).render(said, repo=repo)}\n"


def _source(name: str) -> str:
    return (shipped("cards") / name).read_text(encoding="utf-8")


@functools.cache
def card_template(name: str) -> "jinja2.Template":
    import jinja2

    environment = jinja2.Environment(trim_blocks=True, finalize=_as_text, undefined=jinja2.StrictUndefined)
    environment.filters.update(
        python=lambda value: _Code(repr(value)),
        number="{:,}".format,
        spread=spread,
        figure=figure,
        among=among,
    )
    return environment.from_string(_source(name))


def figure(value: float | None) -> str:
    if value is None or math.isnan(value):
        return "-"
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def spread(summary: Summary | None) -> str:
    return f"{figure(summary.median)} ({figure(summary.min)} to {figure(summary.max)})" if summary else "-"


class _Code(str):
    """A Python literal for a fenced block. It has no line break, so it cannot end the block."""


def _as_text(value: object) -> str:
    """Any value as one line that Markdown, HTML and the Hub's maths all leave alone."""
    if isinstance(value, _Code):
        return value
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", one_line(value))


def _header(manifest: Manifest, title: str, origin: Origin) -> dict[str, Any]:
    categories = manifest.categories.values()
    shards: dict[str, Iterable[Shard]] = {
        "all": [shard for category in categories for shard in category.shards],
        **{category.config: category.shards for category in categories},
        "normal": [shard for category in categories for shard in category.normal_shards],
    }
    # `datasets` cannot load a config without rows, and with no config at all it would search `work/`.
    paths = {name: [shard.path for shard in part] for name, part in shards.items() if part} or {"all": []}
    rows = manifest.samples + manifest.normals
    tags = [kind if kind == "synthetic" else "real-defects" for kind in origin.kinds]
    return {
        **licence_header(category.making.licence for category in categories),
        "pretty_name": one_line(title),
        "size_categories": [_SIZES[min(max(len(str(rows)) - 3, 0), len(_SIZES) - 1)]],
        "task_categories": ["image-segmentation", "image-classification"],
        "tags": ["anomaly-detection", "defect-detection", *tags, "mirage-ds"],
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
        "dataset_info": [
            {"config_name": name, "features": card_features(manifest.extended)} for name in paths
        ],
    }
