"""Putting a benchmark's figures into a dataset's card."""

from pathlib import Path

from mirage_ds.dataset.manifest import Benchmark, Manifest, read_manifest
from mirage_ds.dataset.writing import commit
from mirage_ds.errors import unknown
from mirage_ds.store.lock import locked


def record_benchmark(folder: Path, benchmark: Benchmark) -> Manifest:
    """Show a table in the card, in place of any with the same title."""
    read_manifest(folder)  # Taking the lock would litter a folder that is not a dataset.
    with locked(folder):
        manifest = read_manifest(folder)
        if manifest.categories.keys().isdisjoint(benchmark.figures):
            raise unknown("category", next(iter(benchmark.figures), ""), manifest.categories)
        tables = {table.title: table for table in (*manifest.benchmarks, benchmark)}
        manifest = manifest.but(benchmarks=tuple(tables.values()))
        commit(Path(folder), manifest)
    return manifest
