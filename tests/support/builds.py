"""Small photos, a quick masker and readers for the tests of whole builds.

Run as a script, it is `mirage-ds` with the quick masker and short waits, for tests that kill a process.
"""

import io
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pyarrow.parquet as pq
from PIL import Image

from mirage_ds.store.workspace import Decision, Workspace

CATALOGUE = """
[[{0}]]
name = "dark spot"
description = "A round dark spot."

[[{0}]]
name = "rim chip"
description = "A flake is missing."
keywords = ["chip"]
"""


def photo(seed, size=(64, 64), grey=False):
    rng = np.random.default_rng(seed)
    coarse = rng.uniform(125, 200, (size[1] // 6, size[0] // 6, 1)) * (1.0, 0.95, 0.85)
    pixels = cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC) + rng.normal(0, 1.5, (*size[::-1], 3))
    pixels = pixels.clip(0, 255).astype(np.uint8)
    return pixels[..., 0] if grey else pixels


def save_photos(folder, seeds=range(4), **looks):
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        Image.fromarray(photo(seed, **looks)).save(folder / f"{seed}.png")
    return folder


def save_catalogue(file, *categories):
    file.write_text("".join(CATALOGUE.format(name) for name in categories), encoding="utf-8")
    return file


def rows(out, part="data"):
    """By id, from the shards that the manifest lists."""
    manifest = json.loads((Path(out) / "mirage.json").read_bytes())
    kind = "shards" if part == "data" else "normal_shards"
    shards = [shard["path"] for category in manifest["categories"].values() for shard in category[kind]]
    found = [row for shard in shards for row in pq.read_table(Path(out) / shard).to_pylist()]
    assert len({row["id"] for row in found}) == len(found), "an id occurs twice"
    return {row["id"]: row for row in found}


def decoded(cell):
    return np.array(Image.open(io.BytesIO(cell["bytes"])))


def accept(out, *ids):
    for name in ids:
        Workspace(Path(out)).decide(name, Decision(verdict="accept"))


def reject(out, *ids):
    for name in ids:
        Workspace(Path(out)).decide(name, Decision(verdict="reject"))


def correct(out, name, verdict=None, row=None):
    """Take the top row off a sample's mask, and return the new mask."""
    mask, workspace = decoded((row or rows(out)[name])["mask"]) > 0, Workspace(Path(out))
    mask[: np.nonzero(mask)[0].min() + 1] = False
    workspace.decide(name, Decision(verdict=verdict, mask=workspace.put(mask)))
    return mask


def snapshot(folder):
    return {file: file.stat().st_mtime_ns for file in Path(folder).rglob("*") if file.is_file()}


class DifferenceMasker:
    """Good enough for the stand-in's bold blobs, and a thousand times quicker than the real one."""

    name = "difference"
    calls = 0

    def heatmaps(self, pairs):
        DifferenceMasker.calls += len(pairs)
        differences = [np.atleast_3d(cv2.absdiff(pair.source, pair.edited)).max(axis=2) for pair in pairs]
        return [
            cv2.GaussianBlur(each.astype(np.float32), (0, 0), 1).clip(0, 140) / 140 for each in differences
        ]


def no_parts(set_attribute):
    """The painter finds none, without loading its model."""
    from mirage_ds.editors.parts.assembler import Assembler

    set_attribute(Assembler, "_learn", lambda self: None)


def quicken(set_attribute):
    from mirage_ds.billing import batch_jobs as batches
    from mirage_ds.billing import client
    from mirage_ds.masks import registry
    from mirage_ds.processes import pool

    set_attribute(registry, "load_masker", lambda spec, device: DifferenceMasker())
    set_attribute(pool, "device_of", lambda index: "cpu")
    set_attribute(client, "FIRST_BACKOFF", 0.01)
    set_attribute(batches, "FIRST_POLL", 0.01)


def start(*arguments, env=(), **options):
    command = [sys.executable, "-P", __file__, *map(str, arguments)]
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | options
    return subprocess.Popen(command, env=os.environ | dict(env), text=True, **options)


def wait_for(condition, process):

    while not condition():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.01)


if __name__ == "__main__":
    from mirage_ds.cli import main

    quicken(setattr)
    no_parts(setattr)
    main()
