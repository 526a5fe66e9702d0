"""Class ids for trainers, in a `label` column and in the masks."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from datasets import ClassLabel, Dataset, Features, Image, IterableDataset, concatenate_datasets
from PIL import Image as Pillow

from mirage_ds.dataset.manifest import Manifest
from mirage_ds.errors import unknown
from mirage_ds.types import GOOD

SCHEMES = ("binary", "defect_type")
IGNORED = 255
"""Segmentation losses skip pixels of this value, so no class may have it."""


def class_ids(manifest: Manifest, scheme: str) -> tuple[list[str], dict[str, int]]:
    """The classes' names, and each defect type's class. They come from the whole dataset, not from rows."""
    if scheme not in SCHEMES:
        raise unknown("labels", str(scheme), SCHEMES)
    if scheme == "binary":
        return [GOOD, "defect"], {GOOD: 0} | dict.fromkeys(manifest.defect_types, 1)
    names = [GOOD, *manifest.defect_types]
    if len(names) > IGNORED:
        names.insert(IGNORED, f"(unused: {IGNORED} means ignore)")
    return names, {name: number for number, name in enumerate(names)}


def with_labels[Rows: (Dataset, IterableDataset)](
    rows: Rows, names: list[str], ids: Mapping[str, int]
) -> Rows:
    """Add each row's class as `label`, and write it into the mask in place of 255."""
    deep = len(names) > IGNORED
    changed = {"mask": Image(mode="I" if deep else None), "label": ClassLabel(names=names)}
    features = Features({**(rows.features or {}), **changed})
    relabel = functools.partial(_relabel, ids=ids, dtype="uint16" if deep else "uint8")
    columns = ["defect_type", "mask"]
    if isinstance(rows, IterableDataset):
        return rows.map(relabel, input_columns=columns, features=features)
    if not len(rows):
        return Dataset(features.arrow_schema.empty_table())
    # Mapping whole rows would copy every image into the cache.
    labelled = rows.select_columns(columns).map(
        relabel, input_columns=columns, features=Features({"defect_type": features["defect_type"], **changed})
    )
    return concatenate_datasets([rows.remove_columns(columns), labelled], axis=1).select_columns(
        list(features)
    )


def _relabel(defect_type: str, mask: Pillow.Image, *, ids: Mapping[str, int], dtype: str) -> dict[str, Any]:
    label = ids[defect_type]
    return {"mask": Pillow.fromarray((np.asarray(mask) > 0).astype(dtype) * label), "label": label}
