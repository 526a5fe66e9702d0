"""How builds scale. Each is a whole `mirage-ds build` process, start-up included, on made-up photos."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from skimage import data

from mirage_ds.bench.slow_editor import SlowGemini
from mirage_ds.dataset.manifest import read_manifest
from mirage_ds.defects.catalogue import Catalogue, write_catalogue
from mirage_ds.errors import MirageError
from mirage_ds.runtime import cores
from mirage_ds.sources.images import encode_png, read_image
from mirage_ds.store.workspace import Workspace
from mirage_ds.types import Defect

Figures = Iterator[tuple[str, float]]
_MAIN = """
import os, sys, time
if (cores := int(sys.argv.pop(1))) and hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
from mirage_ds.cli import main
main(standalone_mode=False)
print(time.process_time())
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    own_cpu_seconds: float
    """Without the worker processes."""


def make_photos(folder: Path, side: int, count: int = 20, seed: int = 0) -> Path:
    """A round, textured part on a plain ground, with a camera's noise."""
    folder.mkdir(parents=True)
    rng, texture = np.random.default_rng(seed), data.gravel()
    inside = np.hypot(*(np.indices((side, side)) - side / 2)) < 0.42 * side
    for number in range(count):
        top, left = rng.integers(0, 256, 2)
        grain = cv2.resize(texture[top : top + 256, left : left + 256], (side, side))
        grey = np.where(inside, 90 + 0.4 * grain, 35)
        pixels = grey[..., None] * (1.0, 0.9, 0.75) + rng.normal(0, 1.5, (side, side, 3))
        (folder / f"{number}.png").write_bytes(encode_png(pixels.clip(0, 255).astype(np.uint8)))
    return folder


def run_build(
    source: Path, out: Path, *options: object, env: Mapping[str, str] | None = None, on: int = 0
) -> Run:
    """`on` holds it to so many cores, where the system can."""
    command = [sys.executable, "-c", _MAIN, on, "build", source, "--out", out, *options]
    with tempfile.TemporaryFile() as log:
        began = time.perf_counter()
        # In the scratch folder, where no mirage.toml can change the build.
        child = subprocess.Popen(
            [str(part) for part in command], stdout=log, stderr=log, cwd=out.parent, env=env
        )
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read().decode(errors="replace")
    if child.returncode:
        raise MirageError(f"A benchmark build failed:\n{output[-2000:]}")
    unit = 1e6 if sys.platform == "darwin" else 1e6 / 1024
    return Run(
        time.perf_counter() - began,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss / unit,
        float(output.split()[-1]),
    )


def scale(scratch: Path, count: int) -> Figures:
    photos = make_photos(scratch / "part", 256)
    small = run_build(photos, scratch / "small", "--count", count)
    large = run_build(photos, scratch / "large", "--count", 10 * count)
    again = run_build(photos, scratch / "large", "--count", 10 * count)
    for samples, run in ((count, small), (10 * count, large)):
        yield f"{samples} samples at 256 px: seconds", run.seconds
        yield f"{samples} samples at 256 px: peak MB", run.peak_mb
    yield "time grows by", large.seconds / small.seconds
    yield "peak memory grows by", large.peak_mb / small.peak_mb
    yield "rerun with nothing to do: % of the build", 100 * again.seconds / large.seconds


def full_size(scratch: Path, count: int) -> Figures:
    photos, out = make_photos(scratch / "part", 900), scratch / "out"
    run = run_build(photos, out, "--count", count)
    began = time.perf_counter()
    for file in photos.iterdir():
        encode_png(read_image(file))
    floor, workspace = time.perf_counter() - began, Workspace(out)
    for outcome in workspace.outcomes():
        if outcome.image and outcome.mask and not outcome.reason:
            image, mask = workspace.pixels(outcome.image), workspace.mask(outcome.mask)
            began = time.perf_counter()
            encode_png(image), encode_png(mask)
            floor += time.perf_counter() - began
    yield f"{count} samples at 900 px: seconds", run.seconds
    yield "only decoding each source once and encoding the PNGs, on one core: seconds", floor
    yield "build / that", run.seconds / floor
    yield "build / that, were it spread perfectly over the cores", run.seconds / floor * cores()
    yield f"cores in use, of {cores()}", run.cpu_seconds / run.seconds


def paper_shape(scratch: Path, count: int) -> Figures:
    for number in range(27):
        make_photos(scratch / "parts" / f"part{number:02d}", 64, seed=number)
    run = run_build(scratch / "parts", scratch / "out", "--count", count)
    yield f"27 categories of {count} at 64 px: samples", read_manifest(scratch / "out").samples
    yield f"27 categories of {count} at 64 px: seconds", run.seconds
    yield f"27 categories of {count} at 64 px: peak MB", run.peak_mb
    shards = {file: file.stat().st_mtime_ns for file in (scratch / "out").glob("*/*/*.parquet")}
    make_photos(scratch / "parts" / "part27", 64, seed=27)
    run_build(scratch / "parts", scratch / "out", "--count", count)
    touched = [
        file for file, stamp in shards.items() if not file.exists() or file.stat().st_mtime_ns != stamp
    ]
    yield "shards rewritten by adding a category", len(touched)


def _paid_options(scratch: Path) -> list[object]:
    catalogue = scratch / "defects.toml"
    write_catalogue(catalogue, Catalogue({"part": (Defect(name="spot", description="A dark spot."),)}))
    return ["--editor", "gemini", "--clip", "none", "--defects", catalogue, "--price", 0]


def requests(scratch: Path, count: int) -> Figures:
    photos, paid, rates = make_photos(scratch / "part", 256), _paid_options(scratch), {}
    for concurrency, samples in ((1, max(2, count // 64)), (16, max(16, count // 64 * 16))):
        out = scratch / f"out{concurrency}"
        with SlowGemini(latency=2.0, workspace=Workspace(out)) as server:
            run_build(
                photos, out, *paid, "--count", samples, "--concurrency", concurrency, env=server.environment
            )
        rates[concurrency] = server.replies / server.seconds
        yield f"2 s of latency, --concurrency {concurrency}: replies a second", rates[concurrency]
    yield "speed-up of the edit stage", rates[16] / rates[1]
    yield f"samples masked by the time of the last of {server.replies} replies", server.masked


def processes(scratch: Path, count: int) -> Figures:
    """From stored replies. Each figure is the difference between two builds, so start-up does not count."""
    photos, few, many = make_photos(scratch / "part", 1024, count=8), 8, 8 + max(8, count // 10)
    options = [*_paid_options(scratch), "--device", "cpu", "--work", scratch / "replies"]

    def build(out: str, size: int, samples: int, env: dict[str, str], on: int = 0) -> Run:
        return run_build(
            photos, scratch / out, *options, "--count", samples, "--num-processes", size, env=env, on=on
        )

    with SlowGemini(latency=0.0, workspace=Workspace(scratch / "bought"), drifts=True) as server:
        buying, alone = (
            build("bought", 2, many, server.environment),
            server.environment | {"OMP_NUM_THREADS": "1"},
        )
        runs = {(n, k): build(f"{n}-{k}", n, k, alone, on=n) for n, k in product((1, 2), (few, many))}
    seconds = {size: (runs[size, many].seconds - runs[size, few].seconds) / (many - few) for size in (1, 2)}
    fewer, more, bought = (1000 * run.own_cpu_seconds for run in (runs[2, few], runs[2, many], buying))
    yield "first process, from stored replies: CPU ms a sample at 1,024 px", (more - fewer) / (many - few)
    yield "first process, more where it also buys: CPU ms a sample", (bought - more) / many
    yield "one process on one core: seconds a sample", seconds[1]
    yield "two processes on two cores: seconds a sample", seconds[2]
    yield "speed-up", seconds[1] / seconds[2]
    yield "speed-up of the whole command", runs[1, many].seconds / runs[2, many].seconds
    contents = {read_manifest(scratch / f"{size}-{many}").categories["part"].content for size in (1, 2)}
    yield "the rows are the same", float(len(contents) == 1)


BENCHMARKS = {
    "scale": scale,
    "full-size": full_size,
    "paper-shape": paper_shape,
    "requests": requests,
    "processes": processes,
}


def measure(name: str, count: int) -> Figures:
    if not hasattr(os, "wait4"):
        raise MirageError("bench speed reads each build's CPU time and memory, which needs Linux or macOS.")
    with tempfile.TemporaryDirectory(prefix="mirage-speed-") as scratch:
        yield from BENCHMARKS[name](Path(scratch), count)
