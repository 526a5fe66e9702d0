"""The pictures that a study compares: a seeded draw from each dataset and from the real defect photos."""

import random
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from datasets import Dataset, Image

from mirage_ds.console import console, progress_bars
from mirage_ds.dataset.loading import load
from mirage_ds.errors import MirageError
from mirage_ds.iterating import grouped
from mirage_ds.sources.images import read_image
from mirage_ds.sources.real_defects import find_defect_photos
from mirage_ds.study.blinding import blind
from mirage_ds.study.store import Picture, StudyDesign
from mirage_ds.text import some
from mirage_ds.types import GOOD, Pixels

REAL = "real"


def draw_pictures(design: StudyDesign) -> Iterator[Picture]:
    """Blinded pictures of every category that two methods have."""
    datasets: dict[str, Dataset] = {}
    pools: dict[str, Mapping[str, Sequence[int | Path]]] = {}
    for name, place in design.datasets.items():
        filters: dict[str, Any] = design.filters
        datasets[name] = load(place, **filters).cast_column("image", Image(decode=False))
        table = datasets[name].select_columns(["category", "defect_type"]).to_list()
        rows = grouped((row["category"], n) for n, row in enumerate(table) if row["defect_type"] != GOOD)
        if not rows:
            raise MirageError(f"No defect sample of {place} passes the filters. Loosen them.")
        pools[name] = rows
    if design.real:
        if REAL in pools:
            raise MirageError(f"The name {REAL!r} is taken by --real. Give that dataset as NAME=DATASET.")
        pools[REAL] = real_photos(Path(design.real), {name for pool in pools.values() for name in pool})

    def read(method: str, category: str) -> Iterator[Pixels]:
        pool = pools[method][category]
        rng = random.Random(f"{design.seed} {method} {category}")
        for item in rng.sample(pool, min(design.pictures, len(pool))):
            yield read_image(item if isinstance(item, Path) else datasets[method][item]["image"]["bytes"])

    shared = shared_categories(pools)
    with progress_bars() as bars:
        for category in bars.track(shared, description="Preparing pictures"):
            methods = {method: read(method, category) for method, pool in pools.items() if category in pool}
            yield from (Picture(method, category, jpeg) for method, jpeg in blind(methods))


def shared_categories(pools: Mapping[str, Collection[str]]) -> list[str]:
    """Those of two methods or more. Methods that no chain of pairs joins cannot go on one scale."""
    if len(pools) < 2:
        raise MirageError("A study compares two methods or more. Name another dataset, or add --real.")
    reached = set(next(iter(pools.values())))
    for _ in pools:
        reached.update(*(pool for pool in pools.values() if not reached.isdisjoint(pool)))
    if any(reached.isdisjoint(pool) for pool in pools.values()):
        listed = "; ".join(f"{method} has {some(sorted(pool))}" for method, pool in pools.items())
        raise MirageError(f"Pairs come from one category, but not all methods share one by name: {listed}.")
    counts = Counter(category for pool in pools.values() for category in pool)
    if alone := sorted(category for category, count in counts.items() if count == 1):
        console.print(f"Left out, as only one method has them: {some(alone)}.")
    return sorted(counts.keys() - alone)


def real_photos(root: Path, categories: Collection[str]) -> dict[str, list[Path]]:
    """The defect photos of these categories, from a benchmark's test set or from a plain folder."""
    found, strangers = find_defect_photos(root, categories)
    others = f"Left out of --real, as no dataset has a category of that name: {some(strangers)}."
    if not found:
        raise MirageError(
            f"{root} has no defect photos of {some(sorted(categories))}. Put them in folders of those names."
            + f" {others}" * bool(strangers)
        )
    if strangers:
        console.print(others)
    return found
