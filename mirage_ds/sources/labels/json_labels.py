"""labelme, COCO, and JSON that is really a table."""

import base64
import csv
import io
import math
from functools import partial
from pathlib import Path
from typing import Any

from mirage_ds.iterating import grouped
from mirage_ds.sources.images import read_mask
from mirage_ds.sources.labels import marks
from mirage_ds.sources.labels.marks import Mark, Shape, Statement, defects_among
from mirage_ds.types import Mask

_MOST_COLUMNS = 200


def read_json_labels(file: Path, content: Any) -> list[Statement] | None:
    """None for another format."""
    if not isinstance(content, dict):
        return None
    if isinstance(content.get("shapes"), list):
        return [_labelme(file, content)]
    images = content.get("images")
    if isinstance(images, list) and "annotations" in content and all("file_name" in it for it in images):
        return _coco(file, content)
    return None


def as_table(content: Any) -> str | None:
    """As tab-separated text, if it lists plain records or values, or has one for each key."""
    keyed = isinstance(content, dict)
    if not keyed and not isinstance(content, list):
        return None
    if keyed and content and all(isinstance(it, list) for it in content.values()):  # Photos by class.
        return as_table({it: key for key, names in content.items() for it in names if isinstance(it, str)})
    entries = content.items() if keyed else ((None, it) for it in content)
    rows = [
        ({"file": key} if keyed else {}) | (it if isinstance(it, dict) else {"": it}) for key, it in entries
    ]
    if any(isinstance(cell, dict | list) for row in rows for cell in row.values()):
        return None
    names, text = list(dict.fromkeys(name for row in rows for name in row)), io.StringIO()
    writer = csv.DictWriter(text, names, delimiter="\t")
    if "" not in names:
        writer.writeheader()
    writer.writerows(rows if len(names) <= _MOST_COLUMNS else ())
    return text.getvalue()


def _size(height: Any, width: Any) -> Shape | None:
    return (int(height), int(width)) if height and width else None


def _labelme(file: Path, content: dict[str, Any]) -> Statement:
    size = _size(content.get("imageHeight"), content.get("imageWidth"))
    found = [
        Mark(file, str(it.get("label") or ""), partial(_labelme_shape, it), size) for it in content["shapes"]
    ]
    # Flags class the whole photo. Beside shapes, they would only add a defect without a region.
    flags = [Mark(file, name) for name, ticked in (content.get("flags") or {}).items() if ticked]
    return Statement(str(content.get("imagePath") or ""), defects_among(found) or defects_among(flags))


def _labelme_shape(it: dict[str, Any], shape: Shape) -> Mask:
    points = it["points"]
    match it.get("shape_type"):
        case "rectangle":
            return marks.box(points, shape)
        case "circle":
            return marks.ellipse(points[0], [math.dist(*points)] * 2, shape)
        case "line" | "linestrip" | "point":
            return marks.line(points, shape)
        case "mask":
            left, top = map(int, points[0])
            return marks.patch(read_mask(base64.b64decode(it["mask"])), left, top, shape)
    return marks.polygon(points, shape)


def _coco(file: Path, content: dict[str, Any]) -> list[Statement]:
    classes = {str(it["id"]): str(it["name"]) for it in content.get("categories") or ()}
    regions = grouped((str(it["image_id"]), it) for it in content["annotations"])
    statements = []
    for image in content["images"]:
        size, found = _size(image.get("height"), image.get("width")), []
        for it in regions.get(str(image["id"]), ()):
            draw = partial(_coco_region, it) if it.get("segmentation") or it.get("bbox") else None
            found.append(Mark(file, classes.get(str(it.get("category_id")), ""), draw, size))
        statements.append(Statement(str(image["file_name"]), defects_among(found), lists_all=True))
    if regions and regions.keys().isdisjoint(str(image["id"]) for image in content["images"]):
        raise ValueError("its annotations belong to none of its images")
    return statements


def _coco_region(it: dict[str, Any], shape: Shape) -> Mask:
    outline = it.get("segmentation")
    if isinstance(outline, dict):
        if tuple(outline["size"]) != shape:
            raise ValueError(f"it is {outline['size'][1]} x {outline['size'][0]} pixels, unlike its photo")
        counts = outline["counts"]
        return marks.runs(_unpack(counts) if isinstance(counts, str) else counts, shape[::-1]).T
    if outline and any(outline):
        first, *others = filter(None, outline) if isinstance(outline[0], list) else [outline]
        region = marks.polygon(first, shape)
        for part in others:
            region |= marks.polygon(part, shape)
        return region
    left, top, width, height = map(float, it["bbox"])
    degrees = float((it.get("attributes") or {}).get("rotation") or 0)
    return marks.box([left, top, left + width, top + height], shape, degrees)


def _unpack(text: str) -> list[int]:
    """COCO's packed counts: signed groups of five bits, each from the fourth on relative to two before."""
    counts: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in text):
        value, shift = value | (code & 31) << shift, shift + 5
        if shift > 64:
            raise ValueError("a run is too long")
        if not code & 32:
            value -= bool(code & 16) << shift
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts
