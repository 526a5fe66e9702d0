"""Where a defect may lie on a stored photo. Any process that sees the work folder can work it out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mirage_ds.align.follow import Follower
from mirage_ds.editors.product import ProductFinder, learn_product
from mirage_ds.runtime import shared
from mirage_ds.store.workspace import Region, Workspace
from mirage_ds.types import Mask, Pixels, Record


class Site(Record):
    """One defect on one photo. All its names are pictures."""

    photo: str
    studied: tuple[str, ...]
    """The good photos that the product is learned from."""
    roi: str | None = None
    region: Region | None = None

    @property
    def is_free(self) -> bool:
        """Whether the user has left open where the defect lies."""
        return not (self.roi or self.region)


class Album(Sequence[Pixels]):
    """Photos that are decoded one at a time, since 32 large ones would fill the memory."""

    def __init__(self, workspace: Workspace, pictures: Sequence[str]) -> None:
        self._workspace, self._pictures = workspace, pictures

    def __len__(self) -> int:
        return len(self._pictures)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._pictures[index]
        return self._workspace.pixels(chosen) if isinstance(chosen, str) else Album(self._workspace, chosen)


@shared(4)
def photo_of(workspace: Workspace, picture: str) -> Pixels:
    return workspace.pixels(picture)


@shared(64)
def _finder(workspace: Workspace, studied: tuple[str, ...]) -> ProductFinder:
    return learn_product(Album(workspace, studied))


@shared(4)
def product_in(workspace: Workspace, studied: tuple[str, ...], picture: str) -> Mask:
    return _finder(workspace, studied).find(photo_of(workspace, picture))


@shared(32)
def _follower(workspace: Workspace, studied: tuple[str, ...], picture: str) -> Follower:
    return Follower(photo_of(workspace, picture), product_in(workspace, studied, picture))


@shared(8)
def allowed(workspace: Workspace, site: Site) -> Mask | None:
    """Where the user lets the defect lie; None for anywhere. It is empty where its part cannot be found."""
    roi = workspace.mask(site.roi) if site.roi else None
    if not site.region:
        return roi
    region = workspace.mask(site.region.mask)
    if site.photo != site.region.photo:
        photo, product = photo_of(workspace, site.photo), product_in(workspace, site.studied, site.photo)
        pose = _follower(workspace, site.studied, site.region.photo).locate(photo, product)
        region = pose.carry(region) if pose else np.zeros_like(product)
    return region if roi is None else region & roi


@shared(4096)
def has_room(workspace: Workspace, site: Site) -> bool:
    """Whether the user lets the defect lie anywhere at all on this photo."""
    return (roi := allowed(workspace, site)) is None or bool(roi.any())


def is_beside(drawn: Mask, product: Mask) -> bool:
    return bool((drawn & product).sum() < 0.1 * min(drawn.sum(), product.sum()))
