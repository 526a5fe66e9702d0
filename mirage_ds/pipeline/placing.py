"""What a painter or a graft is told about where and how large, and the picture that shows it to the user."""

from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from typing import cast

import numpy as np

from mirage_ds.editors.grafts import Grafter
from mirage_ds.editors.painter import Brush, Limits, Painter
from mirage_ds.errors import MirageError
from mirage_ds.pipeline.category import CategoryBuild
from mirage_ds.runtime import shared, threads_for
from mirage_ds.store.sheets import Tile, draw_sheet, spread, tile
from mirage_ds.store.sites import Album, allowed, has_room, is_beside, photo_of, product_in
from mirage_ds.store.state import Attempt, Photo
from mirage_ds.types import Defect, Mask, Reason, Rejected

SHOWN = 12
GUIDING_EXAMPLES = 8
"""How many real defects show the painter where defects occur."""


@shared(2)
def brush_of(category: CategoryBuild) -> Brush:
    return cast(Painter, category.editor).study(Album(category.workspace, category.studied))


def product_of(category: CategoryBuild, picture: str) -> Mask:
    return product_in(category.workspace, category.studied, picture)


def grafter_of(category: CategoryBuild, donor: str, defect: str) -> Grafter:
    if pictures := category.gift(donor, defect):
        return _grafter(category, *pictures)
    raise Rejected(Reason.NO_PLACE, "its donor is gone")


@shared(256)
def _grafter(category: CategoryBuild, image: str, mask: str) -> Grafter:
    workspace = category.workspace
    return Grafter(photo_of(workspace, image), workspace.mask(mask), product_of(category, image))


@shared(4)
def _favoured(category: CategoryBuild, picture: str) -> Mask | None:
    source, product = photo_of(category.workspace, picture), product_of(category, picture)
    guides = spread([(it.id, name) for it in category.state.examples for name in it.marks], GUIDING_EXAMPLES)
    places = (grafter_of(category, *guide).place_in(source, product) for guide in guides)
    found = [place for place in places if place is not None]
    return reduce(np.logical_or, found) if found else None


def lost_region(category: CategoryBuild, attempt: Attempt) -> Rejected | None:
    """The verdict on any edit, where the defect's region is not in the photo."""
    site = category.site(attempt.photo, attempt.defect.name)
    if site.is_free or has_room(category.workspace, site):
        return None
    return Rejected(Reason.NO_PLACE, "its region cannot be found in the photo, or lies outside --roi")


def without_parts(category: CategoryBuild, defect: Defect) -> Rejected | None:
    """The verdict on a defect that the painter could paint only with the model that --no-parts rules out."""
    needs_parts = getattr(category.editor, "needs_parts", None)
    if category.design.parts or not (needs_parts and needs_parts(defect)):
        return None
    return Rejected(Reason.NO_PLACE, "--no-parts leaves out the defects of whole parts")


def limits_of(category: CategoryBuild, attempt: Attempt) -> Limits:
    if rejected := lost_region(category, attempt):
        raise rejected
    site, (least, most) = category.site(attempt.photo, attempt.defect.name), category.areas(attempt.defect)
    roi = allowed(category.workspace, site)
    if attempt.donor or not category.state.examples:
        return Limits(roi, least, most or 1.0)
    areas = tuple(example.area for example in category.state.examples)
    return Limits(roi, least, most or 1.0, areas, None if site.region else _favoured(category, site.photo))


def check_region(category: CategoryBuild, drawn: Mask, photo: Photo, origin: str) -> None:
    """A region beside the product was drawn on another photo than the one that we took it for."""
    if is_beside(drawn, product_of(category, photo.picture)):
        raise MirageError(
            f"The region {origin} lies beside the product in {photo.file}. Name the photo that it was drawn "
            'on, as roi_photo = "NAME" in the catalogue.'
        )


def show_product(category: CategoryBuild) -> None:
    """Leave a picture of what is taken for the product, with the regions on it."""
    workspace, photos = category.workspace, category.state.photos

    def shown(photo: Photo) -> Tile:
        pixels = photo_of(workspace, photo.picture)
        regions = (allowed(workspace, category.site(photo, name)) for name in (*category.state.regions, ""))
        outlines = [region for region in regions if region is not None]
        return tile(pixels, photo.file, 256, product_of(category, photo.picture), outlines)

    pixels = photos[0].shape[0] * photos[0].shape[1]
    few = spread(photos, max(3, min(SHOWN, 24_000_000 // pixels)))
    title = f"{category.name}: the product in green, and any regions in other colours"
    with ThreadPoolExecutor(threads_for(pixels)) as pool:
        draw_sheet(workspace.sheet(category.name, "product"), title, list(pool.map(shown, few)))


def show_parts(category: CategoryBuild) -> None:
    """Leave a picture of the parts, if the painter has had to learn them, and has found some."""
    painted = category.state.paints and category.run.verdicts.keys() - category.written.outcomes.keys()
    parts = getattr(brush_of(category), "parts", None) if painted else None
    if parts and (found := parts()):
        tiles = [tile(photo, f"{len(each)} parts", 256, None, each) for photo, each in found]
        draw_sheet(category.workspace.sheet(category.name, "parts"), f"{category.name}: its parts", tiles)
