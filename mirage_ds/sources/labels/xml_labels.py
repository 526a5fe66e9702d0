"""Pascal VOC, and CVAT for images."""

import re
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from mirage_ds.sources.labels import marks
from mirage_ds.sources.labels.marks import Mark, Shape, Statement, defects_among
from mirage_ds.sources.names import Kind, kind_of
from mirage_ds.types import Mask

_VOC_PARTS = {
    *("folder", "filename", "path", "source", "owner", "size", "imagesize", "segmented", "object"),
    "metadata",
}


def read_xml_labels(file: Path, root: Element) -> list[Statement] | None:
    """None for another format."""
    # Other tools use the same root with other parts, and would seem to say that the photo is clean.
    if root.tag == "annotation" and (
        root.find("object") is not None or {it.tag for it in root} <= _VOC_PARTS
    ):
        size = _size(root.findtext("size/height"), root.findtext("size/width"))
        found = [
            Mark(file, (it.findtext("name") or "").strip(), partial(_voc_box, it), size)
            for it in root.findall("object")
        ]
        return [Statement((root.findtext("filename") or "").strip(), defects_among(found))]
    if root.tag == "annotations" and root.find("image[@name]") is not None:
        return [_cvat(file, image) for image in root.findall("image")]
    return None


def _size(height: str | None, width: str | None) -> Shape | None:
    size = (int(float(height or 0)), int(float(width or 0)))
    return size if all(size) else None


def _voc_box(it: Element, shape: Shape) -> Mask:
    corners = [it.findtext(f"bndbox/{name}") for name in ("xmin", "ymin", "xmax", "ymax")]
    return marks.box(corners, shape, float(it.findtext("attributes/attribute[name='rotation']/value") or 0))


def _cvat(file: Path, image: Element) -> Statement:
    size = _size(image.get("height"), image.get("width"))
    shapes = [
        Mark(file, it.get("label", ""), partial(_cvat_shape, it), size) for it in image if it.tag != "tag"
    ]
    tags = [Mark(file, it.get("label", "")) for it in image.findall("tag")]
    held_out = kind_of(image.get("subset", "")) is Kind.HELD_OUT
    found = defects_among(shapes) or defects_among(tags)
    return Statement(image.attrib["name"], found, lists_all=True, held_out=held_out)


def _cvat_shape(it: Element, shape: Shape) -> Mask:
    def numbers(*names: str) -> list[float]:
        return [float(number) for name in names for number in re.split("[,;]", it.attrib[name])]

    degrees = float(it.get("rotation", 0))
    match it.tag:
        case "box":
            return marks.box(numbers("xtl", "ytl", "xbr", "ybr"), shape, degrees)
        case "ellipse":
            return marks.ellipse(numbers("cx", "cy"), numbers("rx", "ry"), shape, degrees)
        case "polyline":
            return marks.line(numbers("points"), shape)
        case "polygon":
            return marks.polygon(numbers("points"), shape)
        case "mask":
            left, top, width, height = map(int, numbers("left", "top", "width", "height"))
            if width > shape[1] or height > shape[0]:
                raise ValueError("it is larger than its photo")
            return marks.patch(marks.runs(list(map(int, numbers("rle"))), (height, width)), left, top, shape)
    raise ValueError(f"<{it.tag}> has no area")
